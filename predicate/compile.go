package predicate

import (
	"math/big"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/arraydata"
)

// A kernel clears the live rows whose values fail its test. The array is not a
// dictionary, and its null rows are not live.
type kernel func(data arrow.ArrayData, live []uint64)

// compile picks the fastest kernel that tests for a set of keys.
func compile(d domain, keys set) kernel {
	least, greatest := d.limits()
	if d.float {
		greatest = Int(nanKey)
	}
	keys = keys.within(least, greatest)
	switch {
	case len(keys.edges) == 0:
		return uniformKernel(keys.inverted)
	case d.kind == bytesKind:
		return stringKernel(stringTest(keys))
	case d.kind == boolKind:
		return boolKernel(!keys.inverted)
	case d.float:
		return floatKernel(d.width, integerTest[uint64](keys, least))
	}
	switch d.width {
	case 1:
		return onValues(integerTest[uint8](keys, least))
	case 2:
		return onValues(integerTest[uint16](keys, least))
	case 4:
		return onValues(integerTest[uint32](keys, least))
	case 8:
		return onValues(integerTest[uint64](keys, least))
	default:
		return wideKernel(d.width/8, keys, least)
	}
}

func uniformKernel(pass bool) kernel {
	return func(_ arrow.ArrayData, live []uint64) {
		if !pass {
			clear(live)
		}
	}
}

func boolKernel(wanted bool) kernel {
	flip := bit(wanted) - 1
	return func(data arrow.ArrayData, live []uint64) {
		values := arraydata.Buffer(data, 1)
		for w := range live {
			live[w] &= arraydata.Word(values, data.Offset()+64*w) ^ flip
		}
	}
}

func onValues[T any](test func(values []T, live []uint64)) kernel {
	return func(data arrow.ArrayData, live []uint64) { test(arraydata.Values[T](data), live) }
}

// circularRange describes a set with one or two edges as the keys from start up
// to end, going round from the greatest key to the least if need be.
func circularRange(keys set, least Value) (start, end Value) {
	start, end = keys.edges[0], least
	if len(keys.edges) == 2 {
		end = keys.edges[1]
	}
	if keys.inverted {
		return end, start
	}
	return start, end
}

// integerTest works on two's complement bits. Subtracting the least key orders
// them as unsigned numbers, so signed types need no kernels of their own.
func integerTest[T unsigned](keys set, least Value) func(values []T, live []uint64) {
	bitsOf := func(key Value) T {
		if key.wide != nil {
			return T(key.wide.Uint64())
		}
		return T(key.word)
	}
	if len(keys.edges) <= 2 {
		start, end := circularRange(keys, least)
		low, span := bitsOf(start), bitsOf(end)-bitsOf(start)-1
		return func(values []T, live []uint64) { keepRange(values, low, span, live) }
	}
	// Seen from the first edge, the keys below it come after all the others.
	first := bitsOf(keys.edges[0])
	edges := make([]T, len(keys.edges), len(keys.edges)+1)
	for i, edge := range keys.edges {
		edges[i] = bitsOf(edge) - first
	}
	if len(edges)%2 == 1 {
		edges = append(edges, bitsOf(least)-first)
	}
	// A table may take as much memory as the set it stands for.
	const tableBitsPerEdge = 512
	span := uint64(edges[len(edges)-1])
	if span > tableBitsPerEdge*uint64(len(edges)) {
		return func(values []T, live []uint64) {
			keepRows(live, func(row int) bool { return (edgesUpTo(edges, values[row]-first)%2 == 1) != keys.inverted })
		}
	}
	table := make([]uint64, arraydata.Words(int(span)))
	for i := 0; i < len(edges); i += 2 {
		for key := uint64(edges[i]); key < uint64(edges[i+1]); key++ {
			table[key/64] |= 1 << (key % 64)
		}
	}
	return func(values []T, live []uint64) { keepTable(values, first, table, keys.inverted, live) }
}

