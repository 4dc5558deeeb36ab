package disk

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxValueBytes = 1<<31 - 1
	// squeezeFor is how long the store stays smaller after the disk has filled up.
	squeezeFor = time.Minute
)

// ErrNoRoom says that a value is too large for the store.
var ErrNoRoom = errors.New("the entry does not fit on disk")

// An Entry is a value to be written.
type Entry struct {
	ID ID
	Description
	Value    []byte
	Compress bool
	// Replace drops any value that is there, which is otherwise left as it is.
	Replace bool
}

// Write stores an entry, evicting others to make room. It takes as long as the
// disk does, so callers do it in the background.
func (s *Store) Write(ctx context.Context, entry Entry) error {
	m := s.current()
	if err := s.awaitLoad(ctx, m.listed); err != nil {
		return err
	}
	if entry.Replace {
		s.Remove(entry.ID)
	}
	defer s.watchWriter()()
	err := s.write(m, entry)
	if isFull(err) && s.squeeze(m) {
		err = s.write(m, entry)
	}
	if err != nil && !errors.Is(err, ErrNoRoom) {
		s.fail(err)
	}
	return err
}

func (s *Store) write(m *mount, entry Entry) error {
	head := encodeHeader(entry.ID, len(entry.Value), entry.Description)
	size := m.folder.charge(mostBytes(head, len(entry.Value)))
	if size > s.config.Limit/2 || len(entry.Value) > maxValueBytes || len(head) > maxDescription {
		return ErrNoRoom
	}
	if claimed, err := s.claim(m, entry.ID, size); !claimed {
		return err
	}
	counted := countingWriter{}
	err := m.folder.write(entry.ID.file(partialSuffix), entry.ID.file(entrySuffix), false, func(file io.Writer) error {
		counted.Writer = file
		return writeEntry(&counted, head, entry.Value, entry.Compress)
	})
	overhead := m.folder.ownBytes()

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(m.writing, entry.ID)
	m.overhead = overhead
	if err != nil {
		return err
	}
	m.index.describe(m.index.add(entry.ID, m.folder.charge(counted.bytes)), entry.Description)
	s.counts.Writes, s.counts.WrittenBytes = s.counts.Writes+1, s.counts.WrittenBytes+counted.bytes
	s.squeezed = false
	return nil
}

type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += int64(len(p))
	return w.Writer.Write(p)
}

// claim sets size bytes aside for an entry, unless it exists or is being written.
func (s *Store) claim(m *mount, id ID, size int64) (claimed bool, err error) {
	s.space.Lock()
	defer s.space.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.index.items[id] != nil || m.writing[id] != 0 {
		return false, nil
	}
	if err := s.makeRoom(m, size); err != nil {
		return false, err
	}
	m.writing[id] = size
	return true, nil
}

// hasRoom keeps some space for the folder's growth, and for small files of our own.
func (s *Store) hasRoom(m *mount, size int64) bool {
	limit := s.config.Limit - s.config.Limit/128 - m.overhead - 64<<10
	if !s.squeezedUntil.IsZero() && time.Now().Before(s.squeezedUntil) {
		limit = min(limit, s.squeezedTo)
	}
	for _, promised := range m.writing {
		size += promised
	}
	return m.index.bytes()+size <= limit && len(m.index.items)+len(m.writing) < s.config.MaxEntries
}

// makeRoom removes the doomed files, and then others until size bytes fit.
// It needs both locks, and lets mu go during each removal.
func (s *Store) makeRoom(m *mount, size int64) error {
	for {
		it := m.index.rings[doomed].oldest()
		if it == nil {
			if s.hasRoom(m, size) {
				return nil
			}
			if it = m.index.victim(); it == nil {
				return ErrNoRoom
			}
			m.index.evict(it)
			s.counts.Evictions++
		}
		s.mu.Unlock()
		err := m.folder.remove(it.id.file(entrySuffix))
		s.mu.Lock()
		if err != nil {
			return err
		}
		m.index.unlink(it)
	}
}

// tidy removes the doomed files, and any that are over the limit.
func (s *Store) tidy(m *mount) error {
	s.space.Lock()
	defer s.space.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.makeRoom(m, 0); !errors.Is(err, ErrNoRoom) {
		return err
	}
	return nil
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// squeeze gives up an eighth of the store, so that it can go on taking new
// entries on a disk that is smaller than the limit. It does so only once
// between successes, or whatever fills the disk would get all of it.
func (s *Store) squeeze(m *mount) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := m.index.bytes()
	if held < MinLimit {
		return false
	}
	if !s.squeezed {
		s.squeezed, s.squeezedTo, s.squeezedUntil = true, held-held/8, time.Now().Add(squeezeFor)
	}
	return true
}

// Remove drops one entry. Its file goes soon after.
func (s *Store) Remove(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if it := s.index.items[id]; it != nil {
		s.index.doom(it)
	} else if !isClosed(s.listed) {
		s.suspects = append(s.suspects, id)
	}
}

// Evict removes the entries that match and are not pinned, and returns their
// count and bytes. match must not call the store.
func (s *Store) Evict(ctx context.Context, match func(Description) bool) (entries, bytes int64, err error) {
	m := s.current()
	// A disk that is failing because it is full is just where this is needed.
	if err := s.awaitLoad(ctx, m.described); err != nil && (!isClosed(m.described) || errors.Is(err, errStalled)) {
		return 0, 0, err
	}
	s.mu.Lock()
	for _, it := range m.index.items {
		if it.described && it.standing != pinned && match(it.description()) {
			entries, bytes = entries+1, bytes+it.size
			m.index.doom(it)
		}
	}
	s.counts.Evictions += entries
	s.mu.Unlock()
	return entries, bytes, await(ctx, func() error { return s.tidy(m) })
}

// awaitLoad waits for a stage of loading, unless the disk is failing.
func (s *Store) awaitLoad(ctx context.Context, stage chan struct{}) error {
	for {
		s.mu.Lock()
		failure := s.failure
		s.mu.Unlock()
		if failure != nil || isClosed(stage) {
			return failure
		}
		select {
		case <-stage:
		case <-time.After(s.config.Patience):
			if m := s.current(); stage != m.listed && stage != m.described {
				return errMoved
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
