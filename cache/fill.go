package cache

import (
	"context"
	"hash/maphash"

	"github.com/cached/cached/internal/mem"
)

// A Fill is the part of a Load that its caller has to make. Each missing value
// must be put once; different ones may be put concurrently.
type Fill struct {
	// Missing indexes the wants.
	Missing []int

	work    *Work
	wants   []Want
	values  []Value
	flights map[int]*flight

	// Guarded by Cache.mu.
	interested int
	cancel     context.CancelCauseFunc
}

// PutBytes supplies a Metadata or Encoded value. If data came from the loading
// Work's Alloc, the cache takes it over, and the caller must not use it again.
func (f *Fill) PutBytes(i int, data []byte) error {
	e, pool := f.newEntry(i), &f.work.account.cache.pool
	var err error
	if parse := f.wants[i].Parse; parse != nil {
		var size int64
		e.parsed, size, err = parse(data)
		e.size += size
		f.work.Free(data)
	} else if whole, owned := f.work.disown(data); owned {
		e.segment = pool.Adopt(whole[:len(data)])
	} else {
		e.segment, err = pool.Freeze([][]byte{data}, false)
	}
	if err == nil {
		f.publish(i, e, nil)
	}
	return err
}

// Put supplies a Decoded value as pieces to be joined at aligned offsets, with
// the keys that it was derived from, if any. It returns false, and spares the
// copy, if neither the cache nor another caller wants it.
func (f *Fill) Put(i int, pieces [][]byte, basis []Key) (kept bool, err error) {
	c, e := f.work.account.cache, f.newEntry(i)
	if f.decline(i, e, int64(mem.JoinedLength(pieces))) {
		return false, nil
	}
	if e.segment, err = c.pool.Freeze(pieces, c.share); err != nil {
		return false, err
	}
	f.publish(i, e, basis)
	return true, nil
}

func (f *Fill) newEntry(i int) *entry {
	want, account := f.wants[i], f.work.account
	return &entry{
		key:     want.Key,
		hash:    maphash.Comparable(account.cache.seed, want.Key),
		size:    int64(entryOverhead + len(want.URI) + len(want.Version) + len(want.Name)),
		derived: want.Derived,
		lastUse: account.clock,
	}
}

func (f *Fill) decline(i int, e *entry, length int64) bool {
	c := f.work.account.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	_, admitted := c.place(e.key.Kind, e.hash, e.size+length, e.derived, e.lastUse)
	if admitted || f.flights[i].waiters > 0 {
		return false
	}
	c.ghosts.remember(e.hash, e.lastUse)
	c.land(e.key, f.flights[i])
	return true
}

// publish charges e in place of the reservation that made it, and leases it to
// the caller and to each waiter.
func (f *Fill) publish(i int, e *entry, basis []Key) {
	w, flight := f.work, f.flights[i]
	c := w.account.cache
	if e.segment != nil {
		e.size += e.segment.Size()
	}
	f.values[i] = e.value()
	defer w.lockBoth()()
	w.resize(max(w.spent, w.reserved-e.size))
	e.leases = 1 + flight.waiters
	w.leases = append(w.leases, e)
	c.admit(e, basis)
	c.stored += e.size
	flight.entry = e
	c.land(e.key, flight)
	c.shrink(0, expendable)
}

func (c *Cache) admit(e *entry, basis []Key) {
	_, seen := c.ghosts.lastUse(e.hash)
	id, admitted := c.place(e.key.Kind, e.hash, e.size, e.derived, e.lastUse)
	if !admitted {
		c.ghosts.remember(e.hash, e.lastUse)
		return
	}
	c.insert(e, id)
	for _, key := range basis {
		if base := c.entries[key]; base != nil {
			e.basis = append(e.basis, base)
		}
	}
	if id != metadata && !e.derived {
		c.admission.count(e.hash)
		if seen && id == probation {
			c.admission.contest(e)
		}
	}
}
