package scan

import (
	"context"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/rows"
	"github.com/cached/cached/internal/wire"
	"github.com/cached/cached/store"
)

// A stream is a pipeline of stages, joined by queues that keep row order:
// produce starts units, assemble cuts their rows into batches, gather joins
// small ones, and the consumer takes them. Units and batches are made on goroutines of their own.
type stream struct {
	*job
	account  *cache.Account
	ctx      context.Context
	cancel   context.CancelCauseFunc
	newArena rows.NewArena
	finish   func(wire.Figures, error)
	began    time.Time
	meter    *store.Meter

	window  *window
	tasks   chan *task
	batches chan *batch
	ready   chan *batch
	// asking tells gather that the consumer has nothing to read.
	asking chan struct{}
	// queuedCopies bounds the filtered bytes that wait for the consumer.
	queuedCopies *semaphore.Weighted
	copyBytes    int64
	// dividing bounds the divided units that are under way and need no fetch.
	dividing *semaphore.Weighted

	pruned, skipped, nulled atomic.Int64

	// The consumer's own.
	delivered int64
	err       error
	closeOnce sync.Once
}

func newStream(ctx context.Context, account *cache.Account, newArena rows.NewArena, began time.Time, meter *store.Meter) *stream {
	s := &stream{account: account, newArena: newArena, began: began, meter: meter}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

func (s *stream) start() {
	s.window = newWindow(s.account, s.request.Limit != nil)
	s.tasks, s.batches = make(chan *task, 2*maxUnits), make(chan *batch, maxUnits)
	s.ready, s.asking = make(chan *batch, maxUnits), make(chan struct{})
	s.copyBytes = copyLimit(s.account.Budget())
	s.queuedCopies = semaphore.NewWeighted(copiesAtOnce(s.account.Budget()) * s.copyBytes)
	s.dividing = semaphore.NewWeighted(int64(cpu.Cores() + 1))
	// Reaching the limit stops the units, and leaves the last batches be.
	reading, stop := context.WithCancel(s.ctx)
	go s.produce(reading)
	go s.assemble(stop)
	go s.gather()
}

func (s *stream) Schema() *arrow.Schema { return s.Result }

func (s *stream) Next() (rows.Batch, error) {
	if s.err != nil {
		return nil, s.err
	}
	return s.accept(s.receive())
}

// readyBefore gives the batches that are whole before end closes, and leaves a
// failure for Next. It hurries nothing, since nobody is waiting for these rows.
func (s *stream) readyBefore(end <-chan struct{}) iter.Seq[rows.Batch] {
	return func(yield func(rows.Batch) bool) {
		for s.err == nil {
			select {
			case <-end:
				return
			case b, more := <-s.ready:
				if b, err := s.accept(b, more); err == nil && !yield(b) {
					return
				}
			}
		}
	}
}

func (s *stream) accept(b *batch, more bool) (rows.Batch, error) {
	if !more {
		s.err = io.EOF
		if s.ctx.Err() != nil {
			s.err = context.Cause(s.ctx)
		}
		return nil, s.err
	}
	s.dequeue(b)
	if s.err = b.wait(); s.err == nil && s.ctx.Err() != nil {
		s.err = context.Cause(s.ctx)
	}
	if s.err != nil {
		b.Release()
		return nil, s.err
	}
	s.delivered += b.record.NumRows()
	return b, nil
}

// dequeue makes room for what follows a batch.
func (s *stream) dequeue(b *batch) {
	s.queuedCopies.Release(b.weight)
	if b.task != nil {
		s.pass(b.task)
	}
}

// pass counts off one of a task's batches, or the assembler's own share.
func (s *stream) pass(t *task) {
	switch {
	case t.queued.Add(-1) > 0:
	case t.whole != nil:
		t.passed()
		s.pass(t.whole)
	default:
		s.window.leave(t.cost)
	}
}

func (s *stream) Figures() wire.Figures {
	hits, misses := s.account.Counts()
	reads := s.account.Reads()
	return wire.Figures{
		DiskHits: reads.DiskHits, SavedBytes: reads.SavedBytes, MissReasons: wire.MissReasons(reads.Misses),
		Rows: s.delivered, SkippedRows: s.skipped.Load(), NulledRows: s.nulled.Load(), PrunedUnits: s.pruned.Load(),
		Hits: hits, Misses: misses, StoreRequests: s.meter.Requests.Load(), StoreBytes: s.meter.Bytes.Load(),
		Seconds: time.Since(s.began).Seconds(),
	}
}

func (s *stream) Close() {
	s.closeOnce.Do(func() {
		failure := s.err
		if failure == io.EOF { //nolint:errorlint // A wrapped EOF is a failed read, not the end.
			failure = nil
		}
		s.halt()
		s.finish(s.Figures(), failure)
	})
}

// halt stops the pipeline, if it was started, and waits for it.
func (s *stream) halt() {
	s.cancel(nil)
	if s.ready == nil {
		return
	}
	for b := range s.ready {
		_ = b.wait()
		b.Release()
	}
}
