package spell

import (
	"fmt"
	"strings"
)

var (
	monthNames = strings.Fields("january february march april may june july august september october november december")
	dayNames   = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	halfNames  = []string{"am", "pm"}
	zoneNames  = []string{"utc", "gmt", "z"}
)

type cursor struct {
	text []byte
	at   int
}

func (c *cursor) done() bool { return c.at == len(c.text) }

func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func (c *cursor) accept(expected byte) bool {
	if c.at < len(c.text) && c.text[c.at] == expected {
		c.at++
		return true
	}
	return false
}

// skipSpace also takes the narrow no-break space that newer systems put before AM.
func (c *cursor) skipSpace() {
	if !c.accept(' ') && hasPrefix(c.text[c.at:], "\u202f") {
		c.at += 3
	}
}

func (c *cursor) number(into *int, fewest, most int) bool {
	value, at := 0, c.at
	for end := min(len(c.text), at+most); at < end && isDigit(c.text[at]); at++ {
		value = value*10 + int(c.text[at]-'0')
	}
	ok := at-c.at >= fewest
	*into, c.at = value, at
	return ok
}

// name reads one of names, whole or as its first three letters, and counts them from 1.
func (c *cursor) name(into *int, names []string) bool {
	rest := c.text[min(c.at, len(c.text)):]
	for i, name := range names {
		if len(rest) == 0 || rest[0]|0x20 != name[0] {
			continue
		}
		for _, length := range []int{len(name), min(3, len(name))} {
			if len(rest) >= length && Is(rest[:length], name[:length]) {
				*into, c.at = i+1, c.at+length
				return true
			}
		}
	}
	return false
}

// A Pattern is a checked strptime format.
type Pattern []byte

const directives = "YymdejbBhaAHIMSfpzZ%"

var shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%D", "%m/%d/%y", "%R", "%H:%M", "%-", "%")

// Compile checks a format.
func Compile(format string) (Pattern, error) {
	format = shorthands.Replace(format)
	dated := false
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			continue
		}
		if i++; i == len(format) || strings.IndexByte(directives, format[i]) < 0 {
			return nil, fmt.Errorf("%% must be followed by one of %sFTDR", directives)
		}
		dated = dated || format[i]|0x20 == 'y'
	}
	if !dated {
		return nil, fmt.Errorf("it has no year: write it as for strptime, such as %s", "%d/%m/%Y")
	}
	return Pattern(format), nil
}

// parts are what a pattern reads that a Moment does not keep.
type parts struct{ hour, minute, second, half, dayOfYear int }

func (p Pattern) read(c *cursor, m *Moment) bool {
	*m = Moment{month: 1, day: 1}
	var found parts
	for i := 0; i < len(p); i++ {
		if p[i] == '%' {
			if i++; !found.read(p[i], c, m) {
				return false
			}
		} else if !c.accept(p[i]) {
			return false
		}
	}
	if found.dayOfYear > 0 {
		for m.day = found.dayOfYear; m.month < 12 && !m.valid(); m.month++ {
			length := int(monthLengths[m.month])
			if !validDate(m.year, m.month, length) {
				length--
			}
			m.day -= length
		}
	}
	return m.valid() && (found.half == 0 || onDial(&found.hour, found.half)) &&
		(!m.Timed || m.setClock(found.hour, found.minute, found.second))
}

func (p *parts) read(directive byte, c *cursor, m *Moment) bool {
	var ignored int
	switch directive {
	case 'Y':
		return c.number(&m.year, 4, 4)
	case 'y':
		ok := c.number(&m.year, 2, 2)
		m.year = 1969 + (m.year+31)%100 // as POSIX has it
		return ok
	case 'm':
		return c.number(&m.month, 1, 2)
	case 'd', 'e':
		c.accept(' ')
		return c.number(&m.day, 1, 2)
	case 'j':
		return c.number(&p.dayOfYear, 1, 3) && p.dayOfYear > 0
	case 'b', 'B', 'h':
		return c.name(&m.month, monthNames)
	case 'a', 'A':
		return c.name(&ignored, dayNames)
	case '%':
		return c.accept('%')
	}
	m.Timed = true
	switch directive {
	case 'H', 'I':
		return c.number(&p.hour, 1, 2)
	case 'M':
		return c.number(&p.minute, 1, 2)
	case 'S':
		return c.number(&p.second, 1, 2)
	case 'f':
		return m.readFraction(c)
	case 'p':
		return c.name(&p.half, halfNames)
	case 'z':
		return m.readOffset(c)
	}
	m.Zoned = true
	return c.name(&ignored, zoneNames)
}
