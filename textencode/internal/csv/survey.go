package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/textencode/internal/infer"
	"github.com/cached/cached/textencode/internal/record"
)

// titleRecords is how far down the table may start without skip_rows.
const titleRecords = 20

type survey struct {
	rules
	sample *record.Sample
	// text is the sample's, cut to whole records once the quoting is known.
	text       []byte
	usualWidth int
	observer   infer.Observer
	notes      []string
	// thorough looks at every value, whatever its column's habit.
	thorough bool
}

// Survey works out how a file is written. hint is the delimiter that Hint gave,
// if any, and tabbed says that the file is called TSV.
func Survey(sample *record.Sample, options *record.Options, hint byte, tabbed bool) (Layout, record.Finding, error) {
	if options.Delimiter != nil {
		hint = options.DelimiterByte()
	}
	for thorough := false; ; thorough = true {
		s := &survey{rules: rules{options: options}, sample: sample, text: sample.Text, thorough: thorough}
		s.observer = infer.Observer{Formats: options.Formats, Mark: options.Mark}
		if finding, err := s.run(hint, tabbed); !errors.Is(err, errSkimmed) {
			return s.Layout, finding, err
		}
	}
}

var errSkimmed = errors.New("a decimal's scale depends on values that were only counted")

func (s *survey) run(delimiter byte, tabbed bool) (found record.Finding, err error) {
	if schema := s.options.Schema; schema != nil {
		for _, field := range schema.Fields() {
			if arrow.IsNested(field.Type.ID()) {
				return found, fault.New(fault.BadRequest, "schema: column %q is nested, which CSV cannot hold: declare it as string, or set the option format", field.Name)
			}
		}
	}
	if err := s.chooseDelimiter(delimiter, tabbed); err != nil {
		return found, err
	}
	t, err := s.findTable()
	if err != nil {
		return found, err
	}
	headed, err := s.findHeader(t)
	if err != nil {
		return found, err
	}
	if found.Start = t.first.start; headed {
		found.Start = t.first.end
	} else if s.add(t, t.first); s.options.KeepBlankRow && s.nextFilled(0).start == t.first.start {
		found.Start = 0
	}
	s.AllQuoted, s.WatchTotals = !t.bare && t.first.fields != nil, s.options.SkipFooter == nil && t.totals == 0
	found.Columns, err = s.settleColumns(t, headed)
	found.Rows, found.Notes = t.rows, s.notes
	found.Details = map[string]string{
		"delimiter": showByte(s.Delimiter), "quote": showByte(s.Quote), "escape": showByte(s.Escape), "header": strconv.FormatBool(headed),
		"skip_rows": strconv.Itoa(s.sample.Line(t.first.start) - 1),
	}
	if s.Delimiter == record.Stand {
		found.Details["delimiter"] = strconv.Quote(*s.options.Delimiter)
	}
	if slices.ContainsFunc(found.Columns, func(c record.Column) bool { return c.Style.Comma }) {
		found.Details["decimal_separator"] = `","`
	}
	return found, err
}

// findTable passes over title rows.
func (s *survey) findTable() (*table, error) {
	top := s.nextFilled(0)
	if len(top.fields) > record.MaxColumns || s.usualWidth > record.MaxColumns {
		return nil, record.TooWide()
	}
	if s.options.SkipRows != nil {
		return s.tableAt(top.start)
	}
	if s.options.Schema != nil && s.namesSchema(top) {
		return s.tableAt(top.start)
	}
	head, width := s.head(top)
	candidate, setApart := s.firstFull(head, width)
	if header, found := s.belowPaddedTitle(head, width); found && header.start > candidate.start {
		trial := *s
		if t, err := trial.tableAt(header.start); err == nil {
			if g := trial.glanceAt(t.first, trial.withSecond(t)); g.typed == 0 && g.textOverTyped >= 0 {
				*s = trial
				s.noteTitle(header)
				return t, nil
			}
		}
	}
	if candidate.start <= top.start {
		return s.tableAt(top.start)
	}
	trial := *s
	t, err := trial.tableAt(candidate.start)
	if err != nil {
		return s.tableAt(top.start)
	}
	g := trial.glanceAt(t.first, trial.withSecond(t))
	switch {
	case setApart || g.textOverTyped >= 0 || s.options.Schema != nil && trial.namesSchema(t.first):
		*s = trial
		s.noteTitle(candidate)
		return t, nil
	case g.typed == 0:
		line := s.sample.Line(candidate.start)
		return nil, s.sample.Errorf(candidate.start, "this may be the header, under a title: set the option skip_rows to %d if so, or else to 0; for a file of one column, set delimiter to a character that it lacks", line-1)
	}
	return s.tableAt(top.start)
}

