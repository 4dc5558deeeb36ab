package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cached/cached/internal/wire"
)

// tierOrder is the order in which data passes through the tiers. Others follow.
var tierOrder = map[string]int{"metadata": -3, "encoded": -2, "decoded": -1}

// Stats shows a daemon's counts.
func Stats(w io.Writer, stats *wire.Stats) error {
	var r Report
	memory, store, scans, comma := stats.Memory, stats.Store, stats.Scans, humanize.Comma
	r.Line("uptime  %s", time.Duration(stats.UptimeSeconds)*time.Second)
	r.Line("memory  %s of %s used; %s working, %s lent to clients",
		Size(memory.UsedBytes), Size(memory.BudgetBytes), Size(memory.WorkingBytes), Size(memory.LentBytes))
	r.Line("scans   %s in flight, %s started, %s failed; %s",
		comma(scans.InFlight), comma(scans.Started), comma(scans.Failed), Count(scans.Rows, "row"))
	r.Line("store   %s (%s GET, %s HEAD, %s LIST; %s retried, %s hedged); %s", Count(store.Requests, "request"),
		comma(store.Gets), comma(store.Heads), comma(store.Lists), comma(store.Retries), comma(store.Hedges), Size(store.Bytes))

	names := slices.SortedFunc(maps.Keys(stats.Tiers), func(a, b string) int {
		return cmp.Or(cmp.Compare(tierOrder[a], tierOrder[b]), cmp.Compare(a, b))
	})
	var lines [][]string
	for _, name := range names {
		tier, rate := stats.Tiers[name], "-"
		if lookups := tier.Hits + tier.Misses; lookups > 0 {
			rate = fmt.Sprintf("%.1f%%", 100*float64(tier.Hits)/float64(lookups))
		}
		lines = append(lines, []string{
			name, comma(tier.Entries), Size(tier.Bytes), comma(tier.Hits), comma(tier.Misses), rate,
			Size(tier.HitBytes), comma(tier.Evictions),
		})
	}
	r.Table("lrrrrrrr", []string{"tier", "entries", "size", "hits", "misses", "hit rate", "served", "evictions"}, lines)
	return r.Print(w)
}
