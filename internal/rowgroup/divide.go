package rowgroup

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/decode"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/format"
	"github.com/cached/cached/internal/recipe"
)

const (
	// A few parts should fit the processor's last cache, and each should be
	// worth a client's fixed cost for a batch.
	maxPartBytes   = 2 << 20
	partsPerBudget = 64
	maxPartsAhead  = 8
	aheadPerBudget = 32
	// Parts start on whole words of a bitmap.
	partAlignment = 64
	// Each column of a batch costs about as much as decoding this many bytes.
	columnOverhead = 32 << 10
)

// A sorting says which of the columns that are not cached have to be decoded whole.
type sorting struct {
	// passing are the others.
	passing                  []int
	passingBytes, wholeBytes int64
	fetches                  bool
}

// Divide implements format.Divisible. Only columns that the cache keeps need to
// be decoded whole: the others would take many times the memory for nothing.
func (r *Reader) Divide(account *cache.Account) *format.Division {
	work := account.Begin()
	defer work.Release()
	s := r.sort(work)
	partBytes := max(1, min(maxPartBytes, account.Budget()/partsPerBudget))
	// Whole columns are held until the last part is read, which a small saving is not worth.
	if s.passingBytes <= max(partBytes/4, s.wholeBytes) || r.group.Rows <= 0 {
		return nil
	}
	// What each part does again should add at most half to the work.
	affordable := s.passingBytes / (2 * r.repeatedBytes(min(columnOverhead, 1+partBytes/16)))
	count := max(1, min((s.passingBytes+partBytes-1)/partBytes, affordable, format.MaxParts))
	partBytes = s.passingBytes / count
	p := &parts{Reader: r, passing: s.passing, step: int((r.group.Rows+count-1)/count+partAlignment-1) &^ (partAlignment - 1)}

	// Many cores are no reason to spend a small budget on parts that only wait.
	ahead := max(2, min(int64(cpu.Cores()), maxPartsAhead, account.Budget()/aheadPerBudget/max(1, partBytes)))
	// Beside the parts that wait, one is being made and one is with the reader.
	saved := s.passingBytes - min(count, ahead+2)*partBytes
	if r.indexesPay(work) {
		saved = min(saved, s.passingBytes/2) // up to half of the rows may be read at once
	}
	cost := r.Cost()
	cost.New -= min(saved, cost.New)
	return &format.Division{Cost: cost, Ahead: int(ahead) * p.step, PartBytes: partBytes, Fetches: s.fetches, Read: p.read}
}

// sort also tells the wants of the columns that will be kept what to expect.
func (r *Reader) sort(work *cache.Work) (s sorting) {
	var keptBytes int64
	for i, column := range r.plan.Columns {
		if column == nil || r.source.Has(r.wants[i].Key) {
			continue
		}
		chunks, farthest := r.group.Chunks[i], inMemory
		for _, chunk := range chunks {
			farthest = max(farthest, r.tierOf(work, chunk.Extent))
		}
		remote := farthest == inStore && r.object.Remote()
		s.fetches = s.fetches || remote
		// Keeping a column would double the time of a filtered read from disk, which
		// copies its rows anyway. So it rises one tier a read.
		onlyIfReused := farthest == onDisk && r.plan.Predicate != nil
		size, _ := decode.Estimate(column, chunks, r.group.Rows)
		switch {
		case r.source.WouldKeep(work, r.wants[i].Want, keptBytes+size, onlyIfReused):
			keptBytes += size
			if fixed, ok := column.Field.Type.(arrow.FixedWidthDataType); ok && remote {
				r.wants[i].ExpectedBytes = min(size, r.group.Rows*int64(fixed.Bytes()))
			}
		case decode.Resumable(column, chunks):
			s.passing, s.passingBytes = append(s.passing, i), s.passingBytes+size
			continue
		}
		s.wholeBytes += size
	}
	return s
}

// repeatedBytes estimates the work of a part that has no rows. Most of it goes on
// reading dictionaries again, and sending them.
func (r *Reader) repeatedBytes(perColumn int64) (total int64) {
	for i, column := range r.plan.Columns {
		if column == nil {
			continue
		}
		total += perColumn
		for n, chunk := range r.group.Chunks[i] {
			switch leaf := column.Leaves[n]; {
			case !chunk.Dictionary:
			case leaf.Type != nil && leaf.Type.ID() == arrow.DICTIONARY:
				total += min(chunk.UncompressedBytes, 1<<40)
			case leaf.Physical == recipe.ByteArray:
				total += min(chunk.UncompressedBytes, recipe.UsualDictionaryBytes)
			default: // which is only copied
				total += min(chunk.UncompressedBytes, recipe.UsualDictionaryBytes) / 16
			}
		}
	}
	return total
}
