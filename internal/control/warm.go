package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/cached/cached/cache"
	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/render"
	"github.com/cached/cached/internal/wire"
)

const maxIDBytes = 128

// Warm reads the target into the cache as if it were hot already.
func (c *Controller) Warm(ctx context.Context, target wire.Target) (*wire.Warmed, error) {
	p, warmed, err := c.estimate(ctx, target)
	if err != nil {
		return nil, err
	}
	warmed.Fits, warmed.Notes = judge(warmed.EstimatedBytes, c.cache.Stats(), c.holding(p).pinned)
	if target.DryRun {
		return warmed, nil
	}
	if err := c.load(ctx, target, p, warmed, func(int64) error { return nil }); err != nil {
		return nil, err
	}
	c.logger.Info("warmed", "uri", p.place.name, "rows", warmed.Figures.Rows, "store_bytes", warmed.Figures.StoreBytes)
	return warmed, nil
}

// judge says whether bytes fit beside the pins of other data.
func judge(bytes int64, held cache.Stats, ownPinned int64) (fits bool, notes []string) {
	room := held.Keepable - held.Pinned + ownPinned
	if bytes <= room {
		return true, []string{}
	}
	note := fmt.Sprintf("about %s will not fit in the %s of memory that can hold data", render.Size(bytes), render.Size(room))
	switch {
	case held.Disk == nil:
		note += ", so only a part will stay cached"
	case bytes <= held.Disk.Limit-held.Disk.Limit/16:
		fits, note = true, note+"; the rest will be read from the disk tier"
	default:
		note += fmt.Sprintf(", nor in the disk tier's %s, so only a part will stay cached", render.Size(held.Disk.Limit))
	}
	return fits, []string{note}
}

func requestOf(target wire.Target) wire.Request {
	return wire.Request{URI: target.URI, Columns: target.Columns, Where: target.Where, Options: target.Options}
}

// estimate checks a target, and describes it as a pin whether or not it is to be one.
func (c *Controller) estimate(ctx context.Context, target wire.Target) (*pin, *wire.Warmed, error) {
	switch {
	case target.Options["reader"] == "stock" || target.Options["admit"] == "false":
		return nil, nil, fault.New(fault.BadRequest, "with reader=stock or admit=false nothing would be cached")
	case len(target.ID) > maxIDBytes:
		return nil, nil, fault.New(fault.BadRequest, "the id is longer than %d bytes", maxIDBytes)
	}
	place, err := c.placeOf(target.URI)
	if err != nil {
		return nil, nil, err
	}
	request := requestOf(target)
	request.Partitions = 1
	plan, err := c.engine.Plan(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	p := &pin{URI: target.URI, All: target.Columns == nil, Columns: []string{}, Options: target.Options, place: place}
	for _, field := range plan.Schema {
		p.Columns = append(p.Columns, field.Name)
	}
	warmed := &wire.Warmed{EstimatedRows: plan.Rows, EstimatedBytes: plan.Bytes, Fits: true, Notes: []string{}}
	if plan.Format != "parquet" && plan.Format != "hudi" && !p.All {
		// A text plan's bytes are those of whole rows, and only the chosen columns are kept.
		request.Columns = nil
		whole, err := c.engine.Plan(ctx, request)
		if err != nil {
			return nil, nil, err
		}
		warmed.EstimatedBytes = whole.Bytes / int64(max(1, len(whole.Schema))) * int64(len(plan.Schema))
	}
	return p, warmed, nil
}

// load reads the target, and completes warmed. check is given the bytes that
// were to be pinned and did not fit.
func (c *Controller) load(ctx context.Context, target wire.Target, p *pin, warmed *wire.Warmed, check func(unpinned int64) error) (err error) {
	progress := &wire.Progress{ID: target.ID, URI: p.place.name, EstimatedRows: warmed.EstimatedRows}
	c.locked(func() { c.warming = append(c.warming, progress) })
	defer c.locked(func() {
		c.warming = slices.DeleteFunc(c.warming, func(other *wire.Progress) bool { return other == progress })
	})
	warmed.Figures, err = c.engine.Warm(ctx, requestOf(target), func(rows, unpinned int64) error {
		c.locked(func() { progress.Rows = rows })
		return check(unpinned)
	})
	if err != nil {
		return err
	}
	// So that the reply holds after a crash too, unless the disk is far behind.
	flushing, cancel := context.WithTimeout(ctx, diskWait)
	defer cancel()
	_ = c.cache.Flush(flushing)
	warmed.Resident = c.holding(p).Resident
	return nil
}

func (c *Controller) locked(step func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	step()
}

type holding struct {
	wire.Resident
	pinned int64
}

// holding adds up the entries that p covers.
func (c *Controller) holding(p *pin) (h holding) {
	c.cache.Each(func(entry cache.Placement) {
		if p.picks(entry.URI, entry.Column) {
			entry.AddTo((*cache.Resident)(&h.Resident))
			if entry.Pinned {
				h.pinned += entry.Bytes
			}
		}
	})
	return h
}
