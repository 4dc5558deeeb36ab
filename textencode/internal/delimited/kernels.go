package delimited

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/cached/cached/textencode/internal/spell"
)

// The kernels convert one column's fields for as long as they have the commonest
// spelling, and return how many that was. The field that stops one goes to the
// format's own converter, which gives the same value for any that a kernel takes.
// They read whole words, past a field's end and into the text's slack.

// fields are one column of a block.
type fields struct {
	text unsafe.Pointer
	// cuts points at the column's place among the first record's cuts.
	cuts unsafe.Pointer
	// quote is above 255 if there is none.
	quote uint32
}

// at returns a field. One that a short record lacks has a length of -1.
func (f fields) at(first uint32) (unsafe.Pointer, int) {
	pair := (*[2]uint32)(unsafe.Add(f.cuts, 4*uintptr(first)))
	return unsafe.Add(f.text, pair[0]), int(pair[1]) - int(pair[0]) - 1
}

// unquote drops a pair of quotes. The caller refuses any that remain.
func (f fields) unquote(p unsafe.Pointer, n int) (unsafe.Pointer, int) {
	if uint32(*(*byte)(p)) == f.quote && n >= 2 && byteAt(p, n-1) == *(*byte)(p) {
		return unsafe.Add(p, 1), n - 2
	}
	return p, n
}

func byteAt(p unsafe.Pointer, i int) byte { return *(*byte)(unsafe.Add(p, i)) }

func wordAt(p unsafe.Pointer, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, i))[:])
}

const zeros = '0' * ones

// digitsOf moves the first n bytes of a word, 1 to 8, to its end as digit values.
func digitsOf(word uint64, n int) uint64 { return (word ^ zeros) << (uint(64-8*n) & 63) }

func notDigits(digits uint64) uint64 { return (digits + 0x76*ones | digits) & highBits }

// valueOf returns the number that eight digit values spell.
func valueOf(digits uint64) uint64 {
	pairs := digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return fours * (10000<<32 + 1) >> 32
}

// minus returns 1 if a field starts with a minus sign.
func minus(p unsafe.Pointer) int { return int((uint32(*(*byte)(p)^'-') - 1) >> 31) }

// zeroLed reports whether a word starts with a zero and another digit.
func zeroLed(word uint64) bool { return word&0xf0ff == 0x3030 }

// alternate runs a quad kernel where it can, and its plain twin over the quads that it refuses.
func alternate[T any](quads, plain func([]T, fields, []uint32) int, out []T, f fields, rows []uint32) (done int) {
	for step := 4; done < len(rows); step *= 2 {
		done += quads(out[done:], f, rows[done:])
		end := min(done+step, len(rows))
		if done += plain(out[done:], f, rows[done:end]); done < end {
			break
		}
	}
	return done
}

func integers[T int32 | int64](out []T, f fields, rows []uint32) int {
	out = out[:len(rows)]
	for i, first := range rows {
		p, n := f.unquote(f.at(first))
		sign := minus(p)
		word := wordAt(p, sign)
		var value, bad uint64
		if n -= sign; uint(n-1) < 8 {
			digits := digitsOf(word, n)
			value, bad = valueOf(digits), notDigits(digits)
		} else if uint(n-1) < 16 {
			high, low := digitsOf(word, n-8), wordAt(p, sign+n-8)^zeros
			value, bad = valueOf(high)*1e8+valueOf(low), notDigits(high)|notDigits(low)
		} else {
			return i
		}
		signed := int64(value) ^ -int64(sign) + int64(sign)
		if out[i] = T(signed); bad != 0 || zeroLed(word) && n > 1 || int64(out[i]) != signed {
			return i
		}
	}
	return len(rows)
}

