package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/textencode/internal/infer"
	"github.com/cached/cached/textencode/internal/record"
)

// A place is a column, or a member or element inside one, and what it has held.
type place struct {
	// path names it for people.
	path     string
	declared arrow.DataType
	// first is the first kind that is not null, and mixedAt the line of another, or -1.
	first    kind
	mixedAt  int
	bytes    int
	evidence infer.Evidence

	element *place
	names   []string
	members []*place
	byName  map[string]int
	keys    *keys // of a declared struct

	verdict *infer.Case
}

type survey struct {
	tape
	sample   *record.Sample
	observer infer.Observer
	at       int
	places   int
	cases    []*infer.Case
	notes    []string
}

func (s *survey) newPlace(path string, declared arrow.DataType) *place {
	p := &place{path: strings.TrimPrefix(path, "."), declared: declared, mixedAt: -1}
	switch t := declared.(type) {
	case nil:
		s.places++
	case *arrow.MapType:
		p.element = s.newPlace(path, t.ItemType())
	case *arrow.ListType:
		p.element = s.newPlace(path, t.Elem())
	case *arrow.StructType:
		for _, field := range t.Fields() {
			p.names, p.members = append(p.names, field.Name), append(p.members, s.newPlace(path+"."+field.Name, field.Type))
		}
		p.keys = keysOf(p.names, true)
	}
	return p
}

// Survey finds the columns and their types.
func Survey(sample *record.Sample, options *record.Options) (found record.Finding, err error) {
	s := &survey{sample: sample, observer: infer.Observer{Formats: options.Formats, Mark: '.'}}
	var declared arrow.DataType
	if options.Schema != nil {
		declared = arrow.StructOf(options.Schema.Fields()...)
	}
	root := s.newPlace("", declared)
	if found.Rows, err = s.observeLines(root); err != nil {
		return found, err
	}
	for _, p := range root.members {
		s.gather(p)
	}
	judge := infer.Judge{Sample: sample, Mark: '.'}
	if err := judge.Settle(s.cases); err != nil {
		return found, err
	}
	for i, p := range root.members {
		c := record.Column{Name: root.names[i], Position: i, Bytes: p.bytes, Repetitive: p.evidence.Repetitive()}
		c.Type, c.Style = p.result()
		found.Columns = append(found.Columns, c)
	}
	found.Notes = append(s.notes, judge.Notes...)
	return found, nil
}

func (s *survey) observeLines(root *place) (rows int, err error) {
	text := s.sample.Text
	var end, next int
	for ; s.at < len(text); s.at += next {
		end, next = record.NextLine(text[s.at:])
		switch err := s.read(text[s.at : s.at+end]); {
		case errors.Is(err, errDepth):
			return 0, fault.New(fault.TooLarge, "line %d: %w", s.sample.Line(s.at), err)
		case err != nil && rows == 0 && s.oneDocument(text[s.at:], end):
			return 0, s.sample.Errorf(s.at, "this is a JSON array or an object spread over lines, but JSON Lines needs one object per line")
		case err != nil:
			rows++
		case len(s.tokens) > 0:
			rows++
			s.observe(root, 0)
		}
		if s.places > record.MaxColumns+1 {
			return 0, record.TooWide()
		}
	}
	return rows, nil
}

// oneDocument reports whether a text, whose first line is no object, is ordinary JSON.
func (s *survey) oneDocument(text []byte, lineEnd int) bool {
	line := bytes.TrimSpace(text[:lineEnd])
	if s.text, s.tokens = text, s.tokens[:0]; len(line) == 0 {
		return false
	}
	end := s.value(s.skipSpace(0), 0)
	return string(line) == "{" || line[0] == '{' && end > lineEnd || line[0] == '[' && (end < 0 || end > lineEnd || s.skipSpace(end) == len(text))
}

func (s *survey) observe(p *place, i int) {
	k := s.tokens[i].kind
	if k == nullKind {
		return
	}
	if p.bytes += len(s.raw(i)); p.first == nullKind {
		p.first = k
	} else if k != p.first && p.mixedAt < 0 {
		p.mixedAt = s.at
	}
	switch k {
	case arrayKind:
		if p.element == nil && p.declared == nil {
			p.element = s.newPlace(p.path, nil)
		}
		for item := i + 1; item < s.after(i) && p.element != nil; item = s.after(item) {
			s.observe(p.element, item)
		}
	case objectKind:
		for key, n := i+1, 0; key < s.after(i); key, n = s.after(key+1), n+1 {
			if member := s.memberOf(p, s.content(key), n); member != nil {
				s.observe(member, key+1)
			}
		}
	default:
		allowed := [kindCount]infer.Kinds{boolKind: infer.Bool, numberKind: infer.Number, stringKind: infer.Moment}
		s.observer.Observe(&p.evidence, s.at, s.content(i), allowed[k])
	}
}

func (s *survey) memberOf(p *place, key []byte, expected int) *place {
	switch {
	case p.keys != nil:
		if i, _, ok := p.keys.find(key, expected); ok {
			return p.members[i]
		}
		return nil
	case p.declared != nil:
		return p.element
	case expected < len(p.names) && p.names[expected] == string(key):
		return p.members[expected]
	}
	i, known := p.byName[string(key)]
	if !known {
		if !utf8.Valid(key) || s.places > record.MaxColumns+1 {
			return nil
		}
		if p.byName == nil {
			p.byName = map[string]int{}
		}
		i, p.byName[string(key)] = len(p.names), len(p.names)
		p.names, p.members = append(p.names, string(key)), append(p.members, s.newPlace(fmt.Sprintf("%.200s.%.200s", p.path, key), nil))
	}
	return p.members[i]
}

// gather makes a case of each flat place.
func (s *survey) gather(p *place) {
	switch {
	case p.declared == nil && p.mixedAt >= 0:
		p.verdict = &infer.Case{Type: arrow.BinaryTypes.String}
		s.notes = append(s.notes, fmt.Sprintf("line %d: column %q is kept as text, because its values are of different kinds", s.sample.Line(p.mixedAt), p.path))
	case p.declared == nil && p.first < arrayKind, p.declared != nil && !arrow.IsNested(p.declared.ID()):
		p.verdict = &infer.Case{Name: p.path, Evidence: &p.evidence, Type: p.declared}
		s.cases = append(s.cases, p.verdict)
	case p.element != nil:
		s.gather(p.element)
	default:
		for _, member := range p.members {
			s.gather(member)
		}
	}
}

func (p *place) result() (arrow.DataType, record.Style) {
	if p.verdict != nil {
		p.verdict.Style.OnlyStrings = p.declared == nil && p.mixedAt < 0 && p.first == stringKind
		return p.verdict.Type, p.verdict.Style
	}
	var t arrow.DataType
	style := record.Style{Members: map[string]record.Style{}}
	if p.element != nil {
		t, style.Members[""] = p.element.result()
		t = arrow.ListOf(t)
	} else {
		fields := make([]arrow.Field, len(p.members))
		for i, member := range p.members {
			fields[i] = arrow.Field{Name: p.names[i], Nullable: true}
			fields[i].Type, style.Members[p.names[i]] = member.result()
		}
		t = arrow.StructOf(fields...)
	}
	if p.declared != nil {
		t = p.declared
	}
	return t, style
}
