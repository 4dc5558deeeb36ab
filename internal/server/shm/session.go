package shm

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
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

// session is one connection. One goroutine runs its scans and does all the
// writing. Another only reads, so a client can always send, and a client that
// cancels or leaves is noticed whatever the scan is waiting for.
type session struct {
	server  *Server
	conn    *net.UnixConn
	account *account
	scans   chan *scan
	// running is the scan that has not yet been sent its End.
	running atomic.Pointer[scan]
}

type scan struct {
	request []byte
	ctx     context.Context
	cancel  context.CancelFunc
	credit  atomic.Int64
	granted chan struct{}
}

func newSession(server *Server, conn *net.UnixConn) *session {
	return &session{server: server, conn: conn, account: newAccount(server), scans: make(chan *scan, 1)}
}

func (s *session) run(ctx context.Context) {
	defer s.account.close()
	ctx, hangUp := context.WithCancelCause(ctx)
	listening := make(chan struct{})
	go func() {
		defer close(listening)
		hangUp(s.listen(ctx))
	}()
	defer func() {
		_ = s.conn.Close()
		<-listening
	}()
	for {
		select {
		case next := <-s.scans:
			figures, err := s.scan(next)
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			next.cancel()
			s.running.Store(nil)
			if s.end(figures, err) != nil || ctx.Err() != nil {
				return
			}
		case <-ctx.Done():
			// Only a client that broke the protocol is told why. Any other
			// would take this for the answer to its next scan, and not reconnect.
			if cause := context.Cause(ctx); fault.Is(cause, fault.BadRequest) || fault.Is(cause, fault.TooLarge) {
				_ = s.end(wire.Figures{}, cause)
			}
			return
		}
	}
}

// listen acts on the client's frames, and returns why there will be no more.
func (s *session) listen(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	in := bufio.NewReader(s.conn)
	for {
		kind, payload, err := shmproto.ReadFrame(in, shmproto.MaxClientFrame)
		if fault.Is(err, fault.TooLarge) {
			return err
		}
		if err != nil {
			return fault.New(fault.Canceled, "the client left: %w", err)
		}
		if kind == shmproto.Scan {
			err = s.accept(ctx, payload)
		} else {
			err = s.obey(kind, payload)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) accept(ctx context.Context, payload []byte) error {
	if len(payload) < shmproto.WordBytes {
		return shmproto.Violation("a scan has no credit")
	}
	if s.running.Load() != nil {
		return shmproto.Violation("a scan began before the last one ended")
	}
	next := &scan{request: payload[shmproto.WordBytes:], granted: make(chan struct{}, 1)}
	next.ctx, next.cancel = context.WithCancel(ctx)
	next.grant(shmproto.Word(payload, 0))
	s.running.Store(next)
	s.scans <- next
	return nil
}

// obey ignores credit and cancellation that crossed a scan's End on the way.
func (s *session) obey(kind shmproto.Kind, payload []byte) error {
	words, err := shmproto.Words(payload, 1)
	if err != nil {
		return err
	}
	running := s.running.Load()
	switch {
	case kind == shmproto.Release:
		return s.account.release(words...)
	case kind == shmproto.Retire:
		s.account.retire(words)
	case kind == shmproto.Credit && len(words) == 1:
		if running != nil {
			running.grant(words[0])
		}
	case kind == shmproto.Cancel:
		if running != nil {
			running.cancel()
		}
	default:
		return shmproto.Violation("no frame has kind %d and %d bytes", kind, len(payload))
	}
	return nil
}

func (s *session) scan(current *scan) (figures wire.Figures, err error) {
	defer fault.Recover(&err)
	var request wire.Request
	if err := wire.Decode(current.request, &request); err != nil {
		return figures, err
	}
	stream, err := s.server.service.Scan(current.ctx, request, s.account.newArena)
	if err != nil {
		return figures, err
	}
	defer stream.Close()
	err = s.sendRows(current, stream)
	return stream.Figures(), err
}

func (s *session) sendRows(current *scan, stream rows.Stream) error {
	schema, err := ipcstream.EncodeSchema(stream.Schema())
	if err != nil {
		return err
	}
	if err := s.write(shmproto.AppendFrame(s.forgetFrame(), shmproto.Schema, nil, schema)); err != nil {
		return err
	}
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

func (s *session) end(figures wire.Figures, cause error) error {
	closing := shmproto.Closing{Figures: figures}
	if cause != nil {
		closing.Error = wire.ErrorOf(cause)
	}
	if fault.Is(cause, fault.Internal) {
		s.server.config.Logger.Error("a scan failed", "error", cause)
	}
	text, err := json.Marshal(closing)
	if err != nil {
		return err
	}
	return s.write(shmproto.AppendFrame(s.forgetFrame(), shmproto.End, nil, text))
}

// forgetFrame names the buffers dropped since the last one, if any. It is only
// sent during a scan, because that is when a client reads.
func (s *session) forgetFrame() []byte {
	ids := s.account.takeForgotten()
	if len(ids) == 0 {
		return nil
	}
	return shmproto.AppendFrame(nil, shmproto.Forget, ids, nil)
}

func (s *session) write(pieces ...[]byte) error {
	s.renewDeadline()
	if _, err := (*net.Buffers)(&pieces).WriteTo(s.conn); err != nil {
		return s.breakOff(err)
	}
	return nil
}

func (s *session) renewDeadline() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(s.server.config.StallFor))
}

// breakOff closes the connection, since nothing may follow part of a frame.
func (s *session) breakOff(cause error) error {
	_ = s.conn.Close()
	return fault.New(fault.Canceled, "the client left: %w", cause)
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
