package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const policyBudget = 4 * mib

// passes are the ways in which a table is read: as one scan, or as a scan for
// each split, in no fixed order.
var passes = map[string]func(wants []Want, random *rand.Rand, scan func([]Want) int) int{
	"whole": func(wants []Want, _ *rand.Rand, scan func([]Want) int) int { return scan(wants) },
	"splits": func(wants []Want, random *rand.Rand, scan func([]Want) int) (fetches int) {
		splits := slices.Collect(slices.Chunk(wants, 4))
		for _, i := range random.Perm(len(splits)) {
			fetches += scan(splits[i])
		}
		return fetches
	},
}

// eachPattern runs a test for plain chunks and for those read as Parquet is, whole and in splits.
func eachPattern(t *testing.T, test func(t *testing.T, r *rig, pass func([]Want) int)) {
	for name, pass := range passes {
		for _, form := range []string{"plain", "decoded"} {
			t.Run(name+"/"+form, func(t *testing.T) {
				r, random := newRig(t, Config{Budget: policyBudget}), rand.New(rand.NewPCG(1, 2))
				scan := r.scan
				if form == "decoded" {
					scan = r.scanDecoded
				}
				test(t, r, func(wants []Want) int { return pass(wants, random, scan) })
			})
		}
	}
}

func derivedFrom(want Want) Want {
	want.Kind, want.Derived = Decoded, true
	return want
}

// scanDecoded reads columns that are four times the size of the chunks that they are decoded from.
func (r *rig) scanDecoded(wants []Want) int {
	account, before := r.NewAccount(), r.fetches.Load()
	for _, encoded := range wants {
		work, need := account.Begin(), derivedFrom(encoded)
		if !r.Has(need.Key) {
			work = r.reserve(account, 6*chunk)
		}
		_, err := work.Load(r.t.Context(), []Want{need}, func(_ context.Context, fill *Fill) error {
			scratch := work.Child()
			defer scratch.Release()
			r.load(scratch, encoded, chunk)
			_, err := fill.Put(0, [][]byte{content(need.Key, 4*chunk)}, []Key{encoded.Key})
			return err
		})
		check(r.t, err)
		work.Release()
	}
	return int(r.fetches.Load() - before)
}

func atMost(t *testing.T, what string, fetches int, part float64, of []Want) {
	t.Helper()
	if float64(fetches) > part*float64(len(of)) {
		t.Errorf("%s fetched %d chunks of %d", what, fetches, len(of))
	}
}

func TestAHotSetSurvivesOneOffScans(t *testing.T) {
	eachPattern(t, func(t *testing.T, r *rig, pass func([]Want) int) {
		hot := chunks("/hot", r.share(0.5))
		pass(hot)
		for round := range 4 {
			pass(chunks(fmt.Sprint("/once", round), r.share(3)))
			atMost(t, fmt.Sprint("round ", round), pass(hot), 0.1, hot)
		}
	})
}

func TestAHotSetSurvivesALargeScanThatIsRepeated(t *testing.T) {
	eachPattern(t, func(t *testing.T, r *rig, pass func([]Want) int) {
		hot, large := chunks("/hot", r.share(0.5)), chunks("/large", r.share(3))
		pass(hot)
		for round := range 4 {
			pass(hot)
			pass(large)
			atMost(t, fmt.Sprint("round ", round), pass(hot), 0.1, hot)
		}
	})
}

func TestAShiftedWorkingSetIsTakenUp(t *testing.T) {
	eachPattern(t, func(t *testing.T, r *rig, pass func([]Want) int) {
		for range 20 {
			pass(chunks("/first", r.share(0.7)))
		}
		for shift := range 3 {
			set := chunks(fmt.Sprint("/set", shift), r.share(0.5))
			pass(set)
			pass(set)
			atMost(t, "the third pass", pass(set), 0.1, set)
			for range 5 {
				equal(t, "a later pass's fetches", pass(set), 0)
			}
		}
	})
}

