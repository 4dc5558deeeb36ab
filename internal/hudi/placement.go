package hudi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/decode"
	"github.com/cached/cached/internal/arraydata"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/format"
	"github.com/cached/cached/internal/mem"
	"github.com/cached/cached/internal/source"
)

const (
	// New rows come in batches of about batchBytes of log, and at most batchRows.
	batchBytes = 32 << 20
	batchRows  = 256 << 10
	// maxKeyedRecords keeps a placement within one buffer.
	maxKeyedRecords = 100_000_000
)

// A placement gives log records the row numbers that their writer did not.
//
// It holds the count of steps, where each step's records start and the last
// ends, and then each record's block, number and row, in the order of the logs.
type placement []uint32

const placedWords = 3

// batching says how the rows that only the logs have are divided into steps.
type batching struct {
	// first is the index of the first batch, which follows the row groups.
	first, rows, count int
}

// planBatches allows for every record being new, so it needs none to be read.
func (f *sliceFile) planBatches() error {
	var records, bytes int64
	for _, b := range f.blocks {
		if b.Type != deleteBlock {
			records, bytes = records+b.dataRecords(), bytes+b.Content.Length
		}
		if err := checkKeyedRecords(records); err != nil {
			return err
		}
	}
	rows := max(1, min(batchRows, records, records*batchBytes/max(bytes, 1)))
	f.batches = batching{rows: int(rows), count: int((records + rows - 1) / rows)}
	if f.baseRows() > 0 {
		groups := f.base.footer.Layout()
		f.batches.first = groups[len(groups)-1].Index + 1
	}
	return nil
}

