package pageenc

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/cached/cached/internal/bitpack"
	"github.com/cached/cached/internal/fault"
)

// deltaStep is how many deltas are unpacked at a time.
const deltaStep = 256

var errDeltaEnds = fault.New(fault.BadData, "delta-encoded data ends before its last value")

// varints reads variable-length integers and remembers running out.
type varints struct {
	data   []byte
	failed bool
}

func (v *varints) unsigned() uint64 {
	value, size := binary.Uvarint(v.data)
	if size <= 0 {
		v.failed = true
		return 0
	}
	v.data = v.data[size:]
	return value
}

func (v *varints) signed() int64 {
	zigzag := v.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Delta fills dst, which must not be empty, from DELTA_BINARY_PACKED data of
// exactly that many values, and returns the bytes that follow them.
func Delta[T int32 | int64](dst []T, data []byte) (rest []byte, err error) {
	in := varints{data: data}
	blockValues, miniblocks, total, first := in.unsigned(), in.unsigned(), in.unsigned(), in.signed()
	switch {
	case in.failed:
		return nil, errDeltaEnds
	case blockValues == 0 || blockValues > math.MaxInt32 || miniblocks == 0 || miniblocks > blockValues ||
		blockValues%(miniblocks*bitpack.Group) != 0:
		return nil, fault.New(fault.BadData, "a delta block of %d values cannot have %d miniblocks", blockValues, miniblocks)
	case total != uint64(len(dst)):
		return nil, fault.New(fault.BadData, "delta-encoded data has %d values, but its page has %d", total, len(dst))
	}
	miniblockValues := int(blockValues / miniblocks)
	sum := deltaSum[T]{last: T(first)}
	dst[0], dst = sum.last, dst[1:]
	for len(dst) > 0 {
		sum.least = T(in.signed())
		if in.failed || miniblocks > uint64(len(in.data)) {
			return nil, errDeltaEnds
		}
		widths := in.data[:miniblocks]
		in.data = in.data[miniblocks:]
		// Miniblocks after the last value have arbitrary widths and no bytes.
		for ; len(widths) > 0 && len(dst) > 0; widths = widths[1:] {
			width, n := int(widths[0]), min(miniblockValues, len(dst))
			if width > 64 {
				return nil, fault.New(fault.BadData, "deltas claim %d bits each", width)
			}
			if n*width > len(in.data)*8 {
				return nil, errDeltaEnds
			}
			sum.miniblock(dst[:n], in.data, uint(width))
			dst, in.data = dst[n:], in.data[min(miniblockValues/8*width, len(in.data)):]
		}
	}
	return in.data, nil
}

// deltaSum turns packed deltas into values. Sums wrap, as the format says.
type deltaSum[T int32 | int64] struct {
	last, least T
	unpacked    [deltaStep]uint64
}

func (s *deltaSum[T]) miniblock(dst []T, src []byte, width uint) {
	for done := 0; done < len(dst); done += deltaStep {
		part, packed := dst[done:min(done+deltaStep, len(dst))], src[done/8*int(width):]
		if width <= 32 {
			deltas := (*[deltaStep]uint32)(unsafe.Pointer(&s.unpacked))[:len(part)]
			bitpack.Unpack32(deltas, packed, width)
			s.last = accumulate(part, deltas, s.last, s.least)
		} else {
			deltas := s.unpacked[:len(part)]
			bitpack.Unpack64(deltas, packed, width)
			s.last = accumulate(part, deltas, s.last, s.least)
		}
	}
}

func accumulate[T int32 | int64, D uint32 | uint64](dst []T, deltas []D, last, least T) T {
	dst = dst[:len(deltas)]
	for i, delta := range deltas {
		last += least + T(delta)
		dst[i] = last
	}
	return last
}