func (s *survey) noteTitle(first line) {
	s.notes = append(s.notes, fmt.Sprintf("line %d: the table starts here, and the lines above are dropped as a title: the option skip_rows says otherwise", s.sample.Line(first.start)))
}

// head returns the lines at which the table may start, and its width less the
// empty fields that end every record.
func (s *survey) head(top line) (head []line, width int) {
	for at := top.start; at < len(s.text) && len(head) < titleRecords; at = head[len(head)-1].end {
		l := s.lineAt(at)
		if _, used := s.filled(l); len(l.fields) == s.usualWidth {
			width = max(width, used)
		}
		head = append(head, l)
	}
	return head, width
}

// belowPaddedTitle returns the first line that fills the whole width, if it follows a blank one.
// A spreadsheet pads a title such as "Account,123" to the width of the table, and it may then fill over half.
func (s *survey) belowPaddedTitle(head []line, width int) (header line, found bool) {
	afterBlank := false
	for _, l := range head {
		count, used := s.filled(l)
		if count >= width {
			return l, afterBlank && used == width
		}
		afterBlank = count == 0
	}
	return line{}, false
}

// firstFull returns the first line that has the usual width and fills over half
// of it, if there is one, and whether it follows a blank line or a comment.
func (s *survey) firstFull(head []line, width int) (found line, setApart bool) {
	for _, l := range head {
		count, used := s.filled(l)
		if len(l.fields) >= width && used <= s.usualWidth && 2*count > width {
			return l, setApart
		}
		label, _ := s.value(l.fields[0])
		setApart = count == 0 || bytes.HasPrefix(label, []byte("#"))
	}
	return line{}, false
}

func (s *survey) tableAt(start int) (*table, error) {
	if err := s.chooseQuoting(start); err != nil {
		return nil, err
	}
	first := s.nextFilled(start)
	if len(first.fields) > record.MaxColumns {
		return nil, record.TooWide()
	}
	return s.tabulate(first), nil
}

// withSecond returns the tallies of all the records below the first.
func (s *survey) withSecond(t *table) []tally {
	trial := *t
	trial.tallies = slices.Clone(t.tallies)
	s.add(&trial, t.second)
	return trial.tallies
}

// findHeader says whether the first line is a header, and adds the second to the table.
func (s *survey) findHeader(t *table) (bool, error) {
	under := s.glanceAt(t.second, t.tallies)
	s.add(t, t.second)
	if t.first.fields == nil {
		return false, nil
	}
	headed, err := s.isHeader(t)
	if err == nil && headed && s.options.SkipRows == nil && s.options.Schema == nil && under.typed == 0 && under.textOverTyped >= 0 {
		value, _ := s.value(t.second.fields[under.textOverTyped])
		shown := record.Show(value)
		err = s.sample.Errorf(t.second.start, "column %q: %s looks like units or a second header: set the option skip_rows to %d to keep this line as data, or to %d, with header=false, to start below it",
			s.names(t.first)[under.textOverTyped], shown, s.sample.Line(t.first.start)-1, s.sample.Line(t.second.end)-1)
	}
	return headed, err
}

