package predicate

import (
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/arraydata"
)

// A pair compares two columns.
type pair struct {
	*origin
	sides [2]side
	op    comparison
	zone  *time.Location
}

// A side is a column, or the one key that Assume found it to have.
type side struct {
	*column
	fixed Value
}

func (p *pair) reads() []*column {
	var columns []*column
	for _, s := range p.sides {
		if !s.fixed.Known() {
			columns = append(columns, s.column)
		}
	}
	return columns
}

func (p *pair) keep(e *evaluator, live []uint64) (err error) {
	var data [2]arrow.ArrayData
	var read [2]func(row int) Value
	for i, s := range p.sides {
		if s.fixed.Known() {
			read[i] = func(int) Value { return s.fixed }
			continue
		}
		if data[i], err = e.present(s.column, live); data[i] == nil {
			return err
		}
		read[i] = keyReader(data[i])
	}
	order := p.order()
	switch width := plainWidth(data[0]); {
	case width == 4 && plainWidth(data[1]) == 4 && p.sharesKeys():
		keepOrdered(arraydata.Values[int32](data[0]), arraydata.Values[int32](data[1]), p.op, live)
	case width == 8 && plainWidth(data[1]) == 8 && p.sharesKeys():
		keepOrdered(arraydata.Values[int64](data[0]), arraydata.Values[int64](data[1]), p.op, live)
	default:
		keepRows(live, func(row int) bool { return p.op.holds(order(read[0](row), read[1](row))) })
	}
	return nil
}

func (p *pair) sharesKeys() bool { return p.sides[0].sharesKeys(p.sides[1].domain) }

// plainWidth returns the width of an array of signed integers, else 0.
func plainWidth(data arrow.ArrayData) int {
	if data == nil || data.DataType().ID() == arrow.DICTIONARY {
		return 0
	}
	if d := domainOf(data.DataType()); !d.float && !d.unsigned {
		return d.width
	}
	return 0
}

// order returns a function that compares a key of the left with one of the right.
func (p *pair) order() func(left, right Value) int {
	left, right := p.sides[0], p.sides[1]
	if p.sharesKeys() {
		return Value.Compare
	}
	// As with a literal, an exact number is rounded to the float's type, and a
	// clock time becomes an instant.
	if left.float || right.zoned == left.zoned && !right.float || left.zoned {
		return func(a, b Value) int { return left.orderAgainst(a, right.literalOf(b), p.zone) }
	}
	return func(a, b Value) int { return -right.orderAgainst(b, left.literalOf(a), p.zone) }
}

// literalOf takes a key of a column that stores integers.
func (c *column) literalOf(key Value) literal {
	exact := new(big.Rat).SetInt(key.Decimal())
	return literal{kind: c.kind, exact: exact.Mul(exact, c.step), zoned: c.zoned}
}

func (c *column) orderAgainst(key Value, l literal, zone *time.Location) int {
	from, above := c.locate(l, zone)
	return int(bit(key.Compare(above) >= 0)) - int(bit(key.Compare(from) < 0))
}

// fix returns the pair with the side that the evaluator has, if any, read once.
func (p *pair) fix(e *evaluator) (node, error) {
	fixed := *p
	for i, s := range p.sides {
		if s.fixed.Known() || !e.has(s.path[0]) {
			continue
		}
		live := []uint64{1}
		data, err := e.present(s.column, live)
		if err != nil || live[0] == 0 {
			return &constant{p.origin, false}, err
		}
		key := keyReader(data)(0)
		key.bytes = strings.Clone(key.bytes)
		fixed.sides[i].fixed = key
	}
	return &fixed, nil
}

// keyReader reads rows that are not null. Strings are borrowed from the array.
func keyReader(data arrow.ArrayData) func(row int) Value {
	d := domainOf(data.DataType())
	switch {
	case data.DataType().ID() == arrow.DICTIONARY:
		index, entry := arraydata.Indices(data), keyReader(data.Dictionary())
		return func(row int) Value { return entry(int(index(row))) }
	case d.kind == bytesKind:
		read := arraydata.Strings(data)
		return func(row int) Value { return Value{kind: bytesValue, bytes: borrow(read(row))} }
	case d.kind == boolKind:
		values := arraydata.Buffer(data, 1)
		return func(row int) Value { return Int(int64(arraydata.Word(values, data.Offset()+row) & 1)) }
	case d.float:
		read := arraydata.Floats(data)
		return func(row int) Value { return Int(floatKey(read(row))) }
	case d.width > 8:
		read := arraydata.Wide(data)
		return func(row int) Value {
			if small, ok := read(row).Int64(); ok {
				return Int(small)
			}
			return Decimal(read(row).Big())
		}
	}
	read := arraydata.Integers(data, d.width, !d.unsigned)
	if d.unsigned {
		return func(row int) Value { return Uint(uint64(read(row))) }
	}
	return func(row int) Value { return Int(read(row)) }
}
