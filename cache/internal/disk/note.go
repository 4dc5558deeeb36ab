package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
)

const (
	noteName     = "pins"
	maxNoteBytes = 1 << 20
)

// SaveNote durably replaces the one value that is never evicted.
func (s *Store) SaveNote(ctx context.Context, value []byte) error {
	// hasRoom keeps space for the old and the new value.
	if int64(len(value)) > min(maxNoteBytes, 16<<10+s.config.Limit/512) {
		return ErrNoRoom
	}
	return await(ctx, func() error {
		s.noting.Lock()
		defer s.noting.Unlock()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.note = value
		return s.current().folder.writeNote(value)
	})
}

// carryNote writes the note again in a folder that has replaced the one it was in.
func (s *Store) carryNote(m *mount) (err error) {
	if !m.lacksNote {
		return nil
	}
	s.noting.Lock()
	defer s.noting.Unlock()
	if s.note != nil {
		err = m.folder.writeNote(s.note)
	}
	m.lacksNote = err != nil
	return err
}

func (f *folder) writeNote(value []byte) error {
	if err := f.remove(noteName + partialSuffix); err != nil {
		return err
	}
	return f.write(noteName+partialSuffix, noteName, true, func(file io.Writer) error {
		return writeEntry(file, encodeHeader(ID{}, len(value), Description{}), value, false)
	})
}

// Note returns what SaveNote last saved, or nil.
func (s *Store) Note(ctx context.Context) ([]byte, error) {
	var value []byte
	err := await(ctx, func() error {
		s.noting.Lock()
		defer s.noting.Unlock()
		return s.current().folder.read(noteName, func(file io.Reader) error {
			h, err := readHeader(file, ID{})
			if err != nil || h.length > maxNoteBytes {
				return errors.Join(err, errDamaged)
			}
			value = make([]byte, h.length)
			if err = readBlocks(file, h.checksum, value); err == nil {
				s.note = value
			}
			return err
		})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}
