package disk

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"
)

// docs/disk-format.md describes this layout, which later releases must read.
const (
	magic          = "cached"
	formatVersion  = 1
	fixedBytes     = 36 // magic, version, ID, value length, description length
	checksumBytes  = 4
	frameBytes     = 8 // a block's stored length and checksum
	blockBytes     = 1 << 20
	maxDescription = 1 << 20

	entrySuffix   = ".entry"
	partialSuffix = ".partial"
)

var (
	errDamaged = errors.New("the file is damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
	blocks     = sync.Pool{New: func() any { return new(make([]byte, s2.MaxEncodedLen(blockBytes))) }}
)

// ID names an entry's file.
type ID [16]byte

// IDOf digests everything that a value depends on.
func IDOf(kind uint8, revision int, uri, version, name string) ID {
	key := binary.AppendUvarint(append(make([]byte, 0, 512), kind), uint64(revision))
	sum := sha256.Sum256(appendTexts(key, uri, version, name))
	return ID(sum[:])
}

func (id ID) file(suffix string) string { return hex.EncodeToString(id[:]) + suffix }

func parseName(name, suffix string) (id ID, ok bool) {
	digits, err := hex.DecodeString(strings.TrimSuffix(name, suffix))
	copy(id[:], digits)
	return id, err == nil && id.file(suffix) == name
}

// A Description says what an entry is, to those who list entries. Reading one
// does not depend on it.
type Description struct {
	Kind uint8
	Part int
	// Version is a digest of the object's version.
	Version uint64
	// URI must hold no secret.
	URI, Table, Column string
}

func appendTexts(to []byte, texts ...string) []byte {
	for _, text := range texts {
		to = append(binary.AppendUvarint(to, uint64(len(text))), text...)
	}
	return to
}

func (d Description) encode() []byte {
	fixed := le.AppendUint64(le.AppendUint32([]byte{d.Kind}, uint32(d.Part)), d.Version)
	return appendTexts(fixed, d.URI, d.Table, d.Column)
}

func parseDescription(data []byte) (d Description, err error) {
	const fixed = 13
	if len(data) < fixed {
		return d, errDamaged
	}
	d.Kind, d.Part, d.Version, data = data[0], int(le.Uint32(data[1:])), le.Uint64(data[5:]), data[fixed:]
	for _, text := range []*string{&d.URI, &d.Table, &d.Column} {
		length, width := binary.Uvarint(data)
		if width <= 0 || length > uint64(len(data)-width) {
			return d, errDamaged
		}
		*text, data = string(data[width:][:length]), data[width+int(length):]
	}
	return d, nil
}

type header struct {
	length      uint64
	description Description
	checksum    uint32
}

func encodeHeader(id ID, length int, description Description) []byte {
	described := description.encode()
	head := append(le.AppendUint16([]byte(magic), formatVersion), id[:]...)
	head = le.AppendUint32(le.AppendUint64(head, uint64(length)), uint32(len(described)))
	head = append(head, described...)
	return le.AppendUint32(head, crc32.Checksum(head, castagnoli))
}

// mostBytes bounds the size of an entry's file.
func mostBytes(head []byte, length int) int64 {
	return int64(len(head)) + int64(length) + int64(length/blockBytes+1)*frameBytes
}

func readHeader(r io.Reader, id ID) (h header, err error) {
	fixed := make([]byte, fixedBytes)
	if err := readFull(r, fixed); err != nil {
		return h, err
	}
	described := le.Uint32(fixed[32:])
	if string(fixed[:6]) != magic || le.Uint16(fixed[6:]) != formatVersion || ID(fixed[8:]) != id || described > maxDescription {
		return h, errDamaged
	}
	rest := make([]byte, described+checksumBytes)
	if err := readFull(r, rest); err != nil {
		return h, err
	}
	h.length, h.checksum = le.Uint64(fixed[24:]), le.Uint32(rest[described:])
	if crc32.Update(crc32.Checksum(fixed, castagnoli), castagnoli, rest[:described]) != h.checksum {
		return h, errDamaged
	}
	h.description, err = parseDescription(rest[:described])
	return h, err
}

// writeEntry chains each block's checksum to the one before, so that a block
// is valid only at its own place in its own file.
func writeEntry(w io.Writer, head, value []byte, compress bool) error {
	scratch := blocks.Get().(*[]byte)
	defer blocks.Put(scratch)
	checksum := le.Uint32(head[len(head)-checksumBytes:])
	for len(value) > 0 {
		block := value[:min(len(value), blockBytes)]
		value = value[len(block):]
		if compress {
			if packed := s2.Encode(*scratch, block); len(packed) < len(block)-len(block)/8 {
				block = packed
			}
		}
		checksum = crc32.Update(checksum, castagnoli, block)
		for _, piece := range [][]byte{le.AppendUint32(le.AppendUint32(head, uint32(len(block))), checksum), block} {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		head = nil
	}
	if head == nil {
		return nil
	}
	_, err := w.Write(head)
	return err
}

func readBlocks(r io.Reader, checksum uint32, value []byte) error {
	scratch := blocks.Get().(*[]byte)
	defer blocks.Put(scratch)
	frame := make([]byte, frameBytes)
	for len(value) > 0 {
		block := value[:min(len(value), blockBytes)]
		value = value[len(block):]
		if err := readFull(r, frame); err != nil {
			return err
		}
		stored, length := block, int(le.Uint32(frame))
		if length > len(block) {
			return errDamaged
		}
		if length < len(block) {
			stored = (*scratch)[:length]
		}
		if err := readFull(r, stored); err != nil {
			return err
		}
		if checksum = crc32.Update(checksum, castagnoli, stored); checksum != le.Uint32(frame[4:]) {
			return errDamaged
		}
		if length < len(block) && !unpack(block, stored) {
			return errDamaged
		}
	}
	return nil
}

func unpack(block, packed []byte) bool {
	if length, err := s2.DecodedLen(packed); err != nil || length != len(block) {
		return false
	}
	_, err := s2.Decode(block[:len(block):len(block)], packed)
	return err == nil
}

func readFull(r io.Reader, into []byte) error {
	_, err := io.ReadFull(r, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	return err
}
