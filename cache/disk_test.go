package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cached/cached/cache/internal/disk"
)

func impatient(r *rig) { r.patience = 20 * time.Millisecond }

func (r *rig) entryFiles() []string {
	names, err := filepath.Glob(filepath.Join(r.config.Disk.Dir, "*", "*.entry"))
	check(r.t, err)
	return names
}

func (r *rig) forget() {
	r.flush()
	r.Evict(func(Key) bool { return true })
}

func survey(revision int) Want {
	return Want{Key: Key{Metadata, "/t", "v1", "survey"}, Revision: revision, Parse: func(data []byte) (any, int64, error) {
		return string(data), int64(len(data)), nil
	}}
}

func TestWhatOptsInSurvivesARestart(t *testing.T) {
	config := withDisk(t, 4*mib, 8*mib)
	config.Share = true
	r := newRig(t, config)
	column := func(name string, revision int, derived bool) Want {
		return Want{Key: Key{Decoded, "/t", "v1", name}, Revision: revision, Derived: derived}
	}
	durable := append(chunks("/t", 3), survey(1), column("text", 1, false))
	fleeting := []Want{column("parquet", 1, true), column("unnumbered", 0, false)}
	r.scan(durable)
	r.scan(fleeting)
	r.restart()

	work := r.NewAccount().Begin()
	recalled, ok := work.Recall(survey(1))
	equal(t, "the survey is recalled", ok && recalled.Parsed == string(content(survey(1).Key, chunk)), true)
	work.Release()
	equal(t, "fetches of what opted in", r.scan(durable), 0)
	equal(t, "fetches of the rest", r.scan(fleeting), 2)
	equal(t, "hits from disk", r.Stats().DiskHits, 5)

	r.restart()
	equal(t, "fetches by a new revision", r.scan([]Want{survey(2), column("text", 2, false)}), 2)
	before := r.Stats().Misses.Changed
	equal(t, "fetches of a new version", r.scan(atVersion("v2", chunks("/t", 3))), 3)
	equal(t, "misses put down to the change", r.Stats().Misses.Changed-before, 3)
}

func TestMetadataThatNoLongerParsesIsAMiss(t *testing.T) {
	r := newRig(t, withDisk(t, mib, mib))
	work := r.NewAccount().Begin()
	r.load(work, survey(1), 10)
	work.Release()
	r.restart()
	stricter := survey(1)
	stricter.Parse = func(data []byte) (any, int64, error) {
		if len(data) != chunk {
			return nil, 0, errors.New("too short")
		}
		return true, 1, nil
	}
	equal(t, "fetches", r.scan([]Want{stricter}), 1)
	r.restart()
	equal(t, "fetches once it is replaced", r.scan([]Want{stricter}), 0)
}

func TestATableLargerThanMemoryIsReadFromDisk(t *testing.T) {
	r := newRig(t, withDisk(t, mib, 8*mib))
	table := chunks("/t", r.share(4))
	r.scan(table)
	r.flush()
	equal(t, "fetches", r.scan(table), 0)
}

func TestDamageIsACountedMissAndIsRepaired(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(name string) error {
			data, err := os.ReadFile(name)
			return errors.Join(err, os.WriteFile(name, change(data), 0o600))
		}
	}
	var another []byte
	damages := map[string]func(string) error{
		"deleted":   os.Remove,
		"emptied":   func(name string) error { return os.Truncate(name, 0) },
		"truncated": func(name string) error { return os.Truncate(name, chunk) },
		"zeroed":    rewrite(func(data []byte) []byte { return make([]byte, len(data)) }),
		"flipped":   rewrite(func(data []byte) []byte { data[len(data)/2] ^= 1; return data }),
		"swapped":   rewrite(func([]byte) []byte { return another }),
		"a pipe":    func(name string) error { return errors.Join(os.Remove(name), syscall.Mkfifo(name, 0o600)) },
	}
	for name, damage := range damages {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", stopped), func(t *testing.T) {
				r, table := newRig(t, withDisk(t, mib, mib)), chunks("/t", 6)
				r.scan(table)
				r.forget()
				if stopped {
					r.close()
				}
				files := r.entryFiles()
				another, _ = os.ReadFile(files[5])
				for _, file := range files[:4] {
					check(t, damage(file))
				}
				if stopped {
					r.open()
				}
				before := total(r.Stats().Misses)
				equal(t, "fetches", r.scan(table), 4)
				equal(t, "misses", total(r.Stats().Misses)-before, 4)
				if !stopped {
					equal(t, "misses put down to the disk", r.Stats().Misses.DiskFault, 4)
					equal(t, "damaged entries", r.Stats().Disk.Damaged, 4)
				}
				r.restart()
				equal(t, "fetches afterwards", r.scan(table), 0)
			})
		}
	}
}

