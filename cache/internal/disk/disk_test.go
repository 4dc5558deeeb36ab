package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type heap struct{}

func (heap) Get(n int) ([]byte, error) { return make([]byte, n), nil }
func (heap) Put([]byte)                {}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config Config) *Store {
	config.Logger, config.Patience = slog.New(slog.DiscardHandler), time.Minute
	if config.MaxEntries == 0 {
		config.MaxEntries = 1 << 20
	}
	s, err := Open(config)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

// entry has a value that compresses in part.
func entry(n, size int) Entry {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(value[:size/2])
	return Entry{ID: IDOf(1, 0, "/t", "v", fmt.Sprint(n)), Description: Description{URI: "/t", Column: "c"}, Value: value, Compress: n%2 == 0}
}

// occupied is what du reports.
func occupied(t *testing.T, folder string) (bytes int64) {
	check(t, filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	return bytes
}

func TestValuesOfEverySizeComeBack(t *testing.T) {
	s := start(t, Config{Dir: t.TempDir(), Limit: 64 << 20})
	for n, size := range []int{0, 0, 1, 1, blockBytes, blockBytes, blockBytes + 1, blockBytes + 1, 3*blockBytes - 1} {
		written := entry(n, size)
		check(t, s.Write(t.Context(), written))
		if value, err := s.Read(t.Context(), written.ID, heap{}); err != nil || !bytes.Equal(value, written.Value) {
			t.Errorf("%d bytes did not come back: %v", size, err)
		}
	}
}

func TestNoFlippedBitOrCutGoesUnnoticed(t *testing.T) {
	for n := range 2 {
		written := entry(n, 200)
		var file bytes.Buffer
		check(t, writeEntry(&file, encodeHeader(written.ID, 200, written.Description), written.Value, written.Compress))
		read := func(data []byte) error {
			r := bytes.NewReader(data)
			h, err := readHeader(r, written.ID)
			if err != nil {
				return err
			}
			return readBlocks(r, h.checksum, make([]byte, h.length))
		}
		check(t, read(file.Bytes()))
		for bit := range 8 * file.Len() {
			flipped := bytes.Clone(file.Bytes())
			flipped[bit/8] ^= 1 << (bit % 8)
			if !errors.Is(read(flipped), errDamaged) || !errors.Is(read(file.Bytes()[:bit/8]), errDamaged) {
				t.Fatalf("damage at bit %d went unnoticed", bit)
			}
		}
	}
}

func TestAllocatedBlocksStayWithinTheLimit(t *testing.T) {
	for _, largest := range []int{100, 300 << 10} {
		config := Config{Dir: t.TempDir(), Limit: 2 << 20}
		s := start(t, config)
		var writers sync.WaitGroup
		var paused sync.RWMutex
		var fullest int64
		for seed := range 3 {
			writers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for n := range 30 + 20_000/largest {
					paused.RLock()
					err := s.Write(t.Context(), entry(3*n+seed, random.IntN(largest)))
					paused.RUnlock()
					if err != nil {
						t.Error(err)
					}
					if n%10 == 0 {
						paused.Lock()
						fullest = max(fullest, occupied(t, config.Dir))
						paused.Unlock()
					}
				}
			})
		}
		writers.Wait()
		if fullest > config.Limit || fullest < config.Limit*3/4 || s.Stats().Evictions == 0 {
			t.Errorf("entries of up to %d bytes occupied %d, of a limit of %d", largest, fullest, config.Limit)
		}

		s.Close()
		config.Limit /= 2
		s = start(t, config)
		<-s.described
		if got := occupied(t, config.Dir); got > config.Limit || got < config.Limit/2 {
			t.Errorf("after a restart with a limit of %d, %d bytes are occupied", config.Limit, got)
		}
	}
}

func TestTheNumberOfEntriesIsBounded(t *testing.T) {
	s := start(t, Config{Dir: t.TempDir(), Limit: MinLimit, MaxEntries: 10})
	for n := range 30 {
		check(t, s.Write(t.Context(), entry(n, 10)))
	}
	if _, err := s.Read(t.Context(), entry(29, 10).ID, heap{}); err != nil || s.Stats().Entries != 10 {
		t.Errorf("there are %d entries, and reading the last gives %v", s.Stats().Entries, err)
	}
	if err := s.Write(t.Context(), entry(30, MinLimit)); !errors.Is(err, ErrNoRoom) || s.Stats().Failure != nil {
		t.Errorf("a value as large as the store gave %v", err)
	}
}

