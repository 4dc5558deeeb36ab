// Package infer guesses the types and spellings of columns from their values.
package infer

import (
	"hash/maphash"
	"regexp"
	"unicode/utf8"

	"github.com/cached/cached/textencode/internal/record"
	"github.com/cached/cached/textencode/internal/spell"
)

// Kinds is a set of the things that a value can be read as. Empty is text.
type Kinds uint8

// The kinds, in order of preference.
const (
	Moment Kinds = 1 << iota
	Bool
	Number
	Clock
	kindCount = iota
	// Any allows every kind.
	Any = 1<<kindCount - 1
)

// A sighting is the earliest value that shows something.
type sighting struct {
	seen  bool
	at    int
	value string
}

func (s *sighting) see(at int, value []byte) {
	if !s.seen || at < s.at {
		s.set(at, value)
	}
}

func (s *sighting) set(at int, value []byte) { *s = sighting{true, at, record.Show(value)} }

// A reading is what the numbers of a column are under one decimal mark.
type reading struct {
	misfit                             sighting
	marked, code                       bool
	fractional, rounded, precise, wide bool
	whole, fraction                    int
}

// Evidence is what has been seen of one column.
type Evidence struct {
	// Values counts those that are not null, and Bytes is their length.
	Values, Bytes int
	// NonYears says that some value is not a year.
	NonYears bool

	// counts is by the set of kinds that a value can be read as.
	counts [Any + 1]int
	// misses holds the first value that is not of each kind. No value after latest can change it, unless of new kinds.
	misses       [kindCount]sighting
	latest       int
	point, comma reading
	// twoWays is a number such as 1.234, and twoWaysComma says that one is like 1,234.
	twoWays      sighting
	twoWaysComma bool

	swappable      sighting
	shows          [3]bool // by spell.Order
	timed          bool
	zoned, unzoned sighting
	digits         int

	// counted says that some numbers were not looked at.
	counted bool

	almost   sighting
	distinct map[uint64]struct{}
}

// An Observer adds values to evidence. It is not safe for concurrent use.
type Observer struct {
	Formats spell.Formats
	// Mark is the decimal mark, or 0 if either is possible.
	Mark   byte
	number spell.Number
	moment spell.Moment
}

// KindsOf returns what one value can be read as.
func (o *Observer) KindsOf(value []byte) Kinds { return o.Observe(&Evidence{}, 0, value, Any) }

// Observe adds a value that is not null, which lies at an offset and may be of the allowed kinds.
func (o *Observer) Observe(e *Evidence, at int, value []byte, allowed Kinds) Kinds {
	var kinds Kinds
	if allowed&Number != 0 && o.observeNumber(e, at, value) {
		kinds = Number
	}
	// Only a format that was given can make a date of a number.
	if allowed&Moment != 0 && (kinds == 0 || o.Formats.Date != nil || o.Formats.Timestamp != nil) && o.moment.Parse(value, o.Formats) {
		kinds |= Moment
		e.addMoment(at, value, &o.moment)
	}
	if kinds == 0 {
		if _, ok := spell.Bool(value, false); ok && allowed&Bool != 0 {
			kinds = Bool
		} else if allowed&Clock != 0 && o.moment.ParseClock(value) {
			kinds, e.digits = Clock, max(e.digits, o.moment.Digits)
		} else {
			e.addText(at, value, allowed)
		}
	}
	if e.counts[kinds]++; e.counts[kinds] == 1 || at < e.latest {
		for i := range kindCount {
			if kinds&(1<<i) == 0 {
				e.misses[i].see(at, value)
			}
		}
		e.latest = max(e.latest, at)
	}
	e.Values, e.Bytes, e.NonYears = e.Values+1, e.Bytes+len(value), e.NonYears || !IsYear(value)
	return kinds
}

// IsYear reports whether a value could head a column of one year's figures.
func IsYear(value []byte) bool {
	return len(value) == 4 && string(value) >= "1900" && string(value) <= "2100" && value[1]-'0' <= 9 && value[2]-'0' <= 9 && value[3]-'0' <= 9
}

func (o *Observer) observeNumber(e *Evidence, at int, value []byte) bool {
	if whole, fraction, ok := ordinary(value); ok && (fraction == 0 || fraction != 3 && o.Mark != ',') {
		if e.point.addOrdinary(whole, fraction); fraction == 0 {
			e.comma.addOrdinary(whole, 0)
		} else {
			e.comma.misfit.see(at, value)
		}
		return true
	} else if len(value) == 0 || value[0] > '9' && value[0] < utf8.RuneSelf && value[0]|0x20 != 'n' && value[0]|0x20 != 'i' {
		return false
	} else if len(value) > 7 && value[4] == '-' && value[7] == '-' {
		return false
	}
	n := &o.number
	asPoint := o.Mark != ',' && n.Parse(value, '.') && e.point.add(n)
	if asPoint && !n.Marked && !n.Grouped {
		return e.comma.add(n)
	}
	// Any other value with a point has three digits after it, if it fits both styles.
	hasComma := asPoint && n.Grouped
	asComma := o.Mark != '.' && (!asPoint || hasComma || n.Fraction == 3) && n.Parse(value, ',') && e.comma.add(n)
	switch {
	case asPoint && asComma:
		e.twoWays.see(at, value)
		e.twoWaysComma = e.twoWaysComma || hasComma
	case asPoint:
		e.comma.misfit.see(at, value)
	case asComma:
		if n.Marked || n.Grouped {
			e.point.misfit.see(at, value)
		}
	case len(value) > 2 && value[0] == '0' && value[1]|0x20 == 'x' && hexadecimal.Match(value):
		e.point.code, e.comma.code = true, true
	default:
		return false
	}
	return true
}

