package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// loadBatch is how many entries are indexed before readers get a turn at the lock.
const loadBatch = 1024

// load indexes the files of earlier runs in two stages: their sizes, which
// writers wait for, and then their headers, which only listings need.
func (s *Store) load(ctx context.Context, m *mount) error {
	if !isClosed(m.listed) {
		if err := s.list(m); err != nil {
			return err
		}
	}
	if isClosed(m.described) {
		return nil
	}
	if err := s.tidy(m); err != nil {
		return err
	}
	for _, it := range slices.Backward(m.unread) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.describe(m, it)
	}
	m.unread = nil
	close(m.described)
	return nil
}

func (s *Store) list(m *mount) error {
	files, err := m.folder.list()
	if err != nil {
		return err
	}
	slices.SortFunc(files, func(a, b listed) int { return a.modified.Compare(b.modified) })
	for batch := range slices.Chunk(files, loadBatch) {
		s.mu.Lock()
		for _, file := range batch {
			if m.index.items[file.id] == nil {
				it := m.index.add(file.id, file.size)
				m.index.touch(it, false)
				m.unread = append(m.unread, it)
			}
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range m.suspects {
		if it := m.index.items[id]; it != nil {
			m.index.doom(it)
		}
	}
	m.suspects = nil
	close(m.listed)
	return nil
}

func (s *Store) describe(m *mount, it *item) {
	var h header
	err := m.folder.read(it.id.file(entrySuffix), func(file io.Reader) (err error) {
		h, err = readHeader(file, it.id)
		return err
	})
	if err == nil && s.config.Found != nil {
		s.config.Found(h.description)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.index.items[it.id] != it:
	case err == nil:
		m.index.describe(it, h.description)
	case errors.Is(err, errDamaged), errors.Is(err, fs.ErrNotExist):
		s.counts.Damaged++
		m.spoiled[it.id] = true
		m.index.doom(it)
	default:
		// An entry that cannot be described could never be evicted by name.
		s.readFailed(err)
		m.spoiled[it.id] = true
		m.index.doom(it)
	}
}
