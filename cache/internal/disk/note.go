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
	folder := s.current().folder
	return await(ctx, func() error {
		s.noting.Lock()
		defer s.noting.Unlock()
		if err := errors.Join(context.Cause(ctx), folder.remove(noteName+partialSuffix)); err != nil {
			return err
		}
		return folder.write(noteName+partialSuffix, noteName, true, func(file io.Writer) error {
			return writeEntry(file, encodeHeader(ID{}, len(value), Description{}), value, false)
		})
	})
}

// Note returns what SaveNote last saved, or nil.
func (s *Store) Note(ctx context.Context) ([]byte, error) {
	var value []byte
	err := await(ctx, func() error {
		return s.current().folder.read(noteName, func(file io.Reader) error {
			h, err := readHeader(file, ID{})
			if err != nil || h.length > maxNoteBytes {
				return errors.Join(err, errDamaged)
			}
			value = make([]byte, h.length)
			return readBlocks(file, h.checksum, value)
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
