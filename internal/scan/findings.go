package scan

import (
	"context"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/cached/cached/internal/lru"
	"github.com/cached/cached/internal/table"
	"github.com/cached/cached/internal/wire"
	"github.com/cached/cached/store"
)

const (
	findingsBytes  = 8 << 20
	objectOverhead = 160
	sendPatience   = time.Millisecond
)

// findings remember what each remote URI named when it was last used. They are
// only guesses: no row leaves the daemon on their word.
type findings struct {
	store *store.Store

	mu sync.Mutex
	// last has no objects for a URI that is not worth a guess.
	last *lru.Map[string, store.Found]
}

func newFindings(objects *store.Store) *findings {
	return &findings{store: objects, last: lru.New[string, store.Found](findingsBytes)}
}

// overlap starts a scan on the files that were found last time, while the
// store is asked for their versions. On a warm scan that round trip takes
// longer than filtering does. It returns only once the store has answered, and
// starts again if anything has changed. The stream is never nil.
func (f *findings) overlap(ctx context.Context, request wire.Request, start func(table.Finder) (*stream, error)) (*stream, error) {
	guess, known := f.recall(request.URI)
	if !known || request.Options["reader"] == "stock" {
		return start(f.find)
	}
	var check future
	var actual store.Found
	s, err := start(func(_ context.Context, uri string) (store.Found, error) {
		// The request goes first, or it would queue for a core behind the scan.
		sending, sent := context.WithTimeout(ctx, sendPatience)
		check.run(func() (err error) {
			defer sent()
			actual, err = f.find(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
				WroteRequest: func(httptrace.WroteRequestInfo) { sent() },
			}), uri)
			return err
		})
		<-sending.Done()
		return cloneFound(guess), nil
	})
	if refused := check.done == nil; refused || check.wait() == nil && sameFound(guess, actual) {
		return s, err
	}
	s.halt()
	return start(func(context.Context, string) (store.Found, error) { return actual, check.err })
}

// find asks the store.
func (f *findings) find(ctx context.Context, uri string) (store.Found, error) {
	found, err := f.store.Find(ctx, uri)
	var kept store.Found
	if err == nil && len(found.Objects) > 0 && found.Objects[0].Remote() && sizeOf(uri, found) <= findingsBytes/2 {
		kept = cloneFound(found)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.last.Get(uri); known || kept.Objects != nil {
		f.last.Put(uri, kept, sizeOf(uri, kept))
	}
	return found, err
}

func sizeOf(uri string, found store.Found) int {
	size := len(uri) + objectOverhead*(1+len(found.Objects)+len(found.Hidden))
	for _, objects := range [][]store.Object{found.Objects, found.Hidden} {
		for _, object := range objects {
			size += len(object.URI)
		}
	}
	return size
}

func (f *findings) recall(uri string) (store.Found, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	found, _ := f.last.Get(uri)
	return found, found.Objects != nil
}

func cloneFound(found store.Found) store.Found {
	found.Objects, found.Hidden = slices.Clone(found.Objects), slices.Clone(found.Hidden)
	return found
}

func sameFound(a, b store.Found) bool {
	same := func(a, b store.Object) bool {
		return a.URI == b.URI && a.Size == b.Size && a.Version == b.Version && a.Modified.Equal(b.Modified)
	}
	return a.Base == b.Base && a.Single == b.Single &&
		slices.EqualFunc(a.Objects, b.Objects, same) && slices.EqualFunc(a.Hidden, b.Hidden, same)
}