func (p placement) changes(index int, blocks []*block, alloc mem.Allocator) (changes []*change, err error) {
	starts, records := p[1:p[0]+2], p[p[0]+2:]
	for records = records[placedWords*starts[index] : placedWords*starts[index+1]]; len(records) > 0; {
		count := 1
		for placedWords*count < len(records) && records[placedWords*count] == records[0] {
			count++
		}
		c, err := newChange(blocks[records[0]], count, alloc)
		if err != nil {
			return nil, err
		}
		for n := range count {
			c.numbers[n], c.rows[n], records = int32(records[1]), int32(records[2]), records[placedWords:]
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// placementKey leaves out the ordering columns, so that every query shares one.
func (s *split) placementKey() cache.Key {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %t %q %s", decode.Revision, s.HasBase(), s.rules.Key, s.options.conversions)
	return source.KeysOf(s.Lead()).Named(cache.Metadata, "hudi/placement/"+sumWithBlocks(hash, s.blocks))
}

// placementCost estimates the memory that place will take.
func (s *split) placementCost() (bytes int64) {
	if s.env.Source.Has(s.placementKey()) {
		return 0
	}
	const keyBytes, tableBytes = 40, 56
	for _, b := range s.blocks {
		bytes += b.likelyRecords() * (keyBytes + tableBytes)
	}
	return bytes + keyBytes*s.baseRows()*int64(keyReads())/int64(max(s.batches.first, keyReads()))
}

// keyReads is how many row groups' keys are in memory at once.
func keyReads() int { return min(8, 2*cpu.Cores()) }

// place matches the keys of the whole slice, once.
func (s *split) place(ctx context.Context, parent *cache.Work) (placement, error) {
	return s.placement.get(func() (placement, error) {
		work := parent.Child()
		defer work.Release()
		want := cache.Want{Key: s.placementKey(), Revision: revision, Parse: parseWords}
		parsed, err := s.env.Source.Metadata(ctx, work, want, func(ctx context.Context) ([]byte, error) {
			keys, err := s.readLogKeys(ctx, work)
			if err == nil && s.base != nil {
				err = s.matchBaseKeys(ctx, work, keys)
			}
			if err != nil {
				return nil, err
			}
			return s.layOut(keys, work)
		})
		words, _ := parsed.([]uint32)
		return words, err
	})
}

func (s *split) readLogKeys(ctx context.Context, work *cache.Work) (*keyTable, error) {
	lists := make([]keyList, len(s.blocks))
	err := cpu.Parallel(len(lists), parallelLogs, func(i int) (err error) {
		lists[i], err = s.readKeys(ctx, work, s.blocks[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	var keys *keyTable
	err = cpu.Do(ctx, func() (err error) {
		keys, err = newKeyTable(lists, work)
		return err
	})
	return keys, err
}

func checkKeyedRecords(count int64) error {
	if count > maxKeyedRecords {
		return fault.New(fault.TooLarge, "the slice has %d log records to merge by key, over the limit of %d: compact it", count, maxKeyedRecords)
	}
	return nil
}

func (s *split) readKeys(ctx context.Context, work *cache.Work, b *block) (list keyList, err error) {
	count, err := b.records(ctx, s.pager, work)
	if err != nil || count == 0 {
		return list, err
	}
	all, err := allocInts(work, count)
	if err != nil {
		return list, err
	}
	for n := range all {
		all[n] = int32(n)
	}
	if b.Type == deleteBlock {
		return s.readDeletedKeys(ctx, work, b, all)
	}
	columns, err := b.decode(ctx, s.pager, work, all, textFields(s.rules.Key), []int{0})
	if err != nil {
		return list, err
	}
	if columns[0] == nil || columns[0].NullN() > 0 {
		return list, b.damaged("a record has no %s to be merged by", s.rules.Key)
	}
	return keyList{arraydata.Offsets[int32](columns[0].Data()), arraydata.Buffer(columns[0].Data(), 2)}, nil
}

func (s *split) readDeletedKeys(ctx context.Context, work *cache.Work, b *block, numbers []int32) (list keyList, err error) {
	if list.offsets, err = allocInts(work, len(numbers)+1); err != nil {
		return list, err
	}
	if list.text, err = work.Alloc(int(b.Count)); err != nil {
		return list, err
	}
	list.offsets, list.text = append(list.offsets[:0], 0), list.text[:0]
	var d deleteReader
	err = b.eachRecord(ctx, s.pager, work, numbers, &d.Cursor, func() {
		d.next()
		list.text = append(list.text, d.key...)
		list.offsets = append(list.offsets, int32(len(list.text)))
	})
	return list, err
}

func (s *split) matchBaseKeys(ctx context.Context, work *cache.Work, keys *keyTable) error {
	reader, err := s.base.plan(textFields(s.rules.Key), []int{0}, nil, format.Whole(s.Base))
	if err != nil {
		return err
	}
	return cpu.Parallel(len(reader.RowGroups), keyReads(), func(i int) error {
		group, held := reader.RowGroups[i], work.Child()
		defer held.Release()
		columns, err := reader.read(ctx, held, group, reader.Output, false)
		if err != nil {
			return err
		}
		if columns[0].NullN() > 0 {
			return fault.New(fault.BadData, "a row of row group %d has no %s to be merged by", group.Index, s.rules.Key)
		}
		return cpu.Do(ctx, func() error {
			keys.match(group.Index, keyList{arraydata.Offsets[int32](columns[0].Data()), arraydata.Buffer(columns[0].Data(), 2)})
			return nil
		})
	})
}

// layOut gives the keys that met no base row new ones, and sorts the records by step.
func (s *split) layOut(keys *keyTable, alloc mem.Allocator) ([]byte, error) {
	steps, added := s.batches.first+s.batches.count, 0
	next := make([]uint32, steps+1)
	keys.each(func(block, _ int, at *seat) {
		if *at == unseated && s.blocks[block].Type != deleteBlock {
			*at = seatOf(s.batches.first+added/s.batches.rows, added%s.batches.rows)
			added++
		}
	})
	keys.each(func(_, _ int, at *seat) {
		if *at != unseated {
			next[at.step()+1]++
		}
	})
	for i := range steps {
		next[i+1] += next[i]
	}
	encoded, err := alloc.Alloc(4 * (steps + 2 + placedWords*int(next[steps])))
	if err != nil {
		return nil, err
	}
	words := arraydata.Cast[uint32](encoded)
	words[0] = uint32(steps)
	records := words[1+copy(words[1:], next):]
	keys.each(func(block, number int, at *seat) {
		if *at != unseated {
			record := records[placedWords*next[at.step()]:]
			record[0], record[1], record[2] = uint32(block), uint32(number), uint32(*at&math.MaxUint32)
			next[at.step()]++
		}
	})
	return encoded, nil
}
