// Package spell reads numbers, dates, times and booleans as people and programs write them.
package spell

import (
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

const (
	// FloatDigits is the most significant digits that a float64 tells apart.
	FloatDigits = 17
	// phoneDigits after a plus sign make a telephone number.
	phoneDigits = 7
	maxExponent = 1 << 20
)

// A Number is a parsed number. Reusing one avoids allocation.
type Number struct {
	// Digits are those before and after the mark, less leading zeros.
	Digits []byte
	// Fraction counts the digits written after the mark.
	Fraction, Exponent int
	Negative           bool
	// Marked and Grouped say that there is a decimal mark, or a grouping point or comma.
	Marked, Grouped bool
	Scientific      bool
	// Special is NaN or an infinity, or else 0.
	Special float64
	// Code says that the spelling carries meaning: a leading zero, or a telephone number.
	Code bool

	// small is the value of Digits, if there are at most 19.
	small   uint64
	scratch []byte
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// Parse reads text with the given decimal mark, '.' or ','. The other one may group digits.
func (n *Number) Parse(text []byte, mark byte) bool {
	n.Digits, n.small, n.Fraction, n.Exponent, n.Special = n.Digits[:0], 0, 0, 0, 0
	n.Negative, n.Marked, n.Grouped, n.Scientific, n.Code = false, false, false, false, false
	plus := false
	switch {
	case len(text) == 0:
		return false
	case text[0] == '-' || text[0] == '+':
		n.Negative, plus, text = text[0] == '-', text[0] == '+', text[1:]
	case hasPrefix(text, "\u2212"):
		n.Negative, text = true, text[3:]
	}
	whole := n.take(text)
	at := whole
	if whole == 0 && (len(text) == 0 || text[0] != mark) {
		return n.parseSpecial(text)
	}
	n.Code = whole > 1 && text[0] == '0'
	if whole > 0 && whole <= 3 && text[0] != '0' {
		for width := groupWidth(text[at:], mark); width > 0; width = groupWidth(text[at:], mark) {
			if n.take(text[at+width:]) != 3 {
				return false
			}
			n.Grouped, at = n.Grouped || width == 1, at+width+3
		}
	}
	if at < len(text) && text[at] == mark {
		n.Marked, n.Fraction = true, n.take(text[at+1:])
		if at += 1 + n.Fraction; whole+n.Fraction == 0 {
			return false
		}
	}
	if at == len(text) {
		n.Code = n.Code || plus && at == whole && whole >= phoneDigits
		return true
	}
	return text[at]|0x20 == 'e' && n.parseExponent(text[at+1:])
}

// take adds the digits that text starts with, and returns their count.
func (n *Number) take(text []byte) int {
	digits, small, count := n.Digits, n.small, 0
	for ; count < len(text) && isDigit(text[count]); count++ {
		if c := text[count]; c != '0' || len(digits) > 0 {
			digits, small = append(digits, c), small*10+uint64(c-'0')
		}
	}
	n.Digits, n.small = digits, small
	return count
}

func groupWidth(text []byte, mark byte) int {
	switch {
	case len(text) == 0:
		return 0
	case text[0] == '.'+','-mark:
		return 1
	case hasPrefix(text, "\u00a0"):
		return 2
	case hasPrefix(text, "\u202f"):
		return 3
	}
	return 0
}

func (n *Number) parseExponent(text []byte) bool {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		sign, text = ','-int(text[0]), text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
		n.Exponent = min(n.Exponent*10+int(c-'0'), maxExponent)
	}
	n.Exponent, n.Scientific = sign*n.Exponent, true
	return len(text) > 0
}

func (n *Number) parseSpecial(text []byte) bool {
	switch {
	case Is(text, "nan"):
		n.Special = math.NaN()
	case Is(text, "inf"), Is(text, "infinity"):
		if n.Special = math.Inf(1); n.Negative {
			n.Special = math.Inf(-1)
		}
	}
	return n.Special != 0
}

// Plain reports whether the number is written as digits, with or without a mark.
func (n *Number) Plain() bool { return !n.Scientific && n.Special == 0 }

// Integer reports whether the number is written as one.
func (n *Number) Integer() bool { return n.Plain() && !n.Marked }

// Whole counts the digits before the mark.
func (n *Number) Whole() int { return max(len(n.Digits)-n.Fraction, 0) }

// Precise reports whether a float64 would lose some of what is written in plain notation.
func (n *Number) Precise() bool {
	return n.Plain() && (len(n.Digits) > FloatDigits || !n.Marked && n.small > 1<<53)
}

// Int64 returns a number that is written as an integer, and whether it fits.
func (n *Number) Int64() (int64, bool) {
	if n.Negative {
		return -int64(n.small), len(n.Digits) <= 19 && n.small <= 1<<63
	}
	return int64(n.small), len(n.Digits) <= 19 && n.small < 1<<63
}

// Powers holds the powers of ten that a float64 holds exactly.
var Powers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22}

