package cache

import "slices"

// classID is an entry's standing, in order of eviction.
type classID uint8

const (
	// spare entries are derived, and were kept because there was room.
	spare classID = iota
	// probation entries arrived at a full cache, or lost their protection.
	probation
	// settled entries arrived while there was room, and were not used again.
	// The newest go first, so that a large scan displaces itself.
	settled
	// protectedDerived and protected entries were used by more than one scan.
	protectedDerived
	protected
	metadata
	classes
)

// Evicting these or anything below them does not harm the hot set.
const expendable = probation

// kept returns the bytes that count against keepLimit.
func (c *Cache) kept() int64 {
	var bytes int64
	for id := settled; id < classes; id++ {
		bytes += c.classes[id].bytes
	}
	return bytes
}

// place chooses the class of a new entry, or refuses it.
func (c *Cache) place(kind Kind, hash uint64, size int64, derived bool, now uint64) (classID, bool) {
	if c.closed || size > c.keepLimit {
		return 0, false
	}
	if kind == Metadata {
		return metadata, true
	}
	if before, seen := c.ghosts.lastUse(hash); seen && before != now && c.clearRoom(size, derived, before) {
		return protectedClass(derived), true
	}
	switch {
	case derived:
		return spare, c.stored+size <= c.keepLimit
	case c.kept()+size <= c.keepLimit:
		return settled, true
	default:
		return probation, true
	}
}

func protectedClass(derived bool) classID {
	if derived {
		return protectedDerived
	}
	return protected
}

// touch records a use. Only a use by another scan shows that an entry is hot.
func (c *Cache) touch(e *entry, now uint64) {
	before := e.lastUse
	if before == now || !e.resident {
		return
	}
	e.lastUse = max(before, now)
	for _, base := range e.basis {
		c.touch(base, now)
	}
	if e.class != metadata && !e.derived {
		c.admission.count(e.hash)
	}
	switch {
	case e.class >= protectedDerived:
		c.move(e, e.class)
	case e.class == settled || c.clearRoom(e.size, e.derived, before):
		c.move(e, protectedClass(e.derived))
		if !e.derived {
			c.admission.offer(e)
		}
	default:
		c.move(e, e.class)
		if !e.derived {
			c.admission.contest(e)
		}
	}
}

func (c *Cache) move(e *entry, id classID) {
	c.leave(e)
	c.join(e, id)
}

// clearRoom tries to make room to protect size bytes that were last wanted at
// the time before. Entries that nobody has used since then belong to an older
// working set and give way: frequency alone would keep them for too long.
// Derived entries give way to any that are not.
func (c *Cache) clearRoom(size int64, derived bool, before uint64) bool {
	for c.kept()+size > c.keepLimit {
		victim := c.idleSince(before)
		if victim == nil && !derived {
			victim = c.classes[protectedDerived].oldest
		}
		if victim == nil {
			return false
		}
		if victim.class == protected {
			c.admission.withdraw(victim)
		}
		c.demote(victim)
	}
	return true
}

func (c *Cache) idleSince(before uint64) *entry {
	for id := settled; id <= protected; id++ {
		if e := c.classes[id].oldest; e != nil && e.lastUse < before {
			return e
		}
	}
	return nil
}

func (c *Cache) demote(e *entry) {
	if e.derived {
		c.move(e, spare)
	} else {
		c.move(e, probation)
	}
}

// evictable returns the bytes that evicting up to the given class would free.
func (c *Cache) evictable(upTo classID) int64 {
	var bytes int64
	for id := range upTo + 1 {
		bytes += c.classes[id].evictable
	}
	return bytes
}

// shrink evicts, up to the given class, until need more bytes fit the budget.
func (c *Cache) shrink(need int64, upTo classID) {
	for c.used()+need > c.budget {
		victim := c.victim(upTo)
		if victim == nil {
			return
		}
		c.evict(victim)
	}
}

func (c *Cache) victim(upTo classID) *entry {
	if l := &c.classes[metadata]; l.bytes > c.metadataLimit && l.oldest != nil {
		return l.oldest
	}
	id := classID(slices.IndexFunc(c.classes[:upTo+1], func(l class) bool { return l.oldest != nil }))
	switch {
	case id > upTo:
		return nil
	case id == settled:
		return c.classes[id].newest
	default:
		return c.classes[id].oldest
	}
}
