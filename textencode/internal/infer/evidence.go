// Package infer guesses the types and spellings of columns from their values.
package infer

import (
	"hash/maphash"
	"regexp"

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
		*s = sighting{true, at, record.Show(value)}
	}
}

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

	counts [kindCount]int
	// misses holds the first value that is not of each kind.
	misses       [kindCount]sighting
	point, comma reading
	// twoWays is a number such as 1.234, and twoWaysComma says that one is like 1,234.
	twoWays      sighting
	twoWaysComma bool

	swappable      sighting
	shows          [3]bool // by spell.Order
	timed          bool
	zoned, unzoned sighting
	digits         int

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
	for i := range kindCount {
		if kinds&(1<<i) != 0 {
			e.counts[i]++
		} else {
			e.misses[i].see(at, value)
		}
	}
	e.Values, e.Bytes, e.NonYears = e.Values+1, e.Bytes+len(value), e.NonYears || !IsYear(value)
	return kinds
}

// IsYear reports whether a value could head a column of one year's figures.
func IsYear(value []byte) bool {
	return len(value) == 4 && string(value) >= "1900" && string(value) <= "2100" && value[1]-'0' <= 9 && value[2]-'0' <= 9 && value[3]-'0' <= 9
}

func (o *Observer) observeNumber(e *Evidence, at int, value []byte) bool {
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
	maxDistinct = 1024
	amount      = `[-+−]?\d[\d.,' \x{a0}\x{202f}]*`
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
	if len(e.distinct) <= maxDistinct {
		if e.distinct == nil {
			e.distinct = map[uint64]struct{}{}
		}
		e.distinct[maphash.Bytes(seed, value)] = struct{}{}
	}
}

// Repetitive reports whether a dictionary suits the column's text.
func (e *Evidence) Repetitive() bool {
	distinct := len(e.distinct) + e.Values - e.texts()
	return e.Values > 0 && len(e.distinct) <= maxDistinct && 2*distinct <= e.Values
}

func (e *Evidence) texts() int {
	texts := e.Values
	for _, count := range e.counts {
		texts -= count
	}
	return max(texts, 0)
}

// Kind returns the kind that every value is of, or 0.
func (e *Evidence) Kind() Kinds {
	for i, count := range e.counts {
		if count > 0 && count == e.Values {
			return 1 << i
		}
	}
	return 0
}
