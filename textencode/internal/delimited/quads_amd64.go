//go:build !purego

package delimited

import (
	"math"
	"unsafe"
)

// The quad kernels convert four fields at a time, if all four are short and
// have no quotes. They return how many fields they took.

type quad [4]uint64

func broadcast(word uint64) quad { return quad{word, word, word, word} }

// quadConstants are read by the assembly.
type quadConstants struct {
	one, three, eight, ten, twelve, sixtyFour, lowByte, lowWord, lowHalf, ones, nines, zeros quad
	minus, point, points, zeroLedMask, zeroLed                                               quad
	pairs, fours, tenThousand, powers, twoTo52                                               quad
	dateLayout, dashes, monthPlace, dayPlace, century, cycle, yearDays, hundredth, epoch     quad
	monthLengths, marchLow, marchHigh                                                        quad
}

var constants = quadConstants{
	one: broadcast(1), three: broadcast(3), eight: broadcast(8), ten: broadcast(10), twelve: broadcast(12), sixtyFour: broadcast(64),
	lowByte: broadcast(0xff), lowWord: broadcast(0xffff), lowHalf: broadcast(math.MaxUint32),
	ones: broadcast(ones), nines: broadcast(9 * ones), zeros: broadcast(zeros),
	minus: broadcast('-'), point: broadcast('.'), points: broadcast(('.' ^ '0') * ones), zeroLedMask: broadcast(0xf0ff), zeroLed: broadcast(0x3030),
	pairs: broadcast(0x010a_010a_010a_010a), fours: broadcast(0x00010064_00010064), tenThousand: broadcast(1e4),
	powers: quad{1 | 10<<32, 100 | 1000<<32, 10_000 | 100_000<<32, 1_000_000 | 10_000_000<<32}, twoTo52: broadcast(math.Float64bits(1 << 52)),
	dateLayout: broadcast(dateLayout), dashes: broadcast(dateDashes), monthPlace: broadcast(0xffff << 32), dayPlace: broadcast(0xffff << 48),
	century: broadcast(0x00010064), cycle: broadcast(400), yearDays: broadcast(365), hundredth: broadcast(1<<19/100 + 1), epoch: broadcast(719468 + 146097 + 1),
	// 29 February is left to the plain kernel.
	monthLengths: byMonth(0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31),
	marchLow:     byMonth(0, 306-256, 337-256, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275-256),
	marchHigh:    byMonth(0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1),
}

// byMonth makes a table for a byte shuffle, which looks in each half of a register apart.
func byMonth(values ...uint64) (table quad) {
	for month, value := range values {
		table[month/8] |= value << (month % 8 * 8)
	}
	table[2], table[3] = table[0], table[1]
	return table
}

func integerQuads(out []int64, f fields, rows []uint32) int {
	if !vector || len(rows) < 4 {
		return 0
	}
	return integersAVX2(&out[:len(rows)][0], f.text, f.cuts, &rows[0], len(rows)&^3, &constants)
}

func floatQuads(out []float64, f fields, rows []uint32) int {
	if !vector || len(rows) < 4 {
		return 0
	}
	return floatsAVX2(&out[:len(rows)][0], f.text, f.cuts, &rows[0], len(rows)&^3, &constants)
}

func dateQuads(out []int32, f fields, rows []uint32) int {
	if !vector || len(rows) < 4 {
		return 0
	}
	return datesAVX2(&out[:len(rows)][0], f.text, f.cuts, &rows[0], len(rows)&^3, &constants)
}

//go:noescape
func integersAVX2(out *int64, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int

//go:noescape
func floatsAVX2(out *float64, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int

//go:noescape
func datesAVX2(out *int32, text, cuts unsafe.Pointer, rows *uint32, count int, c *quadConstants) int