func TestALoopOverMoreThanFitsKeepsSomeHits(t *testing.T) {
	eachPattern(t, func(t *testing.T, r *rig, pass func([]Want) int) {
		loop := chunks("/loop", r.share(1.5))
		pass(loop)
		for round := range 5 {
			atMost(t, fmt.Sprint("round ", round), pass(loop), 0.75, loop)
		}
	})
}

func TestWorkThatOverrunsItsShareCostsALoopLittleMoreThanTheExcess(t *testing.T) {
	r := newRig(t, Config{Budget: policyBudget})
	table := chunks("/t", r.share(0.7))
	r.scan(table)
	r.scan(table)
	for round := range 3 {
		account, fetches := r.NewAccount(), 0
		for unit := range slices.Chunk(table, 8) {
			r.reserve(account, policyBudget/3).Release()
			fetches += r.scanAs(account, unit)
		}
		atMost(t, fmt.Sprint("round ", round), fetches, 0.15, table)
	}
}

func TestWorkThatOverrunsItsShareEvictsWhatIsStaleFirst(t *testing.T) {
	for name, heat := range map[string]func(*rig, []Want){
		"read twice": func(r *rig, table []Want) { r.scan(table); r.scan(table) },
		"warmed":     func(r *rig, table []Want) { r.scanWith(Warming, table) },
	} {
		r := newRig(t, Config{Budget: policyBudget})
		stale, current := chunks("/stale", r.share(0.5)), chunks("/current", r.share(0.2))
		r.scan(stale)
		r.scan(stale)
		heat(r, current)
		r.reserve(r.NewAccount(), policyBudget/2).Release()
		equal(t, name+": fetches", r.scan(current), 0)
	}
}

func TestDecodedGivesWayBeforeEncoded(t *testing.T) {
	for name, pass := range passes {
		r, random := newRig(t, Config{Budget: policyBudget}), rand.New(rand.NewPCG(1, 2))
		table := chunks("/t", r.share(0.6))
		pass(table, random, r.scanDecoded)
		for range 6 {
			equal(t, name+": fetches", pass(table, random, r.scanDecoded), 0)
		}
		if r.Stats().Tiers[Decoded].Hits == 0 {
			t.Error(name, ": the room that is left holds no decoded column")
		}
	}
}

func TestATableThatFitsIsDecodedOnce(t *testing.T) {
	r := newRig(t, Config{Budget: policyBudget})
	table := chunks("/t", r.share(0.1))
	r.scanDecoded(table)
	r.scanDecoded(table)
	equal(t, "decodes", r.Stats().Tiers[Decoded].Misses, int64(len(table)))
}

func TestWarmingTakesEffectAtOnce(t *testing.T) {
	r := newRig(t, Config{Budget: policyBudget})
	old, warmed := chunks("/old", r.share(0.7)), chunks("/warmed", r.share(0.6))
	r.scan(old)
	r.scan(old)
	r.scanWith(Warming, warmed)
	r.scan(chunks("/once", r.share(3)))
	equal(t, "fetches", r.scan(warmed), 0)
}

func TestMetadataOutlastsDataButCannotFillTheCache(t *testing.T) {
	r := newRig(t, Config{Budget: policyBudget})
	footers := func(uri string, n int) []Want {
		wants := chunks(uri, n)
		for i := range wants {
			wants[i].Kind, wants[i].Parse = Metadata, func(data []byte) (any, int64, error) { return len(data), chunk, nil }
		}
		return wants
	}
	few, data := footers("/few", r.share(0.2)), chunks("/data", r.share(0.4))
	r.scan(few)
	for range 3 {
		r.scan(chunks("/large", r.share(2)))
	}
	equal(t, "footers fetched again", r.scan(few), 0)
	r.scan(footers("/many", r.share(3)))
	r.scan(data)
	r.scan(data)
	r.scan(chunks("/once", r.share(3)))
	atMost(t, "data beside many footers", r.scan(data), 0.1, data)
}
