package hudi

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/internal/avrocol"
	"github.com/cached/cached/internal/compact"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/format"
)

// decode returns some columns of a data block's numbered records, which are in
// order. They are indexed as fields, and nil where the block lacks one.
func (b *block) decode(ctx context.Context, from pager, work *cache.Work, numbers []int32, fields []arrow.Field, columns []int) ([]arrow.Array, error) {
	if b.Type == parquetBlock {
		arrays, err := b.decodeParquet(ctx, work, numbers, fields, columns)
		return arrays, blame(b.log, err)
	}
	schema, err := b.schema()
	if err != nil {
		return nil, blame(b.log, err)
	}
	places := make(map[string]int, len(schema.Fields))
	for at, field := range schema.Fields {
		places[field.Name] = at
	}
	var present, stored []int
	for _, i := range columns {
		if at, ok := places[fields[i].Name]; ok {
			present, stored = append(present, i), append(stored, at)
		}
	}
	arrays := make([]arrow.Array, len(fields))
	if len(present) == 0 {
		return arrays, nil
	}
	decoder := avrocol.NewDecoder(schema, stored, len(numbers), work)
	var c avrocol.Cursor
	if err := b.eachRecord(ctx, from, work, numbers, &c, func() { decoder.ReadFront(&c) }); err != nil {
		return nil, err
	}
	return arrays, cpu.Do(ctx, func() error {
		decoded, err := decoder.Finish()
		for n := 0; n < len(present) && err == nil; n++ {
			arrays[present[n]], err = fit(decoded[n], fields[present[n]], work)
		}
		return blame(b.log, err)
	})
}

// decodeParquet reads only the row groups that hold some of the records.
func (b *block) decodeParquet(ctx context.Context, work *cache.Work, numbers []int32, fields []arrow.Field, columns []int) ([]arrow.Array, error) {
	stored, err := b.parquet.storedColumns()
	if err != nil {
		return nil, err
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return indexOf(stored, fields[i].Name) < 0 })
	reader, err := b.parquet.plan(fields, columns, nil, format.Whole(b.parquet.object))
	if err != nil {
		return nil, err
	}
	pieces := make([][]arrow.Array, len(fields))
	for _, group := range reader.RowGroups {
		var rows []int32
		for ; len(numbers) > 0 && int64(numbers[0]) < group.FirstRow+group.Rows; numbers = numbers[1:] {
			rows = append(rows, numbers[0]-int32(group.FirstRow))
		}
		if len(rows) == 0 {
			continue
		}
		held := work.Child()
		whole, err := reader.read(ctx, held, group, columns, true)
		if err == nil {
			err = cpu.Each(ctx, len(columns), func(n int) error {
				piece, err := compact.Take(whole[columns[n]], rows, work)
				pieces[columns[n]] = append(pieces[columns[n]], piece)
				return err
			})
		}
		if held.Release(); err != nil {
			return nil, err
		}
	}
	if len(numbers) > 0 {
		return nil, b.damaged("its row groups lack record %d", numbers[0])
	}
	arrays := make([]arrow.Array, len(fields))
	return arrays, cpu.Each(ctx, len(columns), func(n int) (err error) {
		if i := columns[n]; len(pieces[i]) == 1 {
			arrays[i] = pieces[i][0]
		} else if len(pieces[i]) > 1 {
			arrays[i], err = compact.Concat(pieces[i], work)
		}
		return err
	})
}

// deleteOrdering reads the ordering values of a delete block's numbered records.
func (b *block) deleteOrdering(ctx context.Context, from pager, work *cache.Work, numbers []int32, types []arrow.DataType) (ordering, error) {
	if len(types) == 0 {
		return nil, nil
	}
	d := deleteReader{types: types}
	values := make([]orderValue, 0, len(numbers)*len(types))
	err := b.eachRecord(ctx, from, work, numbers, &d.Cursor, func() {
		d.next()
		values = append(values, d.values...)
	})
	o := make(ordering, len(types))
	for i := range o {
		o[i] = func(record int) orderValue { return values[record*len(types)+i] }
	}
	return o, err
}
