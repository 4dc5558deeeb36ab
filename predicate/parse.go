package predicate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cached/cached/internal/fault"
)

// Limits on a predicate, far above what people and engines write.
const (
	maxLength   = 16 << 20
	maxDepth    = 1000
	maxOperands = 1_000_000
)

type syntaxKind uint8

const (
	andSyntax     syntaxKind = iota // children
	orSyntax                        // children
	compareSyntax                   // subject op arguments[0]
	inSyntax                        // subject IN arguments
	isNullSyntax                    // subject
	likeSyntax                      // subject LIKE pattern
)

// syntax is a node of the parsed tree. BETWEEN and a bare boolean are written
// as comparisons.
type syntax struct {
	kind      syntaxKind
	not       bool
	children  []*syntax
	subject   *operand
	op        comparison
	arguments []*operand
	pattern   *pattern
	text      string // of a leaf, without regard to not
}

// A comparison is the set of outcomes that make it TRUE.
type comparison uint8

const (
	less comparison = 1 << iota
	equal
	greater
)

var comparisons = map[string]comparison{
	"=": equal, "==": equal, "!=": less | greater, "<>": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func (c comparison) negated() comparison { return c ^ (less | equal | greater) }

// mirrored returns the comparison with its sides swapped.
func (c comparison) mirrored() comparison { return c&equal | c&less<<2 | c&greater>>2 }

// holds takes the result of a Compare function.
func (c comparison) holds(order int) bool { return c>>(order+1)&1 != 0 }

func (c comparison) String() string { return [...]string{"", "<", "=", "<=", ">", "!=", ">="}[c] }

// A parser keeps its first error and from then on sees only the end of the
// text, so its rules need not check for failure.
type parser struct {
	text     string
	token    token
	consumed int // the end of the token before
	depth    int
	operands int
	err      error
}

func parse(text string) (*syntax, error) {
	if len(text) > maxLength {
		return nil, fault.New(fault.TooLarge, "where: %d bytes is over the limit of %d", len(text), maxLength)
	}
	p := &parser{text: text}
	p.advance()
	root := p.disjunction()
	if p.token.kind != endToken {
		p.expected("AND, OR or the end")
	}
	return root, p.err
}

func (p *parser) disjunction() *syntax { return p.chain(orSyntax, "OR", p.conjunction) }

func (p *parser) conjunction() *syntax { return p.chain(andSyntax, "AND", p.negation) }

func (p *parser) chain(kind syntaxKind, word string, term func() *syntax) *syntax {
	terms := []*syntax{term()}
	for p.accept(word) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return &syntax{kind: kind, children: terms}
}

func (p *parser) negation() *syntax {
	not := false
	for p.accept("NOT") {
		not = !not
	}
	var s *syntax
	if p.accept("(") {
		if p.depth++; p.depth > maxDepth {
			p.fail(p.consumed-1, fault.New(fault.TooLarge, "parentheses are nested over the limit of %d deep", maxDepth))
		}
		s = p.disjunction()
		p.require(")")
		p.depth--
	} else {
		s = p.condition()
	}
	s.not = s.not != not
	return s
}

func (p *parser) condition() *syntax {
	subject := p.operand()
	if op, ok := comparisons[p.token.value]; ok && p.token.kind == symbolToken {
		p.advance()
		return newComparison(subject, op, p.operand())
	}
	if p.accept("IS") {
		not := p.accept("NOT")
		p.require("NULL")
		return &syntax{kind: isNullSyntax, not: not, subject: subject, text: subject.text + " IS NULL"}
	}
	var s *syntax
	not := p.accept("NOT")
	start := p.token.start
	switch {
	case p.accept("BETWEEN"):
		low := newComparison(subject, greater|equal, p.operand())
		p.require("AND")
		s = &syntax{kind: andSyntax, children: []*syntax{low, newComparison(subject, less|equal, p.operand())}}
	case p.accept("IN"):
		s = p.list(subject)
		s.text = subject.text + " " + p.since(start)
	case p.accept("LIKE"):
		s = p.like(subject)
		s.text = subject.text + " " + p.since(start)
	default:
		if not {
			p.expected("IN, BETWEEN or LIKE")
		} else if p.token.kind != endToken && !slices.ContainsFunc([]string{"AND", "OR", ")"}, p.sees) {
			p.expected("a comparison, IN, BETWEEN, LIKE or IS")
		}
		s = newComparison(subject, equal, &operand{start: subject.start, text: "TRUE", literal: boolLiteral(true)})
	}
	s.not = not
	return s
}

func newComparison(left *operand, op comparison, right *operand) *syntax {
	text := left.text + " " + op.String() + " " + right.text
	return &syntax{kind: compareSyntax, subject: left, op: op, arguments: []*operand{right}, text: text}
}

func (p *parser) list(subject *operand) *syntax {
	s := &syntax{kind: inSyntax, subject: subject}
	p.require("(")
	for more := true; more; more = p.accept(",") {
		s.arguments = append(s.arguments, p.operand())
		if subject.path == nil || s.arguments[len(s.arguments)-1].path != nil {
			// The subject will be repeated, so it counts again, and for more if it is long.
			p.count(1 + len(subject.text)/16)
		}
	}
	p.require(")")
	return s
}

func (p *parser) like(subject *operand) *syntax {
	text, escape := p.operand(), ""
	if p.accept("ESCAPE") {
		if p.token.kind != stringToken {
			p.expected("a character in single quotes")
		}
		escape = p.token.value
		p.advance()
	}
	if text.path == nil && text.kind == nullKind {
		return newComparison(subject, equal, text)
	}
	if text.kind != bytesKind {
		p.fail(text.start, errors.New("LIKE takes a pattern in single quotes"))
	}
	compiled, err := compilePattern(text.bytes, escape)
	p.fail(text.start, err)
	return &syntax{kind: likeSyntax, subject: subject, pattern: compiled}
}

func (p *parser) advance() {
	if p.err != nil {
		return
	}
	p.consumed = p.token.end
	if p.token = lex(p.text, p.consumed); p.token.kind == badToken {
		p.fail(p.token.start, errors.New(p.token.value))
	}
}

func (p *parser) since(start int) string { return p.text[start:max(start, p.consumed)] }

// sees reports whether the token is the given keyword or symbol.
func (p *parser) sees(word string) bool {
	return (p.token.kind == wordToken || p.token.kind == symbolToken) &&
		len(p.token.value) == len(word) && strings.EqualFold(p.token.value, word)
}

func (p *parser) accept(word string) bool {
	seen := p.sees(word)
	if seen {
		p.advance()
	}
	return seen
}

func (p *parser) require(word string) {
	if !p.accept(word) {
		p.expected(fmt.Sprintf("%q", word))
	}
}

func (p *parser) count(operands int) {
	if p.operands += operands; p.operands > maxOperands {
		p.fail(p.token.start, fault.New(fault.TooLarge, "over the limit of %d names and values", maxOperands))
	}
}

func (p *parser) expected(what string) {
	found := "the end"
	if p.token.kind != endToken {
		found = fmt.Sprintf("%q", shorten(p.text[p.token.start:p.token.end]))
	}
	p.fail(p.token.start, fmt.Errorf("expected %s, found %s", what, found))
}

// fail records err unless it is nil or comes after another.
func (p *parser) fail(offset int, err error) {
	if err != nil && p.err == nil {
		p.err = errorAt(p.text, offset, err)
		p.token = token{start: len(p.text), end: len(p.text)}
	}
}
