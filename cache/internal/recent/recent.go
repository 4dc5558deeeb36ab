// Package recent remembers a bounded number of facts, and forgets the oldest.
package recent

// A Map holds at least its limit of the latest keys, and at most twice that.
// Two generations bound their number without a list.
type Map[V any] struct {
	young, old map[uint64]V
	limit      int
}

// New returns an empty map.
func New[V any](limit int) Map[V] { return Map[V]{young: map[uint64]V{}, limit: limit} }

// Set remembers value under a hash.
func (m *Map[V]) Set(hash uint64, value V) {
	if len(m.young) >= m.limit {
		m.young, m.old = map[uint64]V{}, m.young
	}
	m.young[hash] = value
}

// Get returns the value last set, unless it has been forgotten.
func (m *Map[V]) Get(hash uint64) (V, bool) {
	if value, ok := m.young[hash]; ok {
		return value, true
	}
	value, ok := m.old[hash]
	return value, ok
}
