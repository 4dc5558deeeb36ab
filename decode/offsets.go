package decode

import (
	"unsafe"

	"github.com/cached/cached/internal/mem"
)

// offsetsSink builds strings and binaries as offsets and data.
//
// The size of dictionary-encoded data is known only once all indices are read.
// So they wait in the place of their offsets, and the data is allocated once.
type offsetsSink struct {
	out, dictionary byteArrays
	indices         indexReader
	large           bool
	// shortest and longest are lengths of dictionary entries.
	shortest, longest int
	// waiting counts the last values of out that are still indices.
	waiting, waitingBytes int
}

func newOffsetsSink(c *chunk, large bool, alloc mem.Allocator) (*offsetsSink, error) {
	s := &offsetsSink{out: newByteArrays(c.leaf, alloc), dictionary: newByteArrays(c.leaf, alloc), large: large}
	s.out.data.expected = c.literalBytes
	return s, s.out.offsets.reserve((c.values + 1) * offsetBytes)
}

func (s *offsetsSink) setDictionary(body []byte, count int) error {
	if err := s.dictionary.add(plain, body, count); err != nil {
		return err
	}
	s.shortest = len(body)
	for i := range count {
		length := len(s.dictionary.at(i))
		s.shortest, s.longest = min(s.shortest, length), max(s.longest, length)
	}
	return nil
}

func (s *offsetsSink) add(enc encoding, body []byte, count int) error {
	if !enc.usesDictionary() {
		if err := s.expand(); err != nil {
			return err
		}
		return s.out.add(enc, body, count)
	}
	dst, err := s.out.grow(count)
	if err != nil {
		return err
	}
	s.waiting += count
	return s.indices.each(body, count, s.dictionary.count(), func(indices []uint32) bool {
		size, ok := holdIndices(dst, indices, s.dictionary.bounds())
		dst = dst[len(indices):]
		s.waitingBytes += size
		return ok
	})
}

// holdIndices copies indices to dst and adds up the lengths of their entries.
func holdIndices(dst []int32, indices []uint32, bounds []int32) (size int, ok bool) {
	starts := bounds[:len(bounds)-1]
	ends := bounds[1:][:len(starts)]
	dst = dst[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(starts) {
			return 0, false
		}
		size += int(ends[index] - starts[index])
		dst[i] = int32(index)
	}
	return size, true
}

// expand replaces the waiting indices with their entries.
func (s *offsetsSink) expand() error {
	if s.waiting == 0 {
		return nil
	}
	start := len(s.out.data.bytes)
	s.out.data.expected += s.waitingBytes
	if _, err := s.out.data.extend(s.waitingBytes); err != nil {
		return err
	}
	bounds := s.out.bounds()
	held, data := bounds[len(bounds)-s.waiting:], s.out.data.bytes
	switch {
	case s.shortest == 1 && s.longest == 1:
		expandBytes(held, data, start, s.dictionary.data.bytes)
	case s.longest <= 32:
		expandShort(held, data, start, s.dictionary.bounds(), s.dictionary.data.bytes)
	default:
		expandLong(held, data, start, s.dictionary.bounds(), s.dictionary.data.bytes)
	}
	s.waiting, s.waitingBytes = 0, 0
	return nil
}

// The expand functions turn checked indices into ends, and copy their entries
// to data[end:], which has exactly the room.

func expandBytes(held []int32, data []byte, end int, entries []byte) {
	dst := data[end:][:len(held)]
	for i, index := range held {
		dst[i] = entries[index]
		held[i] = int32(end + i + 1)
	}
}

func expandShort(held []int32, data []byte, end int, bounds []int32, entries []byte) {
	from, to := unsafe.Pointer(unsafe.SliceData(entries)), unsafe.Pointer(unsafe.SliceData(data))
	spans := unsafe.Pointer(unsafe.SliceData(bounds))
	for i, index := range held {
		span := (*[2]int32)(unsafe.Add(spans, int(index)*offsetBytes))
		start, stop := span[0], span[1]
		move32(unsafe.Add(to, end), unsafe.Add(from, start))
		end += int(stop - start)
		held[i] = int32(end)
	}
}

func expandLong(held []int32, data []byte, end int, bounds []int32, entries []byte) {
	for i, index := range held {
		end += copy(data[end:], entries[bounds[index]:bounds[index+1]])
		held[i] = int32(end)
	}
}

func (s *offsetsSink) finish(valid validity) ([][]byte, error) {
	if err := s.expand(); err != nil {
		return nil, err
	}
	s.dictionary.free()
	s.out.freeScratch()
	if _, err := s.out.grow(valid.nulls); err != nil {
		return nil, err
	}
	spreadOffsets(s.out.bounds(), valid)
	s.out.data.expected = 0
	buffers, err := s.out.buffers()
	if err == nil && s.large {
		buffers[0], err = widenOffsets(buffers[0], s.out.offsets.alloc)
	}
	return buffers, err
}

// widenOffsets returns 64-bit offsets and frees the 32-bit ones.
func widenOffsets(offsets []byte, alloc mem.Allocator) ([]byte, error) {
	wide, err := alloc.Alloc(2 * len(offsets))
	if err != nil {
		return nil, err
	}
	defer alloc.Free(offsets)
	return wide, cast[int32, int64](wide, offsets)
}
