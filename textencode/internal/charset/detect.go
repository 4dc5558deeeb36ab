package charset

import (
	"bytes"
	"unicode/utf8"
)

// Mark returns the encoding that a byte order mark gives, and the mark's length.
func Mark(head []byte) (name string, length int) {
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return UTF8, 3
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return UTF16LE, 2
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return UTF16BE, 2
	}
	return "", 0
}

// Wide returns the UTF-16 that NUL in every other byte shows, or "".
func Wide(head []byte) string {
	head = head[:min(len(head), 4096)]
	var nuls [2]int
	for i, b := range head {
		if b == 0 {
			nuls[i%2]++
		}
	}
	// Letters outside Latin-1 have no NUL, so a share of them has to do.
	switch enough := max(len(head)/8, 1); {
	case nuls[1] >= enough && nuls[0] <= nuls[1]/8 && nuls[1] > 1:
		return UTF16LE
	case nuls[0] >= enough && nuls[1] <= nuls[0]/8 && nuls[0] > 1:
		return UTF16BE
	}
	return ""
}

// Narrow returns UTF-8 or Windows-1252 for whole lines, or "" if neither is
// likely. Unless it is UTF-8, at is the first byte that rules that out.
func Narrow(lines []byte) (name string, at int) {
	if utf8.Valid(lines) {
		return UTF8, 0
	}
	name, at = Windows1252, -1
	for i, run := 0, 0; i < len(lines) && (at < 0 || name != ""); {
		r, size := utf8.DecodeRune(lines[i:])
		if run++; r < utf8.RuneSelf {
			run = 0
		} else if size == 1 && at < 0 {
			at = i
		}
		// Runs of high bytes, and these ones, are the mark of other alphabets.
		if size > 1 || run == 4 || run > 0 && bytes.IndexByte([]byte("\x81\x82\x83\x8d\x8f\x90\x9d"), lines[i]) >= 0 {
			name = ""
		}
		i += size
	}
	return name, at
}
