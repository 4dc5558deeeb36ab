package shm

import (
	"context"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/ipcstream"
	"github.com/cached/cached/internal/rows"
	"github.com/cached/cached/internal/shmproto"
	"github.com/cached/cached/internal/wire"
)

// maxCredit is more than any client means, and keeps the sum from overflowing.
const maxCredit = 1 << 30

// maxPreviewed bounds the batches that a client must hold back.
const maxPreviewed = 2

type scan struct {
	request []byte
	// opening is nil unless the scan began with an Open.
	opening rows.Opening
	ctx     context.Context
	cancel  context.CancelFunc
	credit  atomic.Int64
	granted chan struct{}
}

func newScan(ctx context.Context) *scan {
	c := &scan{granted: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

func (s *session) scan(current *scan) (figures wire.Figures, err error) {
	defer fault.Recover(&err)
	var request wire.Request
	if err := wire.Decode(current.request, &request); err != nil {
		return figures, err
	}
	var stream, previewed rows.Stream
	var previewErr error
	if current.opening == nil {
		stream, err = s.server.service.Scan(current.ctx, request, s.account.newArena)
	} else {
		stream, err = current.opening.Scan(request, s.account.newArena, func(tentative rows.Stream, early iter.Seq[rows.Batch]) {
			previewed, previewErr = tentative, s.preview(current, tentative, early)
		})
	}
	if err != nil {
		return figures, err
	}
	defer stream.Close()
	switch {
	case previewErr != nil:
		err = previewErr
	case stream == previewed:
		err = s.write(shmproto.AppendFrame(nil, shmproto.Confirm, nil, nil))
	default:
		err = s.sendSchema(shmproto.Schema, stream)
	}
	if err == nil {
		err = s.sendRows(current, stream)
	}
	return stream.Figures(), err
}

// preview never waits for credit, which could outlast the store's answer.
func (s *session) preview(current *scan, tentative rows.Stream, early iter.Seq[rows.Batch]) (err error) {
	defer fault.Recover(&err)
	left := min(maxPreviewed, current.credit.Load())
	if err := s.sendSchema(shmproto.Preview, tentative); err != nil || left == 0 {
		return err
	}
	for batch := range early {
		err = s.deliver(current, batch)
		if left--; err != nil || left == 0 {
			break
		}
	}
	return err
}

func (s *session) sendSchema(kind shmproto.Kind, stream rows.Stream) error {
	schema, err := ipcstream.EncodeSchema(stream.Schema())
	if err != nil {
		return err
	}
	return s.write(shmproto.AppendFrame(s.forgetFrame(), kind, nil, schema))
}

func (s *session) sendRows(current *scan, stream rows.Stream) error {
	for {
		// Credit is spent after Next, so that the End never waits for any.
		batch, err := stream.Next()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a failed read, not the end.
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.deliver(current, batch); err != nil {
			return err
		}
	}
}

func (s *session) deliver(current *scan, batch rows.Batch) error {
	defer batch.Release()
	if err := current.spend(s.server.config.StallFor); err != nil {
		return err
	}
	if frame := s.forgetFrame(); frame != nil {
		if err := s.write(frame); err != nil {
			return err
		}
	}
	return s.sendBatch(batch)
}

func (c *scan) grant(batches int64) {
	c.credit.Add(max(0, min(batches, maxCredit-c.credit.Load())))
	select {
	case c.granted <- struct{}{}:
	default:
	}
}

// spend takes one batch's credit, waiting for it if need be.
func (c *scan) spend(patience time.Duration) error {
	for c.credit.Load() == 0 && c.ctx.Err() == nil {
		select {
		case <-c.granted:
		case <-c.ctx.Done():
		case <-time.After(patience):
			return fault.New(fault.Canceled, "the scan was stopped because the client read nothing for %s", patience)
		}
	}
	c.credit.Add(-1)
	return c.ctx.Err()
}
