package scan

import (
	"context"
	"encoding/json"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/cached/cached/cache"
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

// findings remember what each remote URI named when it was last used, and leave
// that on disk for the next run. They are only guesses: no row leaves the daemon
// on their word.
type findings struct {
	store *store.Store
	cache *cache.Cache

	mu sync.Mutex
	// last has no objects for a URI that is not worth a guess.
	last *lru.Map[string, store.Found]
}

func newFindings(objects *store.Store, entries *cache.Cache) *findings {
	return &findings{store: objects, cache: entries, last: lru.New[string, store.Found](findingsBytes)}
}

// A starter starts a scan of the files that find gives. Its stream is never nil.
type starter func(account *cache.Account, find table.Finder) (*stream, error)

// overlap starts a scan on the files that were found last time, while the
// store is asked for their versions. On a warm scan that round trip takes
// longer than filtering does. It returns only once the store has answered, and
// starts again if anything has changed.
func (f *findings) overlap(ctx context.Context, request wire.Request, start starter) (*stream, error) {
	account := f.cache.NewAccount()
	name, err := f.store.Resolve(request.URI)
	if err != nil || !(store.Object{URI: name}).Remote() || request.Ticket != "" || request.Options["reader"] == "stock" {
		return start(account, f.store.Find)
	}
	var check future
	var guess, actual store.Found
	answer := func(context.Context, string) (store.Found, error) {
		err := check.wait()
		return cloneFound(actual), err
	}
	s, err := start(account, func(scanning context.Context, uri string) (store.Found, error) {
		// The request goes first, or it would queue for a core behind the scan.
		sending, sent := context.WithTimeout(ctx, sendPatience)
		check.run(func() (err error) {
			defer sent()
			actual, err = f.store.Find(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
				WroteRequest: func(httptrace.WroteRequestInfo) { sent() },
			}), uri)
			return err
		})
		if guess = f.recall(scanning, name, account); guess.Objects == nil {
			return answer(scanning, uri)
		}
		<-sending.Done()
		return cloneFound(guess), nil
	})
	if refused := check.done == nil; refused {
		return s, err
	}
	switch right := check.wait() == nil && sameFound(guess, actual); {
	case right && !account.LacksHint(name):
		return s, err
	case !right && guess.Objects != nil:
		s.halt()
		s, err = start(f.cache.NewAccount(), answer)
	}
	f.remember(name, actual, s.account)
	return s, err
}

func (f *findings) remember(name string, found store.Found, by *cache.Account) {
	if len(found.Objects) == 0 || sizeOf(name, found) > findingsBytes/2 {
		found = store.Found{}
	}
	f.put(name, found)
	if found.Objects == nil {
		return
	}
	var version string
	if found.Single {
		version = found.Objects[0].Key()
	}
	if hint, err := json.Marshal(found); err == nil {
		by.SaveHint(name, version, hint)
	}
}

func (f *findings) put(name string, found store.Found) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last.Put(name, found, sizeOf(name, found))
}

func (f *findings) recall(ctx context.Context, name string, by *cache.Account) store.Found {
	f.mu.Lock()
	found, known := f.last.Get(name)
	f.mu.Unlock()
	if known {
		return found
	}
	if json.Unmarshal(by.Hint(ctx, name), &found) != nil {
		return store.Found{}
	}
	f.put(name, found)
	return found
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