// short reads up to eight bytes of digits with at most one point among them.
func short(word uint64, n int) (digits uint64, fraction int) {
	digits = digitsOf(word, n)
	point := equal(digits, '.'^'0')
	// The digits before the point move up over it. With no point, none moves.
	point &= -point
	through := (point<<1 - 1) & -((point | -point) >> 63)
	return digits&^through | digits<<8&through, (63 - bits.TrailingZeros64(point|1<<63)) >> 3
}

var tens = [9]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// long reads digits with at most one point among them, if a float64 tells their value from any other.
func long(p unsafe.Pointer, n int) (value uint64, fraction int, ok bool) {
	const most = 1e17 // spell.FloatDigits
	point := -1
	for at := 0; at < n; {
		word := wordAt(p, at)
		if run := min(n-at, bits.TrailingZeros64(notDigits(word^zeros))/8); run > 0 {
			high, low := bits.Mul64(value, tens[run])
			if value, at = low+valueOf(digitsOf(word, run)), at+run; high != 0 || low >= most {
				return 0, 0, false
			}
		} else if byte(word) != '.' || point >= 0 {
			return 0, 0, false
		} else {
			point, fraction, at = at, n-1-at, at+1
		}
	}
	return value, fraction, point >= 0 || value <= 1<<53
}

func floats(out []float64, f fields, rows []uint32) int {
	out = out[:len(rows)]
	for i, first := range rows {
		p, n := f.unquote(f.at(first))
		sign := minus(p)
		word := wordAt(p, sign)
		var value float64
		switch n -= sign; {
		case byte(word) == '.' || zeroLed(word) && n > 1:
			return i
		case uint(n-1) < 8:
			digits, fraction := short(word, n)
			if notDigits(digits) != 0 {
				return i
			}
			value = float64(int64(valueOf(digits))) / spell.Powers[fraction&7]
		default:
			digits, fraction, ok := long(unsafe.Add(p, sign), n)
			if !ok || n <= 0 || fraction > spell.MaxFraction {
				return i
			}
			value = spell.Quotient(digits, fraction)
		}
		out[i] = math.Float64frombits(math.Float64bits(value) | uint64(sign)<<63)
	}
	return len(rows)
}

// decimals writes values of one or two words. whole is the digits allowed before the point.
func decimals(out []int64, words int, f fields, rows []uint32, whole, scale int) int {
	for i, first := range rows {
		p, n := f.unquote(f.at(first))
		sign := minus(p)
		word := wordAt(p, sign)
		var value uint64
		var fraction int
		ok := false
		if n -= sign; uint(n-1) < 8 {
			value, fraction = short(word, n)
			value, ok = valueOf(value), notDigits(value) == 0
		} else if n > 0 {
			value, fraction, ok = long(unsafe.Add(p, sign), n)
		}
		before := n - fraction - min(fraction, 1)
		if !ok || byte(word) == '.' || zeroLed(word) && n > 1 || fraction > scale || before > whole || before+scale > 18 {
			return i
		}
		signed := int64(value)*int64(spell.Powers[scale-fraction]) ^ -int64(sign) + int64(sign)
		out[i*words+words-1], out[i*words] = signed>>63, signed
	}
	return len(rows)
}

const dateLayout, dateDashes = 0x2d30302d30303030, 0xff0000ff00000000 // "0000-00-"

// dateAt reads YYYY-MM-DD.
func dateAt(p unsafe.Pointer) (int32, bool) {
	head, tail := wordAt(p, 0)^dateLayout, (wordAt(p, 2)^zeros)>>48
	if notDigits(head)|notDigits(tail)|head&dateDashes != 0 {
		return 0, false
	}
	pairs := head*10 + head>>8
	return spell.Days(int(pairs&0xff*100+pairs>>16&0xff), int(pairs>>40&0xff), int(tail&0xff*10+tail>>8))
}

func dates(out []int32, f fields, rows []uint32) int {
	out = out[:len(rows)]
	for i, first := range rows {
		p, n := f.unquote(f.at(first))
		days, ok := dateAt(p)
		if out[i] = days; !ok || n != len("2006-01-02") {
			return i
		}
	}
	return len(rows)
}

