package predicate

import "math/bits"

// The inner loops. Bit i of live[w] stands for values[64*w+i], and no bit is set
// past the last value. A word with many live rows is tested whole and without
// branches, one with few a row at a time, and an empty one not at all.

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// uint128 has its low half first.
type uint128 [2]uint64

// sparseRows is the most live rows in a word that are tested one by one.
const sparseRows = 24

func dense(word uint64, valuesLeft int) bool {
	return bits.OnesCount64(word) > sparseRows && valuesLeft >= 64
}

// keepRange keeps the values for which value-low, wrapping round, is at most span.
func keepRange[T unsigned](values []T, low, span T, live []uint64) {
	for w, word := range live {
		block := values[64*w:]
		if dense(word, len(block)) {
			live[w] = word &^ outsideRange((*[64]T)(block), low, span)
			continue
		}
		for rest := word; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			word ^= bit(block[i]-low > span) << (i & 63)
		}
		live[w] = word
	}
}

func outsideRange[T unsigned](block *[64]T, low, span T) (outside uint64) {
	limit := uint64(span)
	for i := 56; i >= 0; i -= 8 {
		v := (*[8]T)(block[i:])
		outside = shiftInAbove(outside, uint64(v[7]-low), limit)
		outside = shiftInAbove(outside, uint64(v[6]-low), limit)
		outside = shiftInAbove(outside, uint64(v[5]-low), limit)
		outside = shiftInAbove(outside, uint64(v[4]-low), limit)
		outside = shiftInAbove(outside, uint64(v[3]-low), limit)
		outside = shiftInAbove(outside, uint64(v[2]-low), limit)
		outside = shiftInAbove(outside, uint64(v[1]-low), limit)
		outside = shiftInAbove(outside, uint64(v[0]-low), limit)
	}
	return outside
}

// shiftInAbove returns word<<1, plus 1 if value > limit: a subtraction and an
// addition with carry.
func shiftInAbove(word, value, limit uint64) uint64 {
	_, borrow := bits.Sub64(limit, value, 0)
	word, _ = bits.Add64(word, word, borrow)
	return word
}

// keepRange128 is keepRange for decimal128.
func keepRange128(values []uint128, low, span uint128, live []uint64) {
	for w, word := range live {
		block := values[64*w:]
		if dense(word, len(block)) {
			live[w] = word &^ outsideRange128((*[64]uint128)(block), low, span)
			continue
		}
		for rest := word; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			word ^= outside128(&block[i], low[0], low[1], span[0], span[1]) << (i & 63)
		}
		live[w] = word
	}
}

func outsideRange128(block *[64]uint128, low, span uint128) (outside uint64) {
	low0, low1, span0, span1 := low[0], low[1], span[0], span[1]
	for i := 63; i >= 0; i-- {
		outside, _ = bits.Add64(outside, outside, outside128(&block[i], low0, low1, span0, span1))
	}
	return outside
}

// outside128 takes halves because the compiler keeps no array in registers.
func outside128(value *uint128, low0, low1, span0, span1 uint64) uint64 {
	offset0, borrow := bits.Sub64(value[0], low0, 0)
	offset1, _ := bits.Sub64(value[1], low1, borrow)
	_, borrow = bits.Sub64(span0, offset0, 0)
	_, borrow = bits.Sub64(span1, offset1, borrow)
	return borrow
}

// keepTable keeps the values for which bit value-low of table is set or, if
// inverted, is not. Bits past the end of the table count as clear.
func keepTable[T unsigned](values []T, low T, table []uint64, inverted bool, live []uint64) {
	flip := -bit(inverted)
	for w, word := range live {
		block := values[64*w:]
		var found uint64
		if dense(word, len(block)) {
			for _, value := range block[:64] {
				found = found>>1 | tableBit(table, uint64(value-low))<<63
			}
		} else {
			for rest := word; rest != 0; rest &= rest - 1 {
				i := bits.TrailingZeros64(rest)
				found |= tableBit(table, uint64(block[i]-low)) << (i & 63)
			}
		}
		live[w] = word & (found ^ flip)
	}
}

func tableBit(table []uint64, index uint64) uint64 {
	last := uint64(len(table) - 1)
	inside := bit(index/64 <= last)
	return table[index/64&-inside] >> (index % 64) & inside
}

// edgesUpTo counts the edges at or below value, without unpredictable branches.
func edgesUpTo[T unsigned](edges []T, value T) int {
	base := 0
	for size := len(edges); size > 1; size -= size / 2 {
		base += size / 2 & -int(bit(edges[base+size/2] <= value))
	}
	return base + int(bit(edges[base] <= value))
}

func floatKeys[F float32 | float64](keys []uint64, values []F) {
	keys = keys[:len(values)]
	for i, value := range values {
		keys[i] = uint64(floatKey(float64(value)))
	}
}

// keepRows keeps the live rows that pass a test.
func keepRows(live []uint64, passes func(row int) bool) {
	for w, word := range live {
		for rest := word; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			word ^= bit(!passes(64*w+i)) << (i & 63)
		}
		live[w] = word
	}
}

// keepOrdered keeps the rows for which `left op right` holds.
func keepOrdered[T int32 | int64](left, right []T, op comparison, live []uint64) {
	keepRows(live, func(row int) bool {
		return op.holds(int(bit(left[row] > right[row])) - int(bit(left[row] < right[row])))
	})
}
