package compact

import (
	"iter"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/arraydata"
)

// A Selection is a list of rows, analysed once for all the columns it is
// applied to. Scattered rows are held as indices and gathered one by one; long
// stretches are held as runs and copied whole. Only one of the two is set.
type Selection struct {
	from    int // rows to choose from
	count   int
	indices []int32
	runs    []run
}

type run struct{ start, end int }

// minRun is the mean length from which copying runs beats gathering rows.
const minRun = 12

// Select analyses the first rows bits of keep, of which count are set.
func Select(keep []byte, rows, count int) *Selection {
	s := &Selection{from: rows}
	runs := 0
	for _, edges := range flips(keep, rows) {
		runs += bits.OnesCount64(edges)
	}
	if runs /= 2; count >= minRun*runs {
		s.findRuns(keep, runs)
		return s
	}
	s.indices = make([]int32, 0, count)
	for base := 0; base < rows; base += 64 {
		for word := wordAt(keep, base, rows); word != 0; word &= word - 1 {
			s.indices = append(s.indices, int32(base+bits.TrailingZeros64(word)))
		}
	}
	s.count = len(s.indices)
	return s
}

func (s *Selection) findRuns(keep []byte, runs int) {
	s.runs = make([]run, 0, runs)
	start := -1
	for base, edges := range flips(keep, s.from) {
		for ; edges != 0; edges &= edges - 1 {
			if row := base + bits.TrailingZeros64(edges); start < 0 {
				start = row
			} else {
				s.add(start, row)
				start = -1
			}
		}
	}
}

// flips yields, 64 rows at a time, the bits at which a run starts or has ended.
func flips(keep []byte, rows int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		var carry uint64
		for base := 0; base <= rows; base += 64 {
			word := wordAt(keep, base, rows)
			if !yield(base, word^(word<<1|carry)) {
				return
			}
			carry = word >> 63
		}
	}
}

// wordAt returns up to 64 bits from start, but none from end on.
func wordAt(bitmap []byte, start, end int) uint64 {
	return arraydata.Word(bitmap, start) & (math.MaxUint64 >> max(start+64-end, 0))
}

// add appends rows to a selection of runs.
func (s *Selection) add(start, end int) {
	s.count += end - start
	if last := len(s.runs) - 1; last >= 0 && s.runs[last].end == start {
		s.runs[last].end = end
	} else if start < end {
		s.runs = append(s.runs, run{start, end})
	}
}

// spans yields the selection as starts and ends, for paths that need not be fast.
func (s *Selection) spans(yield func(start, end int) bool) {
	for _, index := range s.indices {
		if !yield(int(index), int(index)+1) {
			return
		}
	}
	for _, r := range s.runs {
		if !yield(r.start, r.end) {
			return
		}
	}
}

// A piece is some rows of an array.
type piece struct {
	data arrow.ArrayData
	*Selection
}

func whole(data arrow.ArrayData) piece {
	p := piece{data, &Selection{from: data.Len()}}
	p.add(0, data.Len())
	return p
}

func at(data arrow.ArrayData, indices []int32) piece {
	return piece{data, &Selection{from: data.Len(), count: len(indices), indices: indices}}
}