func (s *survey) isHeader(t *table) (bool, error) {
	g := s.glanceAt(t.first, t.tallies)
	switch {
	case s.options.Header != nil:
		return *s.options.Header, nil
	case s.options.Schema != nil:
		return s.namesSchema(t.first) || g.typed == 0 && s.schemaRejects(t.first), nil
	case g.textOverTyped >= 0:
		return true, nil
	case g.typed == 0 && strings.HasPrefix(s.sample.Name, "part-"):
		return false, s.sample.Errorf(t.first.start, "nothing shows whether this line is a header or data: set the option header to true or false")
	case g.typed == 0:
		s.notes = append(s.notes, fmt.Sprintf("line %d is taken for the header, though no name stands over numbers or dates: set the option header to false if it is data", s.sample.Line(t.first.start)))
		return true, nil
	case g.typed == g.yearsOverOthers:
		return false, s.sample.Errorf(t.first.start, "the years in this line may be column names or data: set the option header to true or false")
	}
	return false, nil
}

func (s *survey) names(header line) []string {
	names := make([]string, len(header.fields))
	for i, field := range header.fields {
		value, _ := s.value(field)
		if names[i] = string(s.TrimSpaces(value)); names[i] == "" {
			names[i] = record.Unnamed(i)
		}
	}
	return record.Distinct(names)
}

// namesSchema reports whether a line is a header that holds every declared name.
func (s *survey) namesSchema(l line) bool {
	if s.options.Header != nil && !*s.options.Header {
		return false
	}
	index := record.NewIndex(s.names(l))
	return !slices.ContainsFunc(s.options.Schema.Fields(), func(field arrow.Field) bool {
		_, found := index.Find(field.Name)
		return !found
	})
}

func (s *survey) schemaRejects(l line) bool {
	for i, field := range l.fields[:min(len(l.fields), s.options.Schema.NumFields())] {
		value, quoted := s.value(field)
		if value = s.TrimSpaces(value); !s.nullTyped(value, quoted) && !s.accepts(s.options.Schema.Field(i).Type, record.Style{}, value) {
			return true
		}
	}
	return false
}

// place returns the columns with their names, positions and any declared types, and sets the width.
func (s *survey) place(t *table, headed bool) []record.Column {
	var columns []record.Column
	names := s.names(t.first)
	if schema := s.options.Schema; schema != nil {
		index, byName := record.NewIndex(names), headed && s.namesSchema(t.first)
		for i, field := range schema.Fields() {
			if byName {
				i, _ = index.Find(field.Name)
			}
			columns, s.Width = append(columns, record.Column{Name: field.Name, Type: field.Type, Position: i}), max(s.Width, i+1)
		}
		for i, column := range t.tallies {
			if column.used || i < t.least {
				s.Width = max(s.Width, i+1)
			}
		}
		return columns
	}
	var vacant []int
	for i, name := range names {
		if !t.tallies[i].used && (!headed || s.empty(t.first.fields[i], true)) {
			vacant = append(vacant, i)
			continue
		}
		if !headed {
			name = record.Unnamed(i)
		}
		columns, s.Width, s.Vacant = append(columns, record.Column{Name: name, Position: i}), i+1, vacant
	}
	return columns
}

func (s *survey) settleColumns(t *table, headed bool) ([]record.Column, error) {
	columns := s.place(t, headed)
	cases := make([]*infer.Case, len(columns))
	for i, c := range columns {
		if !utf8.ValidString(c.Name) {
			return nil, s.sample.Errorf(t.first.start, "the name %s cannot be decoded: set the option encoding", record.Show([]byte(c.Name)))
		}
		if c.Type == nil && t.tallies[c.Position].NeedsDigits() {
			return nil, errSkimmed
		}
		cases[i] = &infer.Case{Name: c.Name, Evidence: &t.tallies[c.Position].Evidence, Type: c.Type}
	}
	judge := infer.Judge{Sample: s.sample, Delimiter: s.Delimiter, Mark: s.options.Mark}
	if err := judge.Settle(cases); err != nil {
		return nil, err
	}
	s.notes = append(s.notes, judge.Notes...)
	for i, settled := range cases {
		c, seen := &columns[i], &t.tallies[columns[i].Position]
		c.Type, c.Style, c.Bytes, c.Repetitive = settled.Type, settled.Style, seen.Bytes, seen.Repetitive()
		c.Style.BareNA = s.options.Null == nil && seen.bareNA && !seen.bareOther && seen.Values > 0
	}
	return columns, nil
}
