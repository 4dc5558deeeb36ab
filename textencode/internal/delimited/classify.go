package delimited

import (
	"encoding/binary"
	"math/bits"
)

// lane is the number of bytes that one set of masks covers.
const lane = 64

// masks have a bit for each byte of a lane that is of their kind.
type masks struct{ delimiter, lineEnd, quote, escape uint64 }

// classifyPlain sets the masks of the first len(into) lanes of text, and
// reports whether all their bytes are ASCII.
func classifyPlain(into []masks, text []byte, delimiter, quote, escape byte) bool {
	var high uint64
	for i := range into {
		var m masks
		for shift := 0; shift < lane; shift += 8 {
			word := binary.LittleEndian.Uint64(text[i*lane+shift:])
			high |= word
			m.delimiter |= gather(equal(word, delimiter)) << shift
			m.lineEnd |= gather(equal(word, '\n')|equal(word, '\r')) << shift
			m.quote |= gather(equal(word, quote)) << shift
			m.escape |= gather(equal(word, escape)) << shift
		}
		into[i] = m
	}
	return high&highBits == 0
}

const (
	ones     = 0x0101010101010101
	highBits = 0x80 * ones
)

// equal sets the high bit of each byte of word that is c.
func equal(word uint64, c byte) uint64 {
	word ^= ones * uint64(c)
	return ^(word&^highBits + 0x7f*ones | word) & highBits
}

// gather packs the high bits of a word's bytes into one byte.
func gather(flags uint64) uint64 { return flags >> 7 * 0x0102040810204080 >> 56 }

// prefixXOR sets each bit that has an odd number of set bits at or below it.
func prefixXOR(x uint64) uint64 {
	x ^= x << 1
	x ^= x << 2
	x ^= x << 4
	x ^= x << 8
	x ^= x << 16
	return x ^ x<<32
}

// flattenSlack is how many entries flatten may write past its last cut.
const flattenSlack = 16

// flattenPlain writes to cuts the offset after each delimiter and line end, and
// to ends how many cuts there are up to each line end. The lanes begin at base.
func flattenPlain(cuts, ends []uint32, lanes []masks, base uint32) (cutCount, endCount int) {
	for i, m := range lanes {
		all := m.delimiter | m.lineEnd
		for rest := m.lineEnd; rest != 0; rest &= rest - 1 {
			ends[endCount] = uint32(cutCount + bits.OnesCount64(all&(rest^(rest-1))))
			endCount++
		}
		for ; all != 0; all &= all - 1 {
			cuts[cutCount] = base + uint32(i*lane+bits.TrailingZeros64(all)+1)
			cutCount++
		}
	}
	return cutCount, endCount
}
