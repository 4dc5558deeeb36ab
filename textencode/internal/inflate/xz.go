package inflate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/cached/cached/internal/fault"
)

var errWindow = errors.New("the dictionary is over the limit of 128 MiB")

// NewXZ reads xz streams.
func NewXZ(stored *bufio.Reader) (io.Reader, error) {
	guard := &xzGuard{stored: stored}
	guard.next = guard.stream
	return xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(guard)
}

// An xzGuard follows the framing as the bytes pass. The library checks them,
// but it allocates whatever dictionary a block asks for, and takes a file that
// is cut between two blocks for a whole one.
type xzGuard struct {
	stored *bufio.Reader
	// pass is how many bytes remain of the current part. next measures the part that follows.
	pass int
	next func() (int, error)
	// length is that of the block or index so far, which is padded to a multiple of four.
	length, checkBytes int
	// numbers counts those left in the index.
	numbers uint64
}

func (g *xzGuard) Read(p []byte) (n int, err error) {
	for g.pass == 0 {
		if g.pass, err = g.next(); err != nil {
			return 0, err
		}
		g.length += g.pass
	}
	n, err = g.stored.Read(p[:min(len(p), g.pass)])
	g.pass -= n
	return n, fault.CutOff(err)
}

func (g *xzGuard) peek(n int) ([]byte, error) {
	head, err := g.stored.Peek(n)
	return head, fault.CutOff(err)
}

func (g *xzGuard) stream() (int, error) {
	const headerBytes = 12
	if first, err := g.stored.Peek(1); err != nil {
		return 0, err
	} else if first[0] == 0 {
		return 4, nil // padding
	}
	header, err := g.peek(headerBytes)
	if err != nil {
		return 0, err
	}
	if g.next, g.checkBytes = g.block, 0; header[7]&15 > 0 {
		g.checkBytes = 4 << ((header[7]&15 - 1) / 3)
	}
	return headerBytes, nil
}

func (g *xzGuard) block() (int, error) {
	header, err := g.peek(1 + binary.MaxVarintLen64)
	if g.length = 0; err != nil {
		return 0, err
	}
	if header[0] == 0 {
		records, width := binary.Uvarint(header[1:])
		g.next, g.numbers = g.index, 2*records
		return 1 + max(width, 0), nil
	}
	if header, err = g.peek(4*int(header[0]) + 4); err != nil {
		return 0, err
	}
	// The last filter is LZMA2: 0x21, 1 and the dictionary. Padding and a checksum follow.
	filters := bytes.TrimRight(header[:len(header)-4], "\x00")
	if last := len(filters) - 1; last >= 2 && filters[last-2] == 0x21 {
		if size, err := lzma.DecodeDictCap(filters[last]); err == nil && size > MaxWindow {
			return 0, errWindow
		}
	}
	g.next = g.chunk
	return len(header), nil
}

func (g *xzGuard) chunk() (int, error) {
	header, err := g.peek(5)
	switch {
	case err != nil:
		return 0, err
	case header[0] == 0:
		g.next = g.block
		return 1 + -(g.length+1)&3 + g.checkBytes, nil
	case header[0] < 0x80:
		return 3 + int(binary.BigEndian.Uint16(header[1:])) + 1, nil
	}
	properties := int(header[0] >> 6 & 1)
	return 5 + properties + int(binary.BigEndian.Uint16(header[3:])) + 1, nil
}

func (g *xzGuard) index() (int, error) {
	const checksumAndFooter = 4 + 12
	if g.numbers == 0 {
		g.next = g.stream
		return -g.length&3 + checksumAndFooter, nil
	}
	digit, err := g.peek(1)
	if err != nil {
		return 0, err
	}
	g.numbers -= uint64(^digit[0] >> 7)
	return 1, nil
}
