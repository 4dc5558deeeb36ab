package cache

// WouldKeep reports whether a derived value of size bytes would be kept if it
// were put now. With onlyIfReused, spare room is not reason enough. A caller
// that is told no need not make the value whole, and calls Forgo instead of Load.
// As a Put would, asking can take protection from entries that the value outdates.
func (w *Work) WouldKeep(want Want, size int64, onlyIfReused bool) bool {
	c, e := w.account.cache, w.newEntry(want)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[want.Key] != nil {
		return true // another caller is making it whole
	}
	id, admitted := c.place(e, e.size+size, w.account)
	return admitted && (id != spare || !onlyIfReused)
}

// Forgo counts a miss on a derived value that the caller makes for itself, and
// remembers that it was wanted.
func (w *Work) Forgo(want Want) {
	c, e := w.account.cache, w.newEntry(want)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tiers[want.Kind].Misses++
	w.countMiss(want, e.hash, false)
	c.recollect(e, w.account)
	c.refuse(e, w.account)
}
