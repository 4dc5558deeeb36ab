package infer

// A Habit is a spelling of which a column has shown enough: more values like
// it need only be counted, which spares a survey most of its work.
type Habit uint8

// The habits. Numbers are plain, with no leading zero and no more digits than a
// float64 holds. Moments are in ISO 8601, to the microsecond at most.
const (
	NoHabit Habit = iota
	Integers
	Floats
	Dates
	Timestamps
	ZonedTimestamps
	// Words is any value at all, in a column that is text by a wide margin.
	Words
)

var habitKinds = [...]Kinds{Integers: Number, Floats: Number, Dates: Moment, Timestamps: Moment, ZonedTimestamps: Moment, Words: 0}

// Habit returns the spelling whose values would add nothing to the evidence.
func (o *Observer) Habit(e *Evidence) Habit {
	switch numbers, moments := e.counts[Number] > 0, e.counts[Moment] > 0; {
	case e.Values >= distinctTries && 10*e.counts[0] > 9*e.Values:
		return Words
	case !e.NonYears || o.Formats.Date != nil || o.Formats.Timestamp != nil:
	case numbers && e.point.marked && e.comma.misfit.seen:
		return Floats
	case numbers:
		return Integers
	case moments && e.zoned.seen:
		return ZonedTimestamps
	case moments && e.timed:
		return Timestamps
	case moments:
		return Dates
	}
	return NoHabit
}

// Count adds values that have the column's habit.
func (e *Evidence) Count(habit Habit, values, bytes int) {
	e.counts[habitKinds[habit]] += values
	e.Values, e.Bytes, e.counted = e.Values+values, e.Bytes+bytes, e.counted || habitKinds[habit] == Number
}

// NeedsDigits reports whether the type depends on the digits of values that were only counted.
func (e *Evidence) NeedsDigits() bool {
	exact := func(r *reading) bool { return r.fractional && r.precise && !r.rounded }
	return e.counted && e.Kind() == Number && (exact(&e.point) || exact(&e.comma))
}
