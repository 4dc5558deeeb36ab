package delimited

import (
	"cmp"
	"math/bits"
	"unsafe"

	"github.com/cached/cached/textencode/internal/record"
)

// blockBytes of text and its cuts stay in the first-level cache.
const blockBytes = 16 << 10

// marks say what mark found in a block.
type marks struct {
	lanes []masks
	// length is that of the complete records.
	length int
	// regular says that every quote opens a field, closes one or is doubled,
	// and that nothing is escaped. Otherwise the rest means nothing.
	regular bool
	ascii   bool
	// multiline says that there are line ends inside quotes.
	multiline bool
}

// mark classifies a block that begins with a record, and clears the delimiters
// and line ends that are inside quotes. Slack follows the block.
func (d Dialect) mark(room []masks, block []byte) marks {
	m := marks{lanes: room[:(len(block)+lane-1)/lane]}
	m.ascii = classify(m.lanes, block[:len(m.lanes)*lane], d.Delimiter, cmp.Or(d.Quote, '\n'), cmp.Or(d.Escape, '\n'))
	quotes, escapes := allIf(d.Quote != 0), allIf(d.Escape != 0)
	if spare := -len(block) & (lane - 1); spare > 0 {
		last, keep := &m.lanes[len(m.lanes)-1], ^uint64(0)>>spare
		*last = masks{last.delimiter & keep, last.lineEnd & keep, last.quote & keep, last.escape & keep}
	}
	// The carries are of the last bit of the lane before.
	var inside, odd, hidden, closedCarry uint64
	edgeCarry := uint64(1)
	for i := range m.lanes {
		l := &m.lanes[i]
		quote := l.quote & quotes
		edge := l.delimiter | l.lineEnd | quote
		odd |= l.escape & escapes
		if quote|inside|closedCarry != 0 {
			within := prefixXOR(quote) ^ inside
			closed := quote &^ within
			odd |= quote&within&^(edge<<1|edgeCarry) | (closed<<1|closedCarry)&^edge
			hidden |= l.lineEnd & within
			l.delimiter, l.lineEnd = l.delimiter&^within, l.lineEnd&^within
			inside, closedCarry = uint64(int64(within)>>63), closed>>63
		}
		edgeCarry = edge >> 63
	}
	m.regular, m.multiline = odd == 0, hidden != 0
	for i := len(m.lanes) - 1; i >= 0 && m.length == 0; i-- {
		if ends := m.lanes[i].lineEnd; ends != 0 {
			m.length = i*lane + bits.Len64(ends)
		}
	}
	return m
}

func allIf(condition bool) uint64 {
	if condition {
		return ^uint64(0)
	}
	return 0
}

// A Span is a record. Its field i runs from Cuts[First+i] to just before Cuts[First+i+1].
type Span struct{ First, Fields uint32 }

// A Scanner divides text whose quoting is sound into records, a block at a time.
type Scanner struct {
	Dialect
	// Text must be followed by record.Slack.
	Text []byte
	// Cuts and Records describe the current block, which ends at At.
	Cuts    []uint32
	Records []Span
	At      int
	// ASCII says that the block is known to hold nothing else.
	ASCII bool
	// Lines counts the line ends before At.
	Lines int

	lanes   []masks
	ends    []uint32
	skimmed []byte
}

// NewScanner returns a scanner for records of about the given number of fields.
func NewScanner(d Dialect, text []byte, width int) *Scanner {
	// Wide records get larger blocks, so that a column's loop has some rows to run over.
	size := min(blockBytes*min(1+width/64, 16), len(text)+lane) / lane * lane
	return &Scanner{
		Dialect: d, Text: text,
		lanes: make([]masks, size/lane), Cuts: make([]uint32, size+flattenSlack+1), ends: make([]uint32, size+1),
	}
}

// Field returns field i of a record as it is written.
func (s *Scanner) Field(r Span, i int) []byte {
	return s.Text[s.Cuts[int(r.First)+i] : s.Cuts[int(r.First)+i+1]-1]
}

func (s *Scanner) column(position int) fields {
	f := fields{unsafe.Pointer(unsafe.SliceData(s.Text)), unsafe.Pointer(&s.Cuts[position]), uint32(s.Quote)}
	if s.Quote == 0 {
		f.quote = 1 << 8
	}
	return f
}

// Start returns the offset of a record.
func (s *Scanner) Start(r Span) int { return int(s.Cuts[r.First]) }

// Next moves to the next block, and returns false at the end of the text.
func (s *Scanner) Next() bool {
	start := s.At
	if start == len(s.Text) {
		return false
	}
	end := min(len(s.Text), start+len(s.lanes)*lane)
	m := s.mark(s.lanes, s.Text[start:end])
	if s.Records = s.Records[:0]; m.regular && m.length > 0 {
		s.cutMarked(m)
	} else {
		s.cutBytewise(end)
	}
	s.ASCII = m.ascii && s.At <= end
	if m.regular && m.length > 0 && !m.multiline {
		s.Lines += len(s.Records)
	} else {
		s.Lines += record.CountLines(s.Text[start:s.At])
	}
	return true
}

func (s *Scanner) cutMarked(m marks) {
	cuts, text, records := s.Cuts[:cap(s.Cuts)], s.Text, s.Records
	cuts[0] = uint32(s.At)
	cutCount, endCount := flatten(cuts[1:], s.ends, m.lanes, uint32(s.At))
	first := uint32(0)
	for _, last := range s.ends[:endCount] {
		// The LF of a CRLF looks like an empty record.
		if at := cuts[first]; last-first > 1 || first == 0 || text[at] != '\n' || text[at-1] != '\r' {
			records = append(records, Span{first, last - first})
		}
		first = last
	}
	s.Cuts, s.Records, s.At = cuts[:cutCount+1], records, record.AfterLineEnd(text, s.At+m.length-1)
}

// cutBytewise reads the records that start before end.
func (s *Scanner) cutBytewise(end int) {
	s.Cuts = s.Cuts[:0]
	for s.At < end {
		span := Span{First: uint32(len(s.Cuts))}
		s.Cuts = append(s.Cuts, uint32(s.At))
		for at := s.At; ; {
			stop, _ := s.FieldEnd(s.Text, at)
			last := EndsRecord(s.Text, stop)
			// Fields past the limit become one, which is enough to refuse them.
			if at = stop + 1; last || span.Fields < record.MaxColumns {
				s.Cuts, span.Fields = append(s.Cuts, uint32(at)), span.Fields+1
			}
			if last {
				s.At = record.AfterLineEnd(s.Text, stop)
				break
			}
		}
		s.Records = append(s.Records, span)
	}
}
