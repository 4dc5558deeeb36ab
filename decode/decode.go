// Package decode turns Parquet column chunks into Arrow arrays.
package decode

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/mem"
	"github.com/cached/cached/internal/recipe"
)

// Revision changes whenever the same bytes and recipe would decode differently.
const Revision = 1

// Column decodes one column of one row group.
func Column(column *recipe.Column, chunks []recipe.Chunk, data [][]byte, rows int64, keep []recipe.RowRange, alloc mem.Allocator) (arrow.Array, error) {
	return nil, errors.ErrUnsupported
}

// Estimate returns the likely bytes of Column's result plus its scratch.
func Estimate(column *recipe.Column, chunks []recipe.Chunk, rows int64) int64 {
	return 0
}
