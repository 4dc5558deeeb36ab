package infer

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/textencode/internal/record"
	"github.com/cached/cached/textencode/internal/spell"
)

const maxDecimalDigits = 38

// A Case is a column, or a place inside one, whose type and style are to be settled.
type Case struct {
	Name     string
	Evidence *Evidence
	// Type is nil unless it is declared. Settle sets it, and Style.
	Type  arrow.DataType
	Style record.Style

	kind Kinds
}

// A Judge settles all the columns of a file together, since one can show how to read another.
type Judge struct {
	Sample    *record.Sample
	Delimiter byte
	// Mark is the decimal mark, or 0 if it has to be found.
	Mark  byte
	Notes []string

	showsPoint, showsComma bool
	showsOrder             [3]bool
}

// KindOf returns the kind of value that a declared type holds.
func KindOf(t arrow.DataType) Kinds {
	switch id := t.ID(); {
	case arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id):
		return Number
	case id == arrow.DATE32 || id == arrow.TIMESTAMP:
		return Moment
	case id == arrow.BOOL:
		return Bool
	}
	return 0
}

// Settle gives each case its type and style, or fails where that would be a guess that can misread.
func (j *Judge) Settle(cases []*Case) error {
	for _, c := range cases {
		if c.kind = c.Evidence.Kind(); c.Type != nil {
			c.kind = KindOf(c.Type)
		}
		j.learn(c.Evidence, c.kind)
	}
	for _, c := range cases {
		var err error
		guess := arrow.DataType(arrow.BinaryTypes.String)
		switch e := c.Evidence; {
		case c.kind == Number:
			guess, err = j.number(c)
		case c.kind == Moment:
			guess, err = j.moment(c)
		case c.Type != nil:
		case c.kind == Bool:
			guess = arrow.FixedWidthTypes.Boolean
		case c.kind == Clock:
			guess = &arrow.Time64Type{Unit: e.unit()}
		case e.Values == 0:
			guess, c.Style.Comma = arrow.Null, j.prefersComma()
		default:
			j.noteText(c)
		}
		if err != nil {
			return err
		}
		if c.Type == nil {
			c.Type = guess
		}
	}
	return nil
}

func (j *Judge) learn(e *Evidence, kind Kinds) {
	switch {
	case kind == Number && !e.point.code && !e.comma.code:
		j.showsPoint = j.showsPoint || e.comma.misfit.seen && !e.point.misfit.seen
		j.showsComma = j.showsComma || e.point.misfit.seen && !e.comma.misfit.seen && e.comma.marked
	case kind == Moment && e.shows[spell.DayFirst] != e.shows[spell.MonthFirst]:
		j.showsOrder[orderOf(e.shows)] = true
	}
}

func (j *Judge) prefersComma() bool {
	return j.Mark == ',' || j.Mark == 0 && j.showsComma && !j.showsPoint
}

func orderOf(shows [3]bool) spell.Order {
	switch {
	case shows[spell.DayFirst] == shows[spell.MonthFirst]:
		return spell.Unordered
	case shows[spell.DayFirst]:
		return spell.DayFirst
	}
	return spell.MonthFirst
}

func (j *Judge) note(c *Case, s sighting, why string) {
	if c.Type == nil {
		j.Notes = append(j.Notes, fmt.Sprintf("line %d: column %q is kept as text, because %s %s", j.Sample.Line(s.at), c.Name, s.value, why))
	}
}

var kindNames = [kindCount]string{"a date or timestamp", "a boolean", "a number", "a time"}

func (j *Judge) noteText(c *Case) {
	e := c.Evidence
	for i := range kindCount {
		if 2*e.count(i) > e.Values {
			j.note(c, e.misses[i], "is not "+kindNames[i])
			return
		}
	}
	if e.almost.seen {
		j.note(c, e.almost, "is not a plain number or a full date")
	}
}

func (j *Judge) number(c *Case) (arrow.DataType, error) {
	e := c.Evidence
	switch notPoint, notComma := e.point.misfit, e.comma.misfit; {
	case j.Mark != 0:
		c.Style.Comma = j.Mark == ','
	case c.Type == nil && e.point.code && e.comma.code:
		return arrow.BinaryTypes.String, nil
	case notPoint.seen && notComma.seen:
		if c.Style.Comma = j.prefersComma(); notComma.at > notPoint.at {
			notPoint = notComma
		}
		j.note(c, notPoint, "has another decimal mark than the values before it")
		return arrow.BinaryTypes.String, nil
	case notPoint.seen && !e.comma.marked && !j.showsComma && c.Type == nil:
		return arrow.BinaryTypes.String, nil
	case notPoint.seen && e.comma.marked && j.Delimiter == ',':
		return nil, j.Sample.Errorf(notPoint.at, "column %q: %s may be a number with a decimal comma, or a list: set the option decimal_separator to , or .", c.Name, notPoint.value)
	case notPoint.seen || notComma.seen:
		c.Style.Comma = notPoint.seen
	case !e.twoWays.seen || j.showsPoint != j.showsComma:
		c.Style.Comma = j.prefersComma()
	case j.Delimiter != ',' && (e.twoWaysComma || j.Delimiter == ';'):
		return nil, j.Sample.Errorf(e.twoWays.at, "column %q: %s may have a decimal mark or a thousands separator: set the option decimal_separator to . or ,", c.Name, e.twoWays.value)
	}
	r := &e.point
	if c.Style.Comma {
		r = &e.comma
	}
	c.Style.Rounded = r.rounded
	return r.dataType(), nil
}

func (r *reading) dataType() arrow.DataType {
	switch {
	case r.code:
	case !r.fractional && !r.wide:
		return arrow.PrimitiveTypes.Int64
	case r.rounded || r.fractional && !r.precise:
		return arrow.PrimitiveTypes.Float64
	case r.whole+r.fraction <= maxDecimalDigits:
		return &arrow.Decimal128Type{Precision: maxDecimalDigits, Scale: int32(r.fraction)}
	}
	return arrow.BinaryTypes.String
}

func (j *Judge) moment(c *Case) (arrow.DataType, error) {
	e := c.Evidence
	if c.Type == nil && e.zoned.seen && e.unzoned.seen {
		if e.zoned.at > e.unzoned.at {
			j.note(c, e.zoned, "has a time zone and the values before it have none")
		} else {
			j.note(c, e.unzoned, "has no time zone and the values before it have one")
		}
		return arrow.BinaryTypes.String, nil
	}
	if c.Style.Order = orderOf(e.shows); !e.shows[spell.DayFirst] && !e.shows[spell.MonthFirst] {
		c.Style.Order = orderOf(j.showsOrder)
	}
	switch {
	case e.swappable.seen && c.Style.Order == spell.Unordered:
		return nil, j.Sample.Errorf(e.swappable.at, "column %q: %s may have the day or the month first: set the option date_format, such as %s",
			c.Name, e.swappable.value, "%d/%m/%Y or %m/%d/%Y")
	case !e.timed:
		return arrow.FixedWidthTypes.Date32, nil
	case e.zoned.seen:
		return &arrow.TimestampType{Unit: e.unit(), TimeZone: "UTC"}, nil
	}
	return &arrow.TimestampType{Unit: e.unit()}, nil
}

func (e *Evidence) unit() arrow.TimeUnit {
	if e.digits > 6 {
		return arrow.Nanosecond
	}
	return arrow.Microsecond
}
