package store

import (
	"net/http"
	"sync"
	"time"
)

// readsMatterFor is how long a failed read of data outweighs answered HEADs and
// listings. Each scan begins with one of those, which says nothing of reads.
const readsMatterFor = time.Minute

// FailingSince returns when remote requests began to fail without a break, or
// the zero time. Any proper answer is a break, a refusal included, but while
// reads of data are failing it must be the answer to one.
func (s *Store) FailingSince() time.Time {
	h := &s.network.health
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failingSince
}

type health struct {
	mu                         sync.Mutex
	failingSince, readFailedAt time.Time
}

// note is given a nil response if none came.
func (h *health) note(kind requestKind, response *http.Response) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if response != nil && !isPassing(response.StatusCode) {
		if kind == kindGet || now.Sub(h.readFailedAt) > readsMatterFor {
			h.failingSince, h.readFailedAt = time.Time{}, time.Time{}
		}
		return
	}
	if kind == kindGet {
		h.readFailedAt = now
	}
	if h.failingSince.IsZero() {
		h.failingSince = now
	}
}
