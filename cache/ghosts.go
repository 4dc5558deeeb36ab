package cache

// ghosts remember when keys that are not resident were last wanted. Two
// generations bound their number without a list.
type ghosts struct {
	young, old map[uint64]uint64
	limit      int
}

func newGhosts(budget int64) ghosts {
	// About 0.2% of the budget. Arbitrary, but it spans several budgets' worth
	// of typical chunks.
	return ghosts{young: map[uint64]uint64{}, limit: int(max(4096, budget>>15))}
}

func (g *ghosts) remember(hash, lastUse uint64) {
	if len(g.young) >= g.limit {
		g.young, g.old = map[uint64]uint64{}, g.young
	}
	g.young[hash] = lastUse
}

func (g *ghosts) lastUse(hash uint64) (uint64, bool) {
	if at, ok := g.young[hash]; ok {
		return at, true
	}
	at, ok := g.old[hash]
	return at, ok
}
