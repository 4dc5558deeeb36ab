// Package rows is what a scan and a transport know of each other.
package rows

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/mem"
	"github.com/cached/cached/internal/wire"
)

// Service answers requests.
type Service interface {
	// Scan starts a scan, which ctx can cancel at any time. Errors that can
	// be known before the first row are returned here. newArena may be nil.
	Scan(ctx context.Context, request wire.Request, newArena NewArena) (Stream, error)
	Plan(ctx context.Context, request wire.Request) (*wire.Plan, error)
	Stats() wire.Stats
	// ChargeLent counts n bytes of a transport's own shared buffers against
	// the budget, as lent. It never waits: ok is false when too much is lent.
	ChargeLent(n int64) (refund func(), ok bool)
	// MayChargeLent reports whether ChargeLent would succeed now.
	MayChargeLent(n int64) bool
}

// Estimator is a Service that can size a table.
type Estimator interface {
	Estimate(ctx context.Context, request wire.Request) (*wire.Estimate, error)
}

// Opener is a Service that can begin a scan when only its table is known.
type Opener interface {
	// Open asks the store for the table's version. ctx is the scan's.
	Open(ctx context.Context, uri string) Opening
}

// Opening is a scan that waits for its request.
type Opening interface {
	// Scan is Service.Scan, but may call preview first. Call it at most once.
	Scan(request wire.Request, newArena NewArena, preview Preview) (Stream, error)
}

// Preview is shown a scan of the version that was last seen, while the store is
// asked whether that is current. It may read the schema, and take batches from
// early, which ends when the store answers. They count only if Scan then returns
// the same stream.
type Preview func(tentative Stream, early iter.Seq[Batch])

// Stream is a running scan. It reads ahead within the budget.
// One goroutine at a time uses it.
type Stream interface {
	Schema() *arrow.Schema
	// Next returns the next batch, which has rows, or io.EOF after the last.
	// Release a batch before asking for the next, or the scan may wait for
	// the memory that it holds.
	Next() (Batch, error)
	Figures() wire.Figures
	// Close stops the scan and waits for its work to end.
	Close()
}

// Batch is a run of rows. Its memory is read-only, and valid until Release.
type Batch interface {
	// Record's arrays may have offsets, and dictionaries differ by batch.
	Record() arrow.RecordBatch
	// Lend lends the sealed segment that holds one of the record's buffers.
	// It fails if the buffer lies in none, or if too much is lent already.
	Lend(buffer []byte) (loan Loan, offset int, ok bool)
	// Arena returns the transport's arena that holds the compacted rows, or nil.
	Arena() Arena
	Release()
}

// Loan keeps a sealed memfd open, and charged to the budget, until Return.
// It outlives its batch.
type Loan interface {
	// ID is the same for all loans of a segment, and never used for another.
	ID() uint64
	FD() int
	Bytes() []byte
	Return()
}

// Arena is a transport's memory for one batch of filtered rows.
type Arena interface {
	mem.Allocator
	// Release is called once, when the batch is released or abandoned.
	Release()
}

// NewArena returns an arena for about size bytes, or nil if the transport has
// none to spare. An arena that runs out falls back on spill. It is called
// concurrently, and never waits.
type NewArena func(size int, spill mem.Allocator) Arena
