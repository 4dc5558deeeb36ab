package delimited

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/textencode/internal/column"
	"github.com/cached/cached/textencode/internal/record"
)

// maxPadding bounds the cuts that are made up for short records before they are converted.
const maxPadding = 1 << 18

// A Cell converts the fields of one column.
type Cell struct {
	// Append adds exactly one value or null for a field, which is given as it is written.
	Append func(row, at int, field []byte)
	// Usual says that the kernels may stand in for Append.
	Usual bool
	// EmptyIsNull spares Append the fields that hold nothing.
	EmptyIsNull bool
}

// A Parser reads delimited text. A format supplies its rules.
type Parser struct {
	Dialect
	// Width is the number of fields that a record should have.
	Width int
	// Nulls are the spellings, at most three, that can make a string null.
	Nulls []string
	// Zones says that a timestamp may end in Z.
	Zones bool
	// CheckAll makes Admit see every record, not only the unusual ones.
	CheckAll bool
	// Admit says whether a record is a row, and reports a bad shape.
	Admit   func(job *record.Job, s *Scanner, r Span, row int) bool
	NewCell func(job *record.Job, target *record.Target) Cell
}

// A run is one Parse.
type run struct {
	*Parser
	job     *record.Job
	scanner *Scanner
	sieve   sieve
	cells   []Cell
	// rows holds the first cut of each row that waits to be converted.
	rows []uint32
	// plain says that the block's strings need neither checking nor unescaping.
	plain bool
}

// Parse implements record.Parser.
func (p *Parser) Parse(job *record.Job) error {
	r := &run{Parser: p, job: job, scanner: NewScanner(p.Dialect, job.Text, p.Width)}
	r.sieve.edge[p.Quote], r.sieve.edge[' '] = p.Quote != 0, p.Trim
	if p.Trim {
		r.sieve.space[' '] = 1
	}
	for i, null := range p.Nulls {
		r.sieve.nulls[i] = binary.LittleEndian.Uint64(append([]byte(null), make([]byte, 8)...))
	}
	for _, target := range job.Targets {
		r.cells = append(r.cells, p.NewCell(job, target))
	}
	for s, start := r.scanner, 0; s.Next(); start = s.At {
		block := job.Text[start:s.At]
		r.plain = (s.ASCII || utf8.Valid(block)) && (p.Escape == 0 || bytes.IndexByte(block, p.Escape) < 0)
		r.readBlock()
		job.Progress(s.At)
	}
	job.Lines = r.scanner.Lines
	return nil
}

func (r *run) readBlock() {
	s, width := r.scanner, uint32(r.Width)
	length := len(s.Cuts)
	for _, span := range s.Records {
		// Only a record that starts and ends with nothing much can be blank.
		if span.Fields != width || r.CheckAll || r.slight(span) {
			if !r.Admit(r.job, s, span, r.job.Starts.Len()+len(r.rows)) {
				continue
			}
			if span.Fields < width {
				span.First = r.pad(span)
			}
		}
		if r.rows = append(r.rows, span.First); len(s.Cuts)-length > maxPadding {
			r.convert()
			s.Cuts = s.Cuts[:length]
		}
	}
	r.convert()
}

// slight reports whether a record's first field may be empty.
func (r *run) slight(span Span) bool {
	s := r.scanner
	start := s.Cuts[span.First]
	if s.Cuts[span.First+1]-start == 1 {
		return true
	}
	c := s.Text[start]
	return c == ' ' || c == r.Quote && r.Quote != 0 && (s.Text[start+1] == c || s.Text[start+1] == ' ')
}

// pad copies a short record's cuts, repeating the last for the fields that it lacks.
func (r *run) pad(span Span) uint32 {
	s := r.scanner
	first := len(s.Cuts)
	s.Cuts = append(s.Cuts, s.Cuts[span.First:span.First+span.Fields+1]...)
	for len(s.Cuts) <= first+r.Width {
		s.Cuts = append(s.Cuts, s.Cuts[len(s.Cuts)-1])
	}
	return uint32(first)
}

// convert appends the waiting rows to every column.
func (r *run) convert() {
	if len(r.rows) == 0 {
		return
	}
	s, base := r.scanner, r.job.Starts.Len()
	starts := column.Room[uint32](r.job.Starts, len(r.rows))
	for i, first := range r.rows {
		starts[i] = s.Cuts[first]
	}
	r.job.Starts.Commit(len(r.rows))
	for n, target := range r.job.Targets {
		r.convertColumn(target, r.cells[n], s.column(target.Position), base)
	}
	r.rows = r.rows[:0]
}

func (r *run) convertColumn(target *record.Target, cell Cell, f fields, base int) {
	s := r.scanner
	absent := func(i int) bool {
		_, length := f.at(r.rows[i])
		return length < 0 || length == 0 && cell.EmptyIsNull
	}
	for i := 0; i < len(r.rows); i++ {
		if cell.Usual && !absent(i) {
			if i += r.kernel(target.Values, f, r.rows[i:]); i == len(r.rows) {
				return
			}
		}
		if place := int(r.rows[i]) + target.Position; absent(i) {
			target.Values.AppendNull()
		} else {
			cell.Append(base+i, int(s.Cuts[place]), s.Text[s.Cuts[place]:s.Cuts[place+1]-1])
		}
	}
}

// kernel converts some of the first rows, and returns their number.
func (r *run) kernel(into *column.Builder, f fields, rows []uint32) (done int) {
	switch t := into.Type.(type) {
	case *arrow.Int64Type:
		done = alternate(integerQuads, integers[int64], column.Room[int64](into, len(rows)), f, rows)
	case *arrow.Int32Type:
		done = integers(column.Room[int32](into, len(rows)), f, rows)
	case *arrow.Float64Type:
		done = alternate(floatQuads, floats, column.Room[float64](into, len(rows)), f, rows)
	case *arrow.Date32Type:
		done = alternate(dateQuads, dates, column.Room[int32](into, len(rows)), f, rows)
	case *arrow.TimestampType:
		if zoned := t.TimeZone != ""; t.Unit == arrow.Microsecond && (r.Zones || !zoned) {
			done = timestamps(column.Room[int64](into, len(rows)), f, rows, zoned)
		}
	case *arrow.Decimal64Type:
		done = decimals(column.Room[int64](into, len(rows)), 1, f, rows, int(t.Precision-t.Scale), int(t.Scale))
	case *arrow.Decimal128Type:
		done = decimals(column.Room[int64](into, len(rows)), 2, f, rows, int(t.Precision-t.Scale), int(t.Scale))
	case *arrow.StringType:
		if r.plain {
			done = strings(column.Room[int32](into, len(rows)), into.Data(0), f, rows, &r.sieve)
		}
	}
	if done > 0 {
		into.Commit(done)
	}
	return done
}
