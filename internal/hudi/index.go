package hudi

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/internal/arraydata"
	"github.com/cached/cached/internal/avrocol"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/source"
)

// prefixBytes is the length that precedes each record of an Avro block.
const prefixBytes = 4

// index returns where in the content of an Avro or delete block each record
// begins, and then where the last one ends. With it, a row group goes straight
// to its own records.
func (b *block) index(ctx context.Context, from pager, parent *cache.Work) ([]uint32, error) {
	return b.offsets.get(func() ([]uint32, error) {
		work := parent.Child()
		defer work.Release()
		want := cache.Want{
			Key: source.KeysOf(b.log).Named(cache.Metadata, "hudi/index/"+strconv.FormatInt(b.Offset, 10)), Revision: revision,
			Parse: parseWords,
		}
		parsed, err := from.env.Source.Metadata(ctx, work, want, func(ctx context.Context) ([]byte, error) {
			if b.Type == deleteBlock {
				return b.indexDeletes(ctx, from.window(work, b.log))
			}
			return b.indexRecords(ctx, from.window(work, b.log))
		})
		offsets, _ := parsed.([]uint32)
		return offsets, err
	})
}

func parseWords(data []byte) (any, int64, error) {
	return slices.Clone(arraydata.Cast[uint32](data)), int64(len(data)), nil
}

// indexRecords steps from length to length, and decodes nothing.
func (b *block) indexRecords(ctx context.Context, w *window) ([]byte, error) {
	index, err := w.parent.Alloc(4 * (int(b.Count) + 1))
	if err != nil {
		return nil, err
	}
	offsets, start, end := arraydata.Cast[uint32](index), b.Content.Offset, b.Content.Offset+b.Content.Length
	at, record := start+openingBytes, 0
	for record < int(b.Count) && end-at >= prefixBytes {
		if err := w.move(ctx, at, at+prefixBytes, end); err != nil {
			return nil, err
		}
		for ; record < int(b.Count) && at+prefixBytes <= min(end, w.end); record++ {
			offsets[record] = uint32(at - start)
			at += prefixBytes + int64(binary.BigEndian.Uint32(w.bytes(at, at+prefixBytes)))
		}
	}
	if record < int(b.Count) || at != end {
		return nil, b.damaged("the lengths of its %d records do not add up to its %d bytes", b.Count, b.Content.Length)
	}
	offsets[record] = uint32(at - start)
	return index, nil
}

func (b *block) indexDeletes(ctx context.Context, w *window) (index []byte, err error) {
	start := b.Content.Offset + openingBytes
	data, err := w.read(ctx, start, start+int64(b.Count), 0)
	if err != nil {
		return nil, err
	}
	err = cpu.Do(ctx, func() error {
		var d deleteReader
		d.Reset(data)
		d.Each(func() {
			index = binary.NativeEndian.AppendUint32(index, uint32(openingBytes+d.Offset()))
			d.next()
		})
		index = binary.NativeEndian.AppendUint32(index, uint32(openingBytes+d.Offset()))
		return d.failure(b)
	})
	return index, err
}

// records returns how many records the block has.
func (b *block) records(ctx context.Context, from pager, work *cache.Work) (int, error) {
	if b.Type != deleteBlock {
		return int(b.dataRecords()), nil
	}
	offsets, err := b.index(ctx, from, work)
	return len(offsets) - 1, err
}

// eachRecord calls read with a cursor on each of the numbered records, which are in order.
func (b *block) eachRecord(ctx context.Context, from pager, work *cache.Work, numbers []int32, c *avrocol.Cursor, read func()) error {
	offsets, err := b.index(ctx, from, work)
	if err != nil || len(numbers) == 0 {
		return err
	}
	skip := int64(0)
	if b.Type == avroBlock {
		skip = prefixBytes
	}
	span := func(number int32) (start, end int64) {
		return b.Content.Offset + int64(offsets[number]) + skip, b.Content.Offset + int64(offsets[number+1])
	}
	_, limit := span(numbers[len(numbers)-1])
	w := from.window(work, b.log)
	defer w.close()
	for len(numbers) > 0 && err == nil {
		start, end := span(numbers[0])
		if err := w.move(ctx, start, end, limit); err != nil {
			return err
		}
		err = cpu.Do(ctx, func() error {
			for ; len(numbers) > 0; numbers = numbers[1:] {
				start, end := span(numbers[0])
				if start < end && !w.covers(start, end) {
					break
				}
				c.Reset(w.bytes(start, end))
				if read(); c.Err() != nil {
					return b.damaged("record %d: %w", numbers[0], c.Err())
				}
			}
			return nil
		})
	}
	return err
}