// keepEntries keeps the rows of a dictionary array whose entries pass.
func keepEntries(data arrow.ArrayData, passing, live []uint64) {
	switch arraydata.Width(data.DataType()) {
	case 1:
		keepTable(arraydata.Values[uint8](data), 0, passing, false, live)
	case 2:
		keepTable(arraydata.Values[uint16](data), 0, passing, false, live)
	case 4:
		keepTable(arraydata.Values[uint32](data), 0, passing, false, live)
	default:
		keepTable(arraydata.Values[uint64](data), 0, passing, false, live)
	}
}

// floatKernel turns floats into keys, a block at a time, for an integer test.
func floatKernel(width int, test func(keys, live []uint64)) kernel {
	const blockWords = 8
	return func(data arrow.ArrayData, live []uint64) {
		keys := make([]uint64, 64*blockWords)
		for w := 0; w < len(live); w += blockWords {
			block := live[w:min(w+blockWords, len(live))]
			if noRows(block) {
				continue
			}
			start, end := 64*w, min(64*(w+blockWords), data.Len())
			switch width {
			case 2:
				for i, half := range arraydata.Values[uint16](data)[start:end] {
					keys[i] = uint64(floatKey(arraydata.WidenHalf(half)))
				}
			case 4:
				floatKeys(keys, arraydata.Values[float32](data)[start:end])
			default:
				floatKeys(keys, arraydata.Values[float64](data)[start:end])
			}
			test(keys[:end-start], block)
		}
	}
}

// wideKernel tests decimals of two or four 64-bit limbs.
func wideKernel(limbs int, keys set, least Value) kernel {
	limbsOf := func(n *big.Int) arraydata.Limbs { return make(arraydata.Limbs, limbs).Set(n) }
	if limbs == 2 && len(keys.edges) <= 2 {
		start, end := circularRange(keys, least)
		span := new(big.Int).Sub(end.Decimal(), start.Decimal())
		low, width := limbsOf(start.Decimal()), limbsOf(span.Sub(span, big.NewInt(1)))
		return onValues(func(values []uint128, live []uint64) { keepRange128(values, uint128(low), uint128(width), live) })
	}
	edges := make([]arraydata.Limbs, len(keys.edges))
	for i, edge := range keys.edges {
		edges[i] = limbsOf(edge.Decimal())
	}
	return func(data arrow.ArrayData, live []uint64) {
		read := arraydata.Wide(data)
		keepRows(live, func(row int) bool {
			below, on := slices.BinarySearchFunc(edges, read(row), compareLimbs)
			return (below%2 == 1) != on != keys.inverted
		})
	}
}

func compareLimbs(a, b arraydata.Limbs) int {
	sign := uint64(1) << 63
	for i := len(a) - 1; i >= 0; i, sign = i-1, 0 {
		if a[i] != b[i] {
			return 2*int(bit(a[i]^sign > b[i]^sign)) - 1
		}
	}
	return 0
}

func stringKernel(test func(string) bool) kernel {
	return func(data arrow.ArrayData, live []uint64) {
		read := arraydata.Strings(data)
		keepRows(live, func(row int) bool { return test(borrow(read(row))) })
	}
}

// borrow returns a string that is valid for as long as the bytes are.
func borrow(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

func stringTest(keys set) func(string) bool {
	edges := make([]string, len(keys.edges))
	points := len(edges)%2 == 0
	for i, edge := range keys.edges {
		edges[i] = edge.bytes
		points = points && (i%2 == 0 || edges[i] == edges[i-1]+"\x00")
	}
	switch {
	case !points:
		return func(value string) bool {
			below, on := slices.BinarySearch(edges, value)
			return (below%2 == 1) != on != keys.inverted
		}
	case len(edges) == 2:
		return func(value string) bool { return (value == edges[0]) != keys.inverted }
	}
	members := make(map[string]bool, len(edges)/2)
	for i := 0; i < len(edges); i += 2 {
		members[edges[i]] = true
	}
	return func(value string) bool { return members[value] != keys.inverted }
}