func TestTheTierComesBackWithTheDisk(t *testing.T) {
	for _, name := range []string{"full", "failing", "stalled", "removed"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withDisk(t, 4*mib, 8*mib), impatient)
			old, during := chunks("/old", 8), chunks("/during", 8)
			r.scan(old)
			r.forget()
			mended := make(chan struct{})
			r.fault.Store(new(func(op disk.Op) error {
				switch {
				case name == "full" && op == disk.OpWrite:
					return syscall.ENOSPC
				case name == "failing":
					return syscall.EIO
				case name == "stalled":
					<-mended
				}
				return nil
			}))
			if name == "removed" {
				check(t, os.RemoveAll(r.config.Disk.Dir))
				check(t, os.WriteFile(r.config.Disk.Dir, nil, 0o600))
			}
			if fetches := r.scan(old); name != "full" {
				equal(t, "fetches of what is on the disk", fetches, 8)
			}
			r.scan(during)
			eventually(t, "the failure shows", func() bool { return r.Stats().Disk.Failure != nil })

			r.fault.Store(nil)
			close(mended)
			if name == "removed" {
				check(t, os.Remove(r.config.Disk.Dir))
			}
			eventually(t, "what was read meanwhile is on disk", func() bool {
				r.scan(old)
				r.scan(during)
				r.flush()
				return r.Stats().Disk.Failure == nil && len(r.entryFiles()) == 16
			})
			r.patience = time.Minute
			r.restart()
			equal(t, "fetches afterwards", r.scan(old)+r.scan(during), 0)
		})
	}
}

func TestStalledWritesHoldUpNoScanAndLittleMemory(t *testing.T) {
	r := newRig(t, withDisk(t, mib, 64*mib))
	r.backlogLimit = 8 * chunk
	mended := make(chan struct{})
	r.fault.Store(new(func(disk.Op) error {
		<-mended
		return nil
	}))
	table := chunks("/t", r.share(4))
	r.scan(table)
	r.mu.Lock()
	if r.backlog > r.backlogLimit+maxWriters*2*chunk || r.used() > r.budget || r.dropped == 0 {
		t.Errorf("the backlog is %d bytes, %d are used, and %d writes were dropped", r.backlog, r.used(), r.dropped)
	}
	r.mu.Unlock()
	close(mended)
	r.flush()
	stats := r.Stats().Disk
	equal(t, "writes made and dropped", stats.Writes+stats.DroppedWrites, int64(len(table)))
	r.restart()
	equal(t, "fetches, which are of the dropped", int64(r.scan(table)), stats.DroppedWrites)
}

// diskScan keeps the writer in step, as a real store's latency would.
func (r *rig) diskScan(wants []Want) (fetches int) {
	account := r.NewAccount()
	for ; len(wants) > 0; wants = wants[min(len(wants), 16):] {
		fetches += r.scanAs(account, wants[:min(len(wants), 16)])
		r.flush()
	}
	return fetches
}

func TestTheDiskKeepsWhatIsHotAndFollowsAShift(t *testing.T) {
	const fit = 100 // about, in 2 MiB
	r := newRig(t, withDisk(t, 256*kib, 2*mib))
	hot, next, loop := chunks("/hot", fit/2), chunks("/next", fit/2), chunks("/loop", 3*fit/2)
	r.diskScan(hot)
	r.diskScan(chunks("/once", 2*fit))
	equal(t, "fetches of the hot set", r.diskScan(hot), 0)
	r.diskScan(next)
	r.diskScan(next)
	atMost(t, "a new set's third pass", r.diskScan(next), 0.1, next)
	r.diskScan(loop)
	r.diskScan(loop)
	atMost(t, "a loop over more than fits", r.diskScan(loop), 0.6, loop)
}

func TestWhatIsHotInMemoryOrPinnedStaysOnDisk(t *testing.T) {
	r := newRig(t, withDisk(t, 2*mib, 2*mib))
	hot, held := chunks("/hot", 10), chunks("/pinned", 10)
	r.pin(picking("/pinned"), held)
	for round := range 3 {
		for range 2 {
			r.diskScan(hot)
			r.diskScan(chunks(fmt.Sprint("/other", round), 55))
		}
	}
	r.restart()
	equal(t, "fetches", r.scan(hot)+r.scan(held), 0)
}

func TestFilesArePrivateAndHoldNoSecret(t *testing.T) {
	r := newRig(t, withDisk(t, mib, mib))
	r.scan(chunks("https://user:hunter2@example.com/t?signature=hunter2", 2))
	r.flush()
	equal(t, "files", len(r.entryFiles()), 2)
	for _, name := range r.entryFiles() {
		data, err := os.ReadFile(name)
		check(t, err)
		equal(t, "a file holds the secret", strings.Contains(string(data), "hunter2"), false)
		for path, want := range map[string]fs.FileMode{name: 0o600, filepath.Dir(name): 0o700} {
			info, err := os.Stat(path)
			check(t, err)
			equal(t, "the mode of "+path, info.Mode().Perm(), want)
		}
	}
}
