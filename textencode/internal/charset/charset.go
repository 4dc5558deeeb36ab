// Package charset finds a text's encoding, finds its lines, and turns them into UTF-8.
package charset

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/mem"
	"github.com/cached/cached/textencode/internal/record"
)

// The names of the encodings that can be found without being given.
const (
	UTF8        = "utf-8"
	UTF16LE     = "utf-16le"
	UTF16BE     = "utf-16be"
	Windows1252 = "windows-1252"
)

// undecodable takes the place of what cannot be decoded. It is invalid in
// UTF-8, so the value that holds it is a bad one.
const undecodable = 0xff

// A Charset is an encoding. The zero value is UTF-8.
type Charset struct {
	// Delimiter, if set, is a character that decodes to record.Stand.
	Delimiter []byte

	order  binary.ByteOrder // of UTF-16
	legacy encoding.Encoding
}

// Named returns the charset with a WHATWG label, and its usual name.
func Named(label string) (Charset, string, error) {
	found, err := htmlindex.Get(label)
	var name string
	if err == nil {
		name, err = htmlindex.Name(found)
	}
	switch {
	case err != nil || name == "replacement":
		return Charset{}, "", fault.New(fault.BadRequest, "option encoding cannot be %.100q: it takes a label such as utf-8, utf-16le, windows-1252 or shift_jis", label)
	case name == UTF8:
		return Charset{}, name, nil
	case name == UTF16LE:
		return Charset{order: binary.LittleEndian}, name, nil
	case name == UTF16BE:
		return Charset{order: binary.BigEndian}, name, nil
	}
	return Charset{legacy: found}, name, nil
}

// Unit returns the bytes in a code unit.
func (c Charset) Unit() int {
	if c.order != nil {
		return 2
	}
	return 1
}

// NextLine is record.NextLine for stored bytes that start at a code unit.
func (c Charset) NextLine(stored []byte) (end, next int) {
	if c.order == nil {
		return record.NextLine(stored)
	}
	for ; end+2 <= len(stored); end += 2 {
		if stored[end]|stored[end+1] > '\r' {
			continue
		}
		switch unit := c.order.Uint16(stored[end:]); {
		case unit == '\r' && end+4 <= len(stored) && c.order.Uint16(stored[end+2:]) == '\n':
			return end, end + 4
		case unit == '\r' || unit == '\n':
			return end, end + 2
		}
	}
	return len(stored), len(stored)
}

// Decode returns whole lines as UTF-8 with as many lines, followed by
// record.Slack. If nothing has to change it returns stored itself.
func (c Charset) Decode(stored []byte, alloc mem.Allocator) ([]byte, error) {
	if c.order == nil && c.legacy == nil && c.Delimiter == nil {
		return stored, nil
	}
	text, err := alloc.Alloc(c.mostBytes(stored))
	if err != nil {
		return nil, err
	}
	switch {
	case c.order != nil:
		text = c.decodeUTF16(text[:0], stored)
	case c.legacy != nil:
		text = c.decodeLegacy(text[:0], stored)
	default:
		copy(text, stored)
	}
	if c.Delimiter != nil {
		replace(text, []byte{record.Stand}, undecodable)
		text = replace(text, c.Delimiter, record.Stand)
	}
	return text, nil
}

func (c Charset) mostBytes(stored []byte) int {
	switch {
	case c.order != nil:
		return len(stored)/2*3 + 1
	case c.legacy == nil:
		return len(stored)
	}
	size := len(stored)
	for _, b := range stored {
		size += 2 * int(b>>7)
	}
	// ISO-2022-JP spells everything in seven bits, after an escape.
	if bytes.IndexByte(stored, 0x1b) >= 0 {
		size = 3 * len(stored)
	}
	return size + 2*utf8.UTFMax
}

func (c Charset) decodeUTF16(text, stored []byte) []byte {
	low := 0
	if c.order == binary.BigEndian {
		low = 1
	}
	for ; len(stored) >= 2; stored = stored[2:] {
		r := rune(stored[low]) | rune(stored[1-low])<<8
		if r < utf8.RuneSelf {
			text = append(text, byte(r))
			continue
		}
		if utf16.IsSurrogate(r) {
			if len(stored) >= 4 {
				r = utf16.DecodeRune(r, rune(c.order.Uint16(stored[2:])))
			}
			if r <= 0xffff {
				text = append(text, undecodable)
				continue
			}
			stored = stored[2:]
		}
		text = utf8.AppendRune(text, r)
	}
	if len(stored) > 0 {
		text = append(text, undecodable)
	}
	return text
}

// decodeLegacy goes a line at a time, so that a broken character cannot swallow a line end.
func (c Charset) decodeLegacy(text, stored []byte) []byte {
	decoder := c.legacy.NewDecoder()
	for len(stored) > 0 {
		end, next := record.NextLine(stored)
		start := len(text)
		var err error
		text, _, err = transform.Append(decoder, text, stored[:end])
		if text = text[:start+len(replace(text[start:], []byte(string(utf8.RuneError)), undecodable))]; err != nil || len(text) == start && end > 0 {
			text = append(text, undecodable)
		}
		text, stored = append(text, stored[end:next]...), stored[next:]
	}
	return slices.Grow(text, record.Slack)
}

// replace puts one byte in the place of each old, within text.
func replace(text, old []byte, with byte) []byte {
	kept := 0
	for rest := text; ; {
		at := bytes.Index(rest, old)
		if at < 0 && kept == 0 {
			return text
		}
		if at < 0 {
			return text[:kept+copy(text[kept:], rest)]
		}
		kept += copy(text[kept:], rest[:at])
		text[kept], kept, rest = with, kept+1, rest[at+len(old):]
	}
}

// A Ruler turns offsets of lines in decoded text into those in the stored bytes.
type Ruler struct {
	Charset      Charset
	Stored, Text []byte

	storedAt, textAt int
}

// Offset returns the stored offset of the line that starts at an offset in the
// text, or of the next. It is quickest when offsets do not decrease.
func (r *Ruler) Offset(at int) int {
	if len(r.Text) == 0 || &r.Text[0] == &r.Stored[0] {
		return at
	}
	if at < r.textAt {
		r.storedAt, r.textAt = 0, 0
	}
	for r.textAt < min(at, len(r.Text)) {
		_, inText := record.NextLine(r.Text[r.textAt:])
		_, inStored := r.Charset.NextLine(r.Stored[r.storedAt:])
		r.textAt, r.storedAt = r.textAt+inText, r.storedAt+inStored
	}
	return r.storedAt
}
