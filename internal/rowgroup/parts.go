package rowgroup

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/decode"
	"github.com/cached/cached/internal/compact"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/flat"
	"github.com/cached/cached/internal/format"
)

// The data of views, up to this size, costs little to take along.
const smallDataBytes = 16 << 10

// parts reads a row group a run of rows at a time.
type parts struct {
	*Reader
	// passing are the columns that will not be kept, and so are never decoded whole.
	passing []int
	step    int

	work, encoded *cache.Work
	// Each column that has been opened is in one of these.
	whole   []arrow.Array
	cursors []*decode.Cursor
}

func (p *parts) read(ctx context.Context, work *cache.Work, yield func(format.Rows, *cache.Work) error) error {
	ranges, err := p.narrow(ctx, work)
	if err != nil {
		return err
	}
	if ranges != nil {
		held := work.Child()
		rows, err := p.Reader.read(ctx, held, ranges)
		if err != nil {
			return err
		}
		return yield(rows, held)
	}
	p.work, p.encoded = work, work.Child()
	defer p.encoded.Release()
	p.whole, p.cursors = make([]arrow.Array, len(p.plan.Columns)), make([]*decode.Cursor, len(p.plan.Columns))

	opened := p.plan.Output
	if where := p.plan.Predicate; where != nil {
		opened = where.Columns()
	}
	late := slices.DeleteFunc(slices.Clone(p.plan.Output), func(i int) bool { return slices.Contains(opened, i) })
	if err := p.open(ctx, opened, 0); err != nil {
		return err
	}
	for start := 0; start < int(p.group.Rows); start += p.step {
		held, rows := work.Child(), p.rowsFrom(start)
		if err := p.take(ctx, held, opened, start, rows); err != nil {
			return err
		}
		if err := rows.Filter(ctx, p.plan.Predicate, held); err != nil {
			return err
		}
		if rows.Passing() == 0 {
			held.Release()
			continue
		}
		if len(late) > 0 {
			if err := p.open(ctx, late, start); err != nil {
				return err
			}
			if err := p.take(ctx, held, late, start, rows); err != nil {
				return err
			}
			opened, late = slices.Concat(opened, late), nil
		}
		if p.isSparse(rows) {
			if rows, held, err = p.shrink(ctx, rows, held); err != nil {
				return err
			}
		}
		if err := yield(rows, held); err != nil {
			return err
		}
	}
	return nil
}

func (p *parts) rowsFrom(start int) format.Rows {
	width := len(p.plan.Columns)
	return format.Rows{Columns: make([]arrow.Array, width), Shares: make([]float64, width), Count: min(p.step, int(p.group.Rows)-start)}
}

// open readies columns to be taken from the row start on. Earlier rows are
// decoded too, so that damage fails the scan just as it would a whole read.
func (p *parts) open(ctx context.Context, columns []int, start int) error {
	var passing, kept []int
	for _, i := range columns {
		if slices.Contains(p.passing, i) {
			passing = append(passing, i)
		} else {
			kept = append(kept, i)
		}
	}
	steps := []func() error{
		func() error { return p.Load(ctx, p.work, kept, nil, p.whole) },
		func() error { return p.openCursors(ctx, passing) },
	}
	err := cpu.Parallel(len(steps), len(steps), func(n int) error { return steps[n]() })
	for at := 0; at < start && err == nil; at += p.step {
		dropped := p.work.Child()
		err = p.take(ctx, dropped, passing, at, p.rowsFrom(at))
		dropped.Release()
	}
	return err
}

func (p *parts) openCursors(ctx context.Context, columns []int) error {
	if len(columns) == 0 {
		return nil
	}
	for _, i := range columns {
		p.source.Forgo(p.work, p.wants[i].Want)
	}
	data, err := p.fetch(ctx, p.encoded.Child(), columns)
	if err != nil {
		return err
	}
	return cpu.Each(ctx, len(columns), func(n int) (err error) {
		i := columns[n]
		p.cursors[i], err = decode.NewCursor(p.plan.Columns[i], p.group.Chunks[i], data[n], p.group.Rows, p.work)
		return p.blame(err)
	})
}

// take sets columns of the part that begins at the row start.
func (p *parts) take(ctx context.Context, held *cache.Work, columns []int, start int, into format.Rows) error {
	return cpu.Each(ctx, len(columns), func(n int) (err error) {
		i := columns[n]
		if p.cursors[i] != nil {
			into.Columns[i], err = p.cursors[i].Next(into.Count, held)
			return p.blame(err)
		}
		slice := array.NewSlice(p.whole[i], int64(start), int64(start+into.Count))
		if slice.Len() < p.whole[i].Len() && holdsViewData(slice.Data()) {
			// A slice of views would take all of their data along, in every part.
			into.Columns[i], err = compact.Concat([]arrow.Array{slice}, held)
			return err
		}
		into.Columns[i], into.Shares[i] = slice, float64(slice.Len())/float64(p.whole[i].Len())
		return nil
	})
}

func holdsViewData(data arrow.ArrayData) bool {
	_, isView := data.DataType().(arrow.BinaryViewDataType)
	return isView && flat.Size(data) > int64(data.Buffers()[1].Len())+smallDataBytes || slices.ContainsFunc(data.Children(), holdsViewData)
}

// isSparse reports whether so few rows pass that copying them now is cheap. The
// part's buffers can then be used again without waiting for the reader.
func (p *parts) isSparse(rows format.Rows) bool {
	return rows.Passing() <= rows.Count/8 && !slices.ContainsFunc(p.plan.Output, func(i int) bool {
		return compact.HasLargeDictionary(rows.Columns[i].Data())
	})
}

// shrink replaces a part with the rows of it that pass.
func (p *parts) shrink(ctx context.Context, rows format.Rows, held *cache.Work) (format.Rows, *cache.Work, error) {
	defer held.Release()
	copies := p.work.Child()
	passing := format.Rows{Columns: make([]arrow.Array, len(rows.Columns)), Count: rows.Kept, Filtered: true}
	return passing, copies, cpu.Do(ctx, func() (err error) {
		selection := compact.Select(rows.Keep, rows.Count, rows.Kept)
		for _, i := range p.plan.Output {
			if passing.Columns[i], err = selection.Copy(rows.Columns[i], copies); err != nil {
				return err
			}
		}
		return nil
	})
}
