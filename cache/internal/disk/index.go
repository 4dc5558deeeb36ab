package disk

import (
	"unique"

	"github.com/cached/cached/cache/internal/recent"
)

// A standing is one list of a segmented LRU, in order of eviction.
type standing uint8

const (
	// doomed items are gone from the index, but their files still take space.
	doomed standing = iota
	fresh
	reused
	pinned
	standings
)

// A Group is the entries of one column of one table.
type Group struct{ Table, Column string }

type item struct {
	id           ID
	size         int64
	lastUse      uint64
	older, newer *item
	uri          unique.Handle[string]
	group        unique.Handle[Group]
	version      uint64
	part         int32
	kind         uint8
	standing     standing
	described    bool
}

func (it *item) description() Description {
	group := it.group.Value()
	return Description{Kind: it.kind, Part: int(it.part), Version: it.version, URI: it.uri.Value(), Table: group.Table, Column: group.Column}
}

// A ring is a circular list whose head stands between its newest and oldest items.
type ring struct {
	head  item
	bytes int64
}

func (r *ring) oldest() *item {
	if r.head.newer == &r.head {
		return nil
	}
	return r.head.newer
}

// The index knows which files exist, and which should go first.
type index struct {
	items  map[ID]*item
	rings  [standings]ring
	groups map[unique.Handle[Group]]int64
	limit  int64
	// clock counts uses, and ghosts hold the last use of evicted items.
	clock  uint64
	ghosts recent.Map[uint64]
}

func newIndex(limit int64, maxEntries int) *index {
	x := &index{items: map[ID]*item{}, groups: map[unique.Handle[Group]]int64{}, limit: limit, ghosts: recent.New[uint64](maxEntries / 4)}
	for i := range x.rings {
		head := &x.rings[i].head
		head.older, head.newer = head, head
	}
	return x
}

func (x *index) bytes() (total int64) {
	for i := range x.rings {
		total += x.rings[i].bytes
	}
	return total
}

func (x *index) link(it *item, to standing) {
	r := &x.rings[to]
	it.standing, it.older, it.newer = to, r.head.older, &r.head
	it.older.newer, r.head.older = it, it
	r.bytes += it.size
}

func (x *index) unlink(it *item) {
	it.older.newer, it.newer.older = it.newer, it.older
	x.rings[it.standing].bytes -= it.size
}

func (x *index) move(it *item, to standing) {
	x.unlink(it)
	x.link(it, to)
}

// add protects a new item while there is room, so that a loop over more than
// fits keeps some hits. It also protects one that is wanted again, if what it
// displaces has not been used since: that belongs to an older working set.
func (x *index) add(id ID, size int64) *item {
	x.clock++
	it := &item{id: id, size: size, lastUse: x.clock}
	x.items[id] = it
	x.link(it, fresh)
	before, _ := x.ghosts.Get(le.Uint64(id[:]))
	if idlest := x.rings[reused].oldest(); !x.overProtected(size) || idlest != nil && idlest.lastUse < before {
		x.touch(it, false)
	}
	return it
}

func (x *index) overProtected(more int64) bool {
	return x.rings[reused].bytes+x.rings[pinned].bytes+more > x.limit-x.limit/5
}

func (x *index) describe(it *item, d Description) {
	if it.described {
		return
	}
	it.described, it.kind, it.part, it.version = true, d.Kind, int32(d.Part), d.Version
	it.uri, it.group = unique.Make(d.URI), unique.Make(Group{d.Table, d.Column})
	x.groups[it.group] += it.size
}

// touch protects an item from one-off scans, which pass through the fifth of
// the space that is left. Pins may take half.
func (x *index) touch(it *item, pin bool) {
	x.clock++
	it.lastUse = x.clock
	switch {
	case it.standing == pinned:
	case pin && x.rings[pinned].bytes+it.size <= x.limit/2:
		x.move(it, pinned)
	default:
		x.move(it, reused)
	}
	for x.overProtected(0) {
		x.move(x.rings[reused].oldest(), fresh)
	}
}

func (x *index) evict(it *item) {
	x.ghosts.Set(le.Uint64(it.id[:]), it.lastUse)
	x.doom(it)
}

func (x *index) doom(it *item) {
	delete(x.items, it.id)
	x.move(it, doomed)
	if it.described {
		if x.groups[it.group] -= it.size; x.groups[it.group] == 0 {
			delete(x.groups, it.group)
		}
	}
}

func (x *index) victim() *item {
	if it := x.rings[fresh].oldest(); it != nil {
		return it
	}
	return x.rings[reused].oldest()
}