func TestOtherFilesAreNeverTouched(t *testing.T) {
	config := Config{Dir: t.TempDir(), Limit: MinLimit}
	ours := filepath.Join(config.Dir, folderName)
	id, linked := entry(-1, 0).ID, entry(0, 0).ID
	others := []string{"notes.txt", id.file(entrySuffix), "cached-v2/" + id.file(entrySuffix), folderName + "/notes.entry",
		folderName + "/" + id.file(".bak"), folderName + "/" + id.file(entrySuffix) + "/inside"}
	for _, name := range others {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(config.Dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(config.Dir, name), []byte("mine"), 0o600))
	}
	check(t, os.Symlink("../notes.txt", filepath.Join(ours, linked.file(entrySuffix))))
	unfinished := filepath.Join(ours, id.file(partialSuffix))
	check(t, os.WriteFile(unfinished, nil, 0o600))

	s := start(t, config)
	for n := range 30 {
		check(t, s.Write(t.Context(), entry(n, 100<<10)))
	}
	_, _, err := s.Evict(t.Context(), func(Description) bool { return true })
	check(t, err)
	for _, name := range others {
		if data, err := os.ReadFile(filepath.Join(config.Dir, name)); string(data) != "mine" {
			t.Errorf("%s was touched: %v", name, err)
		}
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("an unfinished entry was left")
	}
}

func TestOneDaemonToAFolder(t *testing.T) {
	config := Config{Dir: t.TempDir(), Limit: MinLimit}
	first := start(t, config)
	if _, err := Open(config); !errors.Is(err, ErrInUse) {
		t.Errorf("a second daemon got %v", err)
	}
	first.Close()
	start(t, config)

	config.Dir = t.TempDir()
	check(t, os.Symlink(t.TempDir(), filepath.Join(config.Dir, folderName)))
	if _, err := Open(config); err == nil {
		t.Error("a link was taken for the folder")
	}
}

func TestReadsDoNotWaitForTheListing(t *testing.T) {
	config := Config{Dir: t.TempDir(), Limit: MinLimit}
	s, whole, torn := start(t, config), entry(1, 100), entry(2, 100)
	check(t, errors.Join(s.Write(t.Context(), whole), s.Write(t.Context(), torn)))
	s.Close()
	name := filepath.Join(config.Dir, folderName, torn.ID.file(entrySuffix))
	check(t, os.Truncate(name, 80))

	proceed := make(chan struct{})
	config.Fault = func(op Op) error {
		if op == OpList {
			<-proceed
		}
		return nil
	}
	s = start(t, config)
	for id, want := range map[ID]error{whole.ID: nil, torn.ID: ErrLost, {}: ErrAbsent} {
		if _, err := s.Read(t.Context(), id, heap{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	close(proceed)
	check(t, s.Write(t.Context(), torn))
	_, err := s.Read(t.Context(), torn.ID, heap{})
	check(t, err)
}

func TestADiskSmallerThanTheLimitGoesOnTakingEntries(t *testing.T) {
	const size = 4 << 20
	config := Config{Dir: t.TempDir(), Limit: 1 << 30}
	var taken atomic.Int64
	config.Fault = func(op Op) error {
		if op == OpWrite && occupied(t, config.Dir)+taken.Load() > size {
			return syscall.ENOSPC
		}
		return nil
	}
	s := start(t, config)
	for n := range 60 {
		check(t, s.Write(t.Context(), entry(n, 200<<10)))
	}
	taken.Store(size)
	for n := range 20 {
		if s.write(s.current(), entry(100+n, 200<<10)) == nil || s.Write(t.Context(), entry(100+n, 200<<10)) == nil {
			t.Fatal("a full disk took an entry")
		}
	}
	if held := s.Stats().Bytes; held < size/2 {
		t.Errorf("only %d bytes are left of the store", held)
	}
	_, _, err := s.Evict(t.Context(), func(Description) bool { return true })
	if left := occupied(t, config.Dir); err != nil || left > 100<<10 {
		t.Errorf("evicting from a full disk left %d bytes: %v", left, err)
	}
}

func TestDamageFoundWhileLoadingExplainsTheMiss(t *testing.T) {
	config := Config{Dir: t.TempDir(), Limit: MinLimit}
	s, torn := start(t, config), entry(1, 100)
	check(t, s.Write(t.Context(), torn))
	s.Close()
	check(t, os.Truncate(filepath.Join(config.Dir, folderName, torn.ID.file(entrySuffix)), 10))

	s = start(t, config)
	<-s.current().described
	for _, want := range []error{ErrLost, ErrAbsent} {
		if _, err := s.Read(t.Context(), torn.ID, heap{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if damaged := s.Stats().Damaged; damaged != 1 {
		t.Errorf("counted %d damaged entries", damaged)
	}
}

func TestANoteThatFailedIsWrittenOnceTheDiskWorks(t *testing.T) {
	var full atomic.Bool
	s := start(t, Config{Dir: t.TempDir(), Limit: MinLimit, Fault: func(op Op) error {
		if op == OpWrite && full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}})
	check(t, s.SaveNote(t.Context(), []byte("old")))
	s.stop() // the test does the tending
	s.background.Wait()
	full.Store(true)
	if err := s.SaveNote(t.Context(), []byte("new")); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	full.Store(false)
	check(t, s.check(t.Context()))
	if note, err := s.Note(t.Context()); string(note) != "new" {
		t.Errorf("got %q, %v", note, err)
	}
}
