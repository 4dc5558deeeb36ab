package hive

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/textencode/internal/column"
	"github.com/cached/cached/textencode/internal/record"
	"github.com/cached/cached/textencode/internal/spell"
)

// A cell converts the fields of one column.
type cell struct {
	*rules
	job     *record.Job
	target  *record.Target
	row, at int

	number           spell.Number
	moment           spell.Moment
	scratch, decoded []byte
}

func (c *cell) read(row, at int, field []byte) {
	c.row, c.at = row, at
	c.value(c.target.Values, field, 1)
}

// cut divides text at the first separator of a level that is not escaped.
func (c *cell) cut(text []byte, level int) (head, rest []byte, found bool) {
	for i := 0; i < len(text); i++ {
		if text[i] == c.separators[level] {
			return text[:i], text[i+1:], true
		}
		if c.Escape != 0 && text[i] == c.Escape {
			i++
		}
	}
	return text, nil, false
}

func (c *cell) value(into *column.Builder, text []byte, level int) {
	if string(text) == c.null {
		into.AppendNull()
		return
	}
	var part []byte
	switch into.Type.ID() {
	case arrow.LIST:
		for more := len(text) > 0; more; {
			part, text, more = c.cut(text, level)
			c.value(into.Members[0], part, level+1)
		}
	case arrow.STRUCT:
		more := true
		for _, member := range into.Members {
			if !more {
				member.AppendNull()
				continue
			}
			part, text, more = c.cut(text, level)
			c.value(member, part, level+1)
		}
	case arrow.MAP:
		c.entries(into.Members[0], text, level)
	default:
		if !c.leaf(into, text) {
			into.AppendNull()
		}
		return
	}
	into.Close()
}

func (c *cell) entries(into *column.Builder, text []byte, level int) {
	keys, values := into.Members[0], into.Members[1]
	taken := keySet{keys: keys, first: keys.Len()}
	for more := len(text) > 0; more; {
		var entry []byte
		entry, text, more = c.cut(text, level)
		key, value, paired := c.cut(entry, level+1)
		if string(key) == c.null || !c.leaf(keys, key) {
			continue
		}
		if taken.repeatsLast() {
			keys.Pop()
			continue
		}
		if paired {
			c.value(values, value, level+2)
		} else {
			values.AppendNull()
		}
		into.Close()
	}
}

// A keySet is the keys of one map: the rows of a builder from first on.
type keySet struct {
	keys  *column.Builder
	first int
	// beyond holds those after the few that are quicker to compare one by one.
	beyond map[string]bool
}

func (s *keySet) repeatsLast() bool {
	const few = 16
	last := s.keys.Len() - 1
	key := s.keys.Value(last)
	for row := s.first; row < min(last, s.first+few); row++ {
		if bytes.Equal(s.keys.Value(row), key) {
			return true
		}
	}
	if last < s.first+few {
		return false
	}
	if s.beyond == nil {
		s.beyond = map[string]bool{}
	}
	repeated := s.beyond[string(key)]
	s.beyond[string(key)] = true
	return repeated
}

// leaf appends a flat value, or nothing if it is empty or bad.
func (c *cell) leaf(into *column.Builder, text []byte) bool {
	if len(text) == 0 && !record.Textual(into.Type) {
		return false
	}
	text = c.unescape(text)
	problem := c.convert(into, text)
	if problem != record.Fits {
		c.job.Reject(c.target, c.row, c.at, problem, text, into.Type)
	}
	return problem == record.Fits
}

func (c *cell) unescape(text []byte) []byte {
	if c.Escape == 0 || bytes.IndexByte(text, c.Escape) < 0 {
		return text
	}
	c.scratch = c.scratch[:0]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == c.Escape && i+1 < len(text) {
			switch i++; {
			case text[i] == 'n':
				b = '\n'
			case text[i] == 'r':
				b = '\r'
			case text[i] == record.Stand && c.Delimiter == record.Stand:
				c.scratch = append(c.scratch, *c.options.Delimiter...)
				continue
			default:
				b = text[i]
			}
		}
		c.scratch = append(c.scratch, b)
	}
	return c.scratch
}

func (c *cell) convert(into *column.Builder, text []byte) record.Problem {
	ok := true
	switch id := into.Type.ID(); id {
	case arrow.STRING:
		if !utf8.Valid(text) {
			return record.Undecodable
		}
		into.AppendBytes(text)
	case arrow.BINARY:
		var err error
		if c.decoded, err = base64.RawStdEncoding.AppendDecode(c.decoded[:0], bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("=")), []byte("="))); err == nil && len(c.decoded) > 0 {
			text = c.decoded
		}
		into.AppendBytes(text)
	case arrow.BOOL:
		var value bool
		if value, ok = spell.Bool(text, false); ok {
			column.Append(into, value)
		}
	case arrow.DATE32, arrow.TIMESTAMP:
		m, formats := &c.moment, c.options.Formats
		ok = m.ParseISO(text) && !m.Zoned || (formats.Date != nil || formats.Timestamp != nil) && m.Parse(text, formats) && !m.Swappable
		if ok = ok && (id == arrow.TIMESTAMP || !m.Timed); ok {
			return record.AppendMoment(into, m, spell.Unordered, formats.Zone, true)
		}
	default:
		ok = c.appendNumber(into, text)
	}
	if !ok {
		return record.Misfit
	}
	return record.Fits
}

// appendNumber takes Java's spellings, which have no groups of digits.
func (c *cell) appendNumber(into *column.Builder, text []byte) bool {
	n, integer := &c.number, arrow.IsInteger(into.Type.ID())
	if !integer {
		text = bytes.Trim(text, " \t")
	}
	for _, b := range text {
		if b == ',' || b >= utf8.RuneSelf {
			return false
		}
	}
	switch word := bytes.TrimLeft(text, "+-"); {
	case !n.Parse(text, '.'), n.Special != 0 && string(word) != "NaN" && string(word) != "Infinity":
		return false
	case integer:
		return n.Plain() && record.AppendNumber(into, n, spell.Down)
	}
	return record.AppendNumber(into, n, spell.HalfAway)
}