// ordinary counts the digits of a short number with no sign and no leading zero, around at most one point.
func ordinary(value []byte) (whole, fraction int, ok bool) {
	if len(value) == 0 || len(value) > 15 {
		return 0, 0, false
	}
	whole = len(value)
	for i, c := range value {
		if c-'0' <= 9 {
			continue
		}
		if c != '.' || fraction > 0 || i == 0 || i == len(value)-1 {
			return 0, 0, false
		}
		whole, fraction = i, len(value)-1-i
	}
	if value[0] == '0' {
		return 0, fraction, whole == 1
	}
	return whole, fraction, true
}

func (r *reading) addOrdinary(whole, fraction int) {
	r.marked, r.fractional = r.marked || fraction > 0, r.fractional || fraction > 0
	r.whole, r.fraction = max(r.whole, whole), max(r.fraction, fraction)
}

func (r *reading) add(n *spell.Number) bool {
	if n.Scientific {
		if _, finite := n.Float(64); !finite {
			return false
		}
	}
	_, small := n.Int64()
	r.marked, r.code = r.marked || n.Marked, r.code || n.Code
	r.fractional, r.rounded = r.fractional || !n.Integer(), r.rounded || !n.Plain()
	r.precise, r.wide = r.precise || n.Precise(), r.wide || !small
	r.whole, r.fraction = max(r.whole, n.Whole()), max(r.fraction, n.Fraction)
	return true
}

func (e *Evidence) addMoment(at int, value []byte, m *spell.Moment) {
	if m.Swappable {
		e.swappable.see(at, value)
		e.shows[m.Shows()] = true
	}
	if m.Zoned {
		e.zoned.see(at, value)
	} else {
		e.unzoned.see(at, value)
	}
	e.timed, e.digits = e.timed || m.Timed, max(e.digits, m.Digits)
}

const (
	// almostTries bounds the values of a column that the slow pattern is tried on.
	almostTries = 200
	// A column is repetitive if its first values have few distinct ones.
	distinctTries, maxDistinct = 8192, 1024
	amount                     = `[-+−]?\d[\d.,' \x{a0}\x{202f}]*`
)

var (
	hexadecimal = regexp.MustCompile(`^0[xX][0-9a-fA-F]+$`)
	// almostTyped matches numbers with a sign of currency or a unit, in
	// accountants' or other digits, and dates with two-digit years.
	almostTyped = regexp.MustCompile(`^(?:[-+]?(?:\p{Sc}|[A-Z]{3} ) ?` + amount + `|` + amount + `(?:%|‰|\p{Sc}|-|[ \x{a0}][\pL°][\pL/²³]{0,3})` +
		`|\(\p{Sc}?` + amount + `\)|[-+]?\d{1,3}(?:[' ]\d{3})+(?:[.,]\d+)?|[-+－]?[０-９][０-９.,．，]*` +
		`|\d\d?[-/. ](?:\d\d?|\pL{3,9})[-/. ]\d\d(?:[ T]\d.*)?)$`)
	seed = maphash.MakeSeed()
)

func (e *Evidence) addText(at int, value []byte, allowed Kinds) {
	if allowed&Number != 0 && e.Values < almostTries && len(value) <= 32 && !e.almost.seen && almostTyped.Match(value) {
		e.almost.see(at, value)
	}
	if e.Values < distinctTries && len(e.distinct) <= maxDistinct {
		if e.distinct == nil {
			e.distinct = map[uint64]struct{}{}
		}
		e.distinct[maphash.Bytes(seed, value)] = struct{}{}
	}
}

// Repetitive reports whether a dictionary suits the column's text.
func (e *Evidence) Repetitive() bool {
	distinct := len(e.distinct) + e.Values - e.counts[0]
	return e.Values > 0 && len(e.distinct) <= maxDistinct && 2*distinct <= e.Values
}

// count returns how many values can be read as the kind with the given bit.
func (e *Evidence) count(bit int) (values int) {
	for kinds, count := range e.counts {
		values += count * (kinds >> bit & 1)
	}
	return values
}

// Kind returns the kind that every value is of, or 0.
func (e *Evidence) Kind() Kinds {
	for i := range kindCount {
		if e.Values > 0 && e.count(i) == e.Values {
			return 1 << i
		}
	}
	return 0
}
