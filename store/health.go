package store

import (
	"net/http"
	"sync/atomic"
	"time"
)

// FailingSince returns when remote requests began to fail without a break, or
// the zero time. Any proper answer is a break, a refusal included.
func (s *Store) FailingSince() time.Time {
	if since := s.network.health.failingSince.Load(); since != nil {
		return *since
	}
	return time.Time{}
}

type health struct{ failingSince atomic.Pointer[time.Time] }

// note is given a nil response if none came.
func (h *health) note(response *http.Response) {
	if response != nil && !isPassing(response.StatusCode) {
		h.failingSince.Store(nil)
		return
	}
	now := time.Now()
	h.failingSince.CompareAndSwap(nil, &now)
}
