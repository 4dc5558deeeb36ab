package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cached/cached/internal/fault"
)

const (
	// maxFruitless bounds attempts in a row that bring no byte.
	maxFruitless = 8
	// maxAttempts bounds all attempts for one request, or one stretch of a long read.
	maxAttempts = 40
	// maxPause bounds the wait that a Retry-After header can ask for.
	maxPause = 5 * time.Second
)

// transient marks a failure that another attempt may not meet.
type transient struct {
	error
	retryAfter time.Duration
}

func (t *transient) Unwrap() error { return t.error }

// attempts decides whether to go on after a failure.
type attempts struct {
	network          *network
	fruitless, total int
}

// pause waits and returns nil if err is worth another attempt.
func (a *attempts) pause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure, ok := errors.AsType[*transient](err)
	if !ok {
		return err
	}
	a.fruitless++
	a.total++
	if a.fruitless == maxFruitless || a.total == maxAttempts {
		return fmt.Errorf("%w (gave up after %d attempts)", failure.error, a.total)
	}
	a.network.counts.retries.Add(1)
	ceiling := a.network.backoff << (a.fruitless - 1)
	jittered := ceiling/2 + rand.N(ceiling/2+1)
	return sleep(ctx, min(max(jittered, failure.retryAfter), maxPause))
}

// fetch sends c until handle accepts a reply or a failure is final.
func (n *network) fetch(ctx context.Context, c call, handle func(*http.Response) error) error {
	for tries := (attempts{network: n}); ; {
		response, err := n.send(ctx, c)
		if err == nil {
			err = handle(response)
			discard(response)
		}
		if err == nil {
			return nil
		}
		if err := tries.pause(ctx, err); err != nil {
			return err
		}
	}
}

// refusal is a reply that is not a success.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// refusalError gives a reply its fault code. detail may be empty.
func refusalError(uri string, response *http.Response, detail string) error {
	status := response.StatusCode
	cause := &refusal{status, fmt.Sprintf("the store answered %d %s%s", status, http.StatusText(status), detail)}
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return fault.New(fault.NotFound, "%s not found: %w", Redact(uri), cause)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Forbidden, "%s: %w", Redact(uri), cause)
	case http.StatusPreconditionFailed:
		return errChanged(uri)
	}
	err := fault.New(fault.Unavailable, "%s: %w", Redact(uri), cause)
	if isPassing(status) {
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
		return &transient{error: err, retryAfter: time.Duration(seconds) * time.Second}
	}
	return err
}

// isPassing reports whether a status speaks of the server's state, not of the request.
func isPassing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// refusedWith reports whether err comes from a reply with one of these statuses.
func refusedWith(err error, statuses ...int) bool {
	cause, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, cause.status)
}
