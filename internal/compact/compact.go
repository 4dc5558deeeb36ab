// Package compact copies rows of Arrow arrays into new buffers.
package compact

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/mem"
)

var errUnfinished = fault.New(fault.Unsupported, "compaction is not implemented")

type Selection struct{}

func Select(keep []byte, rows, count int) *Selection { return nil }
func (*Selection) Apply(a arrow.Array, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Filter(a arrow.Array, keep []byte, count int, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Concat(arrays []arrow.Array, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Take(a arrow.Array, indices []int32, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Nulls(t arrow.DataType, rows int, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Repeat(oneRow arrow.Array, rows int, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
func Relayout(a arrow.Array, to arrow.DataType, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errUnfinished
}