// MaxFraction is the most digits after the mark that Quotient takes.
const MaxFraction = 27

var powersOfFive = func() (powers [MaxFraction + 1]uint64) {
	powers[0] = 1
	for i := range MaxFraction {
		powers[i+1] = 5 * powers[i]
	}
	return powers
}()

// Quotient returns the float nearest to digits over ten to the fraction.
func Quotient(digits uint64, fraction int) float64 {
	if digits <= 1<<53 && fraction < len(Powers) {
		return float64(int64(digits)) / Powers[fraction] // both are exact
	}
	// Divide by the fives in integers, to over 60 bits with the last standing for
	// any remainder. Converting that rounds once, and the twos are only an exponent.
	fives := powersOfFive[fraction]
	up, down := bits.LeadingZeros64(digits), bits.LeadingZeros64(fives)
	quotient, rest := bits.Div64(digits<<up>>2, digits<<up<<62, fives<<down)
	return float64(int64(quotient|min(rest, 1))) * math.Float64frombits(uint64(1023-62-up+down-fraction)<<52)
}

// Float returns the nearest float of 32 or 64 bits, and false if it overflows.
func (n *Number) Float(size int) (value float64, ok bool) {
	power, ok := n.Exponent-n.Fraction, true
	switch {
	case n.Special != 0:
		return n.Special, true
	case len(n.Digits) == 0:
	case size == 64 && len(n.Digits) <= 19 && power <= 0 && -power <= MaxFraction:
		value = Quotient(n.small, -power)
	default:
		// The point goes first, since strconv misplaces it after more than 800 digits.
		n.scratch = append(append(n.scratch[:0], '.'), n.Digits...)
		n.scratch = strconv.AppendInt(append(n.scratch, 'e'), int64(power+len(n.Digits)), 10)
		var err error
		value, err = strconv.ParseFloat(unsafe.String(unsafe.SliceData(n.scratch), len(n.scratch)), size)
		ok = err == nil
	}
	if n.Negative {
		value = -value
	}
	return value, ok
}

// Rounding says what becomes of the digits that a scale has no place for.
type Rounding uint8

// The roundings.
const (
	Exactly Rounding = iota
	Down
	HalfAway
)

// Scaled sets limbs to the magnitude times ten to the scale, least significant
// word first. It fails if that has more digits than precision, or overflows.
func (n *Number) Scaled(limbs []uint64, precision, scale int, rounding Rounding) bool {
	clear(limbs)
	if len(n.Digits) == 0 {
		return n.Special == 0
	}
	length := len(n.Digits) + n.Exponent - n.Fraction + scale
	if length > precision {
		return false
	}
	kept := n.Digits[:max(0, min(length, len(n.Digits)))]
	dropped := n.Digits[len(kept):]
	if rounding == Exactly && !only(dropped, '0') {
		return false
	}
	fits := true
	for at := 0; at < length; {
		factor, part := uint64(1), uint64(0)
		for end := min(length, at+19); at < end; at++ {
			if factor, part = factor*10, part*10; at < len(kept) {
				part += uint64(kept[at] - '0')
			}
		}
		fits = multiplyAdd(limbs, factor, part) && fits
	}
	if rounding == HalfAway && length >= 0 && len(dropped) > 0 && dropped[0] >= '5' {
		return (length < precision || !only(kept, '9')) && multiplyAdd(limbs, 1, 1) && fits
	}
	return fits
}

func multiplyAdd(limbs []uint64, factor, carry uint64) bool {
	for i, limb := range limbs {
		high, low := bits.Mul64(limb, factor)
		limbs[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
	return carry == 0
}

func only(text []byte, c byte) bool {
	for _, other := range text {
		if other != c {
			return false
		}
	}
	return true
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// Is reports whether text is word, in any case. word is in lower-case ASCII.
func Is(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if c-'A' < 26 {
			c |= 0x20
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

// Bool reads true or false. If loose, it also reads their other spellings.
func Bool(text []byte, loose bool) (value, ok bool) {
	switch {
	case Is(text, "true"), loose && (Is(text, "t") || Is(text, "y") || Is(text, "yes") || Is(text, "1")):
		return true, true
	case Is(text, "false"), loose && (Is(text, "f") || Is(text, "n") || Is(text, "no") || Is(text, "0")):
		return false, true
	}
	return false, false
}
