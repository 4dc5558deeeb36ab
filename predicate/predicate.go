// Package predicate implements the `where` language.
package predicate

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/mem"
)

var errUnfinished = fault.New(fault.Unsupported, "where is not implemented")

// Expr is a parsed predicate.
type Expr struct{}

// Bound is a predicate bound to a schema.
type Bound struct{}

func Parse(where string) (*Expr, error) { return nil, errUnfinished }
func (*Expr) Bind(schema *arrow.Schema, zone *time.Location) (*Bound, error) {
	return nil, errUnfinished
}
func (*Bound) Columns() []int { return nil }
func (*Bound) String() string { return "" }
func (*Bound) Eval(columns []arrow.Array, rows int, alloc mem.Allocator) (keep []byte, count int, err error) {
	return nil, 0, errUnfinished
}
func (*Bound) Assume(constants []arrow.Array) (rest *Bound, possible bool, err error) {
	return nil, false, errUnfinished
}
func (*Bound) MayMatch(stats func(path []int) Stats) (may bool, why string) { return true, "" }
func (*Bound) Paths() [][]int                                               { return nil }
func (*Bound) EqualityPaths() [][]int                                       { return nil }
