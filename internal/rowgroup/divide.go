package rowgroup

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/decode"
	"github.com/cached/cached/internal/cpu"
	"github.com/cached/cached/internal/format"
)

const (
	// A few parts should fit the processor's last cache, and each should be
	// worth a client's fixed cost for a batch.
	maxPartBytes   = 2 << 20
	partsPerBudget = 64
	maxPartsAhead  = 8
	// Parts start on whole words of a bitmap.
	partAlignment = 64
)

// Divide implements format.Divisible. Only columns that the cache keeps need to
// be decoded whole: the others would take many times the memory for nothing.
func (r *Reader) Divide(account *cache.Account) *format.Division {
	work := account.Begin()
	defer work.Release()
	p := &parts{Reader: r}
	var keptBytes, passingBytes int64
	fetches := false
	for i, column := range r.plan.Columns {
		if column == nil || r.source.Has(r.wants[i].Key) {
			continue
		}
		chunks, farthest := r.group.Chunks[i], inMemory
		for _, chunk := range chunks {
			farthest = max(farthest, r.tierOf(work, chunk.Extent))
		}
		remote := farthest == inStore && r.object.Remote()
		fetches = fetches || remote
		// Keeping a column would double the time of a filtered read from disk, which
		// copies its rows anyway. So it rises one tier a read.
		onlyIfReused := farthest == onDisk && r.plan.Predicate != nil
		size, _ := decode.Estimate(column, chunks, r.group.Rows)
		if !decode.Resumable(column, chunks) {
			keptBytes += size
		} else if r.source.WouldKeep(work, r.wants[i].Want, keptBytes+size, onlyIfReused) {
			keptBytes += size
			if fixed, ok := column.Field.Type.(arrow.FixedWidthDataType); ok && remote {
				r.wants[i].ExpectedBytes = min(size, r.group.Rows*int64(fixed.Bytes()))
			}
		} else {
			p.passing, passingBytes = append(p.passing, i), passingBytes+size
		}
	}
	partBytes := max(1, min(maxPartBytes, account.Budget()/partsPerBudget))
	if passingBytes <= partBytes/4 || r.group.Rows <= 0 {
		return nil
	}
	count := min((passingBytes+partBytes-1)/partBytes, format.MaxParts)
	p.step = int((r.group.Rows+count-1)/count+partAlignment-1) &^ (partAlignment - 1)
	partBytes = passingBytes / count

	ahead := int64(min(max(2, cpu.Cores()), maxPartsAhead))
	cost := r.Cost()
	// Beside the parts that wait, one is being made and one is with the reader.
	saved := passingBytes - min(count, ahead+2)*partBytes
	if r.indexesPay(work) {
		saved = min(saved, passingBytes/2) // up to half of the rows may be read at once
	}
	cost.New -= min(saved, cost.New)
	return &format.Division{Cost: cost, Ahead: int(ahead) * p.step, PartBytes: partBytes, Fetches: fetches, Read: p.read}
}
