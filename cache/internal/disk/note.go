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

// SaveNote durably replaces the one value that is never evicted. If the write
// fails, it is tried again in the background.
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
		return s.flushNote()
	})
}

// repayNote writes the note again after a failure, or in a new folder.
func (s *Store) repayNote() error {
	if !s.noteOwed.Swap(false) {
		return nil
	}
	s.noting.Lock()
	defer s.noting.Unlock()
	if s.note == nil {
		return nil
	}
	return s.flushNote()
}

func (s *Store) flushNote() error {
	err := s.current().folder.writeNote(s.note)
	if err != nil {
		s.noteOwed.Store(true)
	}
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
