package cache

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cached/cached/cache/internal/disk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
	// chunk is the size of most values. They are small so that tests are quick.
	chunk = 16 * kib
)

// A rig is a cache in front of a made-up store, whose content follows from the key.
type rig struct {
	*Cache
	t       *testing.T
	config  Config
	fetches atomic.Int64
	fault   atomic.Pointer[func(disk.Op) error]
	// patience is the disk's. By default a busy machine is not taken for a stalled disk.
	patience time.Duration
}

func newRig(t *testing.T, config Config, prepare ...func(*rig)) *rig {
	config.Disk.Logger = slog.New(slog.DiscardHandler)
	r := &rig{t: t, config: config, patience: time.Minute}
	for _, step := range prepare {
		step(r)
	}
	r.open()
	t.Cleanup(r.close)
	return r
}

func withDisk(t *testing.T, budget, limit int64) Config {
	return Config{Budget: budget, Disk: DiskConfig{Dir: t.TempDir(), Limit: limit}}
}

func (r *rig) open() {
	var err error
	r.Cache, err = open(r.config, func(config *disk.Config) {
		config.Patience = r.patience
		config.Fault = func(op disk.Op) error {
			if fault := r.fault.Load(); fault != nil {
				return (*fault)(op)
			}
			return nil
		}
	})
	check(r.t, err)
	if r.disk != nil {
		eventually(r.t, "the disk is loaded", func() bool { return !r.Stats().Disk.Loading })
	}
}

// close checks that every byte that was charged has been given back.
func (r *rig) close() {
	r.Close()
	eventually(r.t, "the writers have ended", func() bool { return r.pendingWrites() == 0 })
	if stats := r.Stats(); stats.Used != 0 || stats.Lent != 0 || stats.Pinned != 0 || r.backlog != 0 || len(r.flights)+len(r.files) != 0 {
		r.t.Errorf("a closed cache still holds something: %+v, a backlog of %d", stats, r.backlog)
	}
}

func (r *rig) restart() {
	r.close()
	r.open()
}

func (r *rig) flush() { check(r.t, r.Flush(r.t.Context())) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that", what)
		}
	}
}

// chunks returns the first n encoded chunks of an object, in the columns a and b by turns.
func chunks(uri string, n int) []Want {
	wants := make([]Want, n)
	for i := range wants {
		wants[i] = Want{Key: Key{Encoded, uri, "v1", fmt.Sprint(i)}, Label: Label{Column: "ab"[i%2:][:1], Part: i / 2}}
	}
	return wants
}

func atVersion(version string, wants []Want) []Want {
	for i := range wants {
		wants[i].Version = version
	}
	return wants
}

var noise = func() []byte {
	data := make([]byte, 8*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func content(key Key, size int) []byte {
	return noise[digest(fmt.Sprint(key))%(4*mib):][:size]
}

func (r *rig) fill(wants []Want, size int) func(context.Context, *Fill) error {
	return func(_ context.Context, fill *Fill) (err error) {
		for _, i := range fill.Missing {
			r.fetches.Add(1)
			if wants[i].Kind == Decoded {
				_, err = fill.Put(i, [][]byte{content(wants[i].Key, size)}, nil)
			} else {
				err = fill.PutBytes(i, content(wants[i].Key, size))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// load checks the value that it gets.
func (r *rig) load(work *Work, want Want, size int) Value {
	values, err := work.Load(r.t.Context(), []Want{want}, r.fill([]Want{want}, size))
	if err != nil {
		r.t.Error(err)
		return Value{}
	}
	if got := values[0].Bytes; (got != nil || want.Kind == Encoded) && !bytes.Equal(got, content(want.Key, size)) {
		r.t.Errorf("%v has the wrong content", want.Key)
	}
	return values[0]
}

// scan reads wants one at a time as one scan does, and returns how many it had to fetch.
func (r *rig) scan(wants []Want) int { return r.scanAs(r.NewAccount(), wants) }

func (r *rig) scanWith(intent Intent, wants []Want) int {
	account := r.NewAccount()
	account.SetIntent(intent)
	return r.scanAs(account, wants)
}

func (r *rig) scanAs(account *Account, wants []Want) int {
	before := r.fetches.Load()
	for _, want := range wants {
		work := r.reserve(account, 2*chunk)
		r.load(work, want, chunk)
		work.Release()
	}
	return int(r.fetches.Load() - before)
}

func (r *rig) reserve(account *Account, n int64) *Work {
	work, err := account.Reserve(r.t.Context(), n)
	if err != nil {
		r.t.Error(err)
		return account.Begin()
	}
	return work
}

// share returns how many chunks make up the given part of the budget.
func (r *rig) share(part float64) int {
	return int(part * float64(r.budget) / (chunk + entryOverhead + 100))
}
