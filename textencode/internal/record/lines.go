package record

import "bytes"

// NextLine returns where the first line's content ends and the next line
// starts. LF, CRLF and CR each end a line. Without any, both are len(text).
func NextLine(text []byte) (end, next int) {
	// Short steps keep the search for LF from running far in a file that has only CR.
	for from, step := 0, 512; from < len(text); from, step = from+step, 2*step {
		part := text[from:min(len(text), from+step)]
		feed := bytes.IndexByte(part, '\n')
		if feed >= 0 {
			part = part[:feed]
		}
		if at := bytes.IndexByte(part, '\r'); at >= 0 {
			return from + at, AfterLineEnd(text, from+at)
		}
		if feed >= 0 {
			return from + feed, from + feed + 1
		}
	}
	return len(text), len(text)
}

// AfterLineEnd returns what follows the line end that starts at an offset.
func AfterLineEnd(text []byte, at int) int {
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		return at + 2
	}
	return min(at+1, len(text))
}

// CountLines returns the number of line ends in text.
func CountLines(text []byte) int {
	lines := bytes.Count(text, []byte{'\n'})
	if returns := bytes.Count(text, []byte{'\r'}); returns > 0 {
		lines += returns - bytes.Count(text, []byte("\r\n"))
	}
	return lines
}

// Padded returns a copy of text that has Slack after it.
func Padded(text []byte) []byte { return append(make([]byte, 0, len(text)+Slack), text...) }