// timestamps reads ISO 8601 to the second or microsecond, with Z if zoned.
func timestamps(out []int64, f fields, rows []uint32, zoned bool) int {
	const layout, colons = 0x30303a30303a3030, 0x0000ff0000ff0000 // "00:00:00"
	const whole = len("2006-01-02 15:04:05")
	out = out[:len(rows)]
	for i, first := range rows {
		p, n := f.unquote(f.at(first))
		if n < whole || zoned != (byteAt(p, n-1) == 'Z') {
			return i
		}
		if zoned {
			n--
		}
		var micros uint64
		if digits := n - whole - 1; uint(digits-1) < 6 && byteAt(p, whole) == '.' && notDigits(digitsOf(wordAt(p, whole+1), digits)) == 0 {
			micros = valueOf(digitsOf(wordAt(p, whole+1), digits)) * tens[6-digits]
		} else if n != whole {
			return i
		}
		days, ok := dateAt(p)
		clock := wordAt(p, 11) ^ layout
		pairs := clock*10 + clock>>8
		hour, minute, second := int64(pairs&0xff), int64(pairs>>24&0xff), int64(pairs>>48&0xff)
		if between := byteAt(p, 10); !ok || between != 'T' && between != ' ' || notDigits(clock)|clock&colons != 0 || hour > 23 || minute > 59 || second > 59 {
			return i
		}
		out[i] = (((int64(days)*24+hour)*60+minute)*60+second)*1e6 + int64(micros)
	}
	return len(rows)
}

// A sieve picks out the strings that are not simply what they look like.
type sieve struct {
	// edge marks the bytes that matter at either end of a field.
	edge [256]bool
	// space is 1 for the byte that is trimmed.
	space [256]uint8
	// nulls are the first eight bytes of the spellings of null.
	nulls [3]uint64
}

// Copies move this much at a time, and so overrun by less.
const stride = 32

// strings needs a block that is ASCII or valid UTF-8, with nothing escaped.
// It also stops when data is full.
func strings(ends []int32, data []byte, f fields, rows []uint32, s *sieve) int {
	ends = ends[:len(rows)]
	out, used, room := unsafe.Pointer(unsafe.SliceData(data)), len(data), cap(data)-2*stride
	for i, first := range rows {
		p, n := f.at(first)
		if n <= 0 || used+n > room {
			return i
		}
		// One space at either end is common enough to drop without a branch.
		lead, trail := int(s.space[*(*byte)(p)]), int(s.space[byteAt(p, n-1)])
		if p, n = unsafe.Add(p, lead), n-lead-trail; n <= 0 {
			return i
		}
		if s.edge[*(*byte)(p)] || s.edge[byteAt(p, n-1)] {
			quoted := n
			if p, n = f.unquote(p, n); n == quoted || n == 0 || s.edge[*(*byte)(p)] || s.edge[byteAt(p, n-1)] || holds(p, n, byte(f.quote)) {
				return i
			}
		}
		if word := wordAt(p, 0) &^ (math.MaxUint64 << (8 * uint(n))); word == s.nulls[0] || word == s.nulls[1] || word == s.nulls[2] {
			return i
		}
		for at := 0; at < n; at += stride {
			to, from := unsafe.Add(out, used+at), unsafe.Add(p, at)
			*(*[16]byte)(to) = *(*[16]byte)(from)
			*(*[16]byte)(unsafe.Add(to, 16)) = *(*[16]byte)(unsafe.Add(from, 16))
		}
		used += n
		ends[i] = int32(used)
	}
	return len(rows)
}

// holds reports whether c is among the n bytes before one that is c.
func holds(p unsafe.Pointer, n int, c byte) bool {
	for at := 0; ; at += 8 {
		if found := equal(wordAt(p, at), c); found != 0 {
			return at+bits.TrailingZeros64(found)/8 < n
		}
	}
}
