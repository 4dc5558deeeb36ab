package cache

import "github.com/dgraph-io/ristretto/v2"

// admission lets ristretto's TinyLFU settle which entries are protected when
// more are in active use than fit. It mirrors the protected class, and only
// advises: it owns no memory, so a dropped or late verdict, or two keys with
// one hash, cost at most a miss.
type admission struct {
	cache *Cache
	lfu   *ristretto.Cache[uint64, *entry]
	// ristretto's callbacks take Cache.mu and its Del can block, so changes
	// queue here, under Cache.mu, for one goroutine to apply.
	queue      []change
	wake       chan struct{}
	stop, done chan struct{}
	// contender is the entry whose contest is being decided. Cache.mu guards it.
	contender *entry
}

type change struct {
	entry *entry
	verb  verb
}

type verb uint8

const (
	offer verb = iota
	contest
	withdraw
)

func newAdmission(c *Cache) (*admission, error) {
	a := &admission{cache: c, wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	var err error
	a.lfu, err = ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters:        max(4096, c.budget>>15), // 16 for each typical chunk of 512 KiB
		MaxCost:            max(c.keepLimit, 1),
		BufferItems:        64,
		IgnoreInternalCost: true,
		OnEvict:            a.lost,
	})
	if err == nil {
		go a.run()
	}
	return a, err
}

// count records a use for the frequency sketch.
func (a *admission) count(hash uint64) { a.lfu.Get(hash) }

// offer reports a newly protected entry, and withdraw one that no longer is.
func (a *admission) offer(e *entry)    { a.enqueue(change{e, offer}) }
func (a *admission) withdraw(e *entry) { a.enqueue(change{e, withdraw}) }

// contest protects e later, if it is used more often than those it would displace.
func (a *admission) contest(e *entry) { a.enqueue(change{e, contest}) }

func (a *admission) enqueue(c change) {
	a.queue = append(a.queue, c)
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *admission) run() {
	defer close(a.done)
	for {
		select {
		case <-a.stop:
			return
		case <-a.wake:
		}
		a.cache.mu.Lock()
		queue := a.queue
		a.queue = nil
		a.cache.mu.Unlock()
		for _, c := range queue {
			a.apply(c)
		}
	}
}

func (a *admission) apply(c change) {
	e := c.entry
	switch c.verb {
	case withdraw:
		a.lfu.Del(e.hash)
	case offer:
		a.lfu.Set(e.hash, e, e.size)
	case contest:
		a.setContender(e)
		a.lfu.Set(e.hash, e, e.size)
		a.lfu.Wait()
		a.setContender(nil)
		if _, admitted := a.lfu.GetTTL(e.hash); admitted && !a.won(e) {
			a.lfu.Del(e.hash)
		}
	}
}

func (a *admission) setContender(e *entry) {
	a.cache.mu.Lock()
	defer a.cache.mu.Unlock()
	a.contender = e
}

func (a *admission) won(e *entry) bool {
	c := a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.resident && e.class == probation && c.kept()+e.size <= c.keepLimit {
		c.move(e, protected)
	}
	return e.resident && e.class == protected
}

// lost overrules a verdict against an entry that was used twice while the
// contender was used once. ristretto drops counts under load, and gives a tie
// to the contender.
func (a *admission) lost(item *ristretto.Item[*entry]) {
	a.cache.mu.Lock()
	defer a.cache.mu.Unlock()
	switch e := item.Value; {
	case e == nil || !e.resident || e.class != protected:
	case a.contender != nil && e.earlierUse > a.contender.earlierUse:
		a.offer(e)
	default:
		a.cache.move(e, probation)
	}
}

func (a *admission) close() {
	close(a.stop)
	<-a.done
	a.lfu.Close()
}
