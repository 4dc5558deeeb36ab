package scan

import (
	"context"
	"net/http/httptrace"
	"time"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/internal/rows"
	"github.com/cached/cached/internal/wire"
	"github.com/cached/cached/store"
)

const sendPatience = time.Millisecond

// A check asks a remote store which files a URI names, and their versions.
type check struct {
	future
	store *store.Store
	uri   string
	// name is the URI resolved.
	name  string
	found store.Found
	// sending ends once the request is written, or has had time to be.
	sending context.Context
}

// newCheck returns nil for a URI that is local, or may not be read.
func newCheck(objects *store.Store, uri string) *check {
	name, err := objects.Resolve(uri)
	if err != nil || !(store.Object{URI: name}).Remote() {
		return nil
	}
	return &check{store: objects, uri: uri, name: name}
}

// begin sends the request, if it has not been sent.
func (c *check) begin(ctx context.Context) {
	if c.done != nil {
		return
	}
	sending, sent := context.WithTimeout(ctx, sendPatience)
	c.sending = sending
	c.run(func() (err error) {
		defer sent()
		c.found, err = c.store.Find(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { sent() },
		}), c.uri)
		return err
	})
}

// answer is a table.Finder.
func (c *check) answer(ctx context.Context, _ string) (store.Found, error) {
	c.begin(ctx)
	err := c.wait()
	return cloneFound(c.found), err
}

// An intro is a scan of which only the table may be known yet.
type intro struct {
	engine *Engine
	ctx    context.Context
	began  time.Time
	meter  *store.Meter
	// check is nil unless it was begun ahead of the request.
	check *check
}

func (e *Engine) newIntro(ctx context.Context) *intro {
	meter := new(store.Meter)
	return &intro{engine: e, ctx: store.WithMeter(ctx, meter), began: time.Now(), meter: meter}
}

// Open implements rows.Opener.
func (e *Engine) Open(ctx context.Context, uri string) rows.Opening {
	i := e.newIntro(ctx)
	if i.check = newCheck(e.store, uri); i.check != nil {
		i.check.begin(i.ctx)
	}
	return i
}

// Scan implements rows.Opening.
func (i *intro) Scan(request wire.Request, newArena rows.NewArena, preview rows.Preview) (rows.Stream, error) {
	s, err := i.scan(request, newArena, cache.Ordinary, preview)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// checkFor returns nil for a request that needs no round trip to find its files.
func (i *intro) checkFor(request wire.Request) *check {
	switch {
	case request.Ticket != "":
		return nil
	case i.check != nil && i.check.uri == request.URI:
		return i.check
	}
	return newCheck(i.engine.store, request.URI)
}
