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
	// pinned entries are evicted only by name.
	pinned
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

// place chooses the class of a new entry of the given size, or refuses it.
func (c *Cache) place(e *entry, size int64, intent Intent) (classID, bool) {
	if c.closed || intent == Passing || size > c.keepLimit {
		return 0, false
	}
	if e.key.Kind == Metadata {
		return metadata, true
	}
	before, _ := c.ghosts.Get(e.hash)
	switch {
	case intent == Warming && c.clearRoomToWarm(e, size),
		before.lastUse > 0 && before.lastUse != e.lastUse && c.clearRoom(size, e.derived, before.lastUse):
		return hotClass(e), true
	case e.derived:
		return spare, c.stored+size <= c.keepLimit
	case c.kept()+size <= c.keepLimit:
		return settled, true
	default:
		return probation, true
	}
}

// clearRoomToWarm displaces whatever has not been used since the warming began,
// but not for the sake of a derived entry.
func (c *Cache) clearRoomToWarm(e *entry, size int64) bool {
	if e.derived {
		return c.kept()+size <= c.keepLimit
	}
	return c.clearRoom(size, false, e.lastUse)
}

// hotClass is the class of an entry that has proved its worth.
func hotClass(e *entry) classID {
	switch {
	case e.key.Kind == Metadata:
		return metadata
	case e.derived:
		return protectedDerived
	default:
		return protected
	}
}

// touch records a use. Only a use by another scan shows that an entry is hot.
func (c *Cache) touch(e *entry, by *Account) {
	before := e.lastUse
	if before == by.clock || !e.resident {
		return
	}
	e.lastUse = max(before, by.clock)
	for _, base := range e.basis {
		c.touch(base, by)
	}
	if e.class < metadata && !e.derived {
		c.admission.count(e.hash)
	}
	switch {
	case e.class >= protectedDerived:
		c.move(e, e.class)
	case e.class == settled || by.intent == Warming && c.clearRoomToWarm(e, e.size) || c.clearRoom(e.size, e.derived, before):
		c.reclass(e, hotClass(e))
	default:
		c.move(e, e.class)
		if !e.derived {
			c.admission.contest(e)
		}
	}
	c.tryPin(e, by)
	c.touchOnDisk(e)
}

// reclass moves an entry, and keeps admission's mirror of the protected class true.
func (c *Cache) reclass(e *entry, id classID) {
	if e.class == protected {
		c.admission.withdraw(e)
	}
	c.move(e, id)
	if id == protected {
		c.admission.offer(e)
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
