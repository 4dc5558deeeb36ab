package wire

// Figures are one scan's own counts, sent in its closing message.
type Figures struct {
	Rows int64 `json:"rows"`
	// SkippedRows and NulledRows count bad rows that on_bad_row let pass.
	SkippedRows int64 `json:"skipped_rows"`
	NulledRows  int64 `json:"nulled_rows"`
	// PrunedUnits counts row groups and slices that were never read.
	PrunedUnits   int64   `json:"pruned_units"`
	Hits          int64   `json:"hits"`
	Misses        int64   `json:"misses"`
	StoreRequests int64   `json:"store_requests"`
	StoreBytes    int64   `json:"store_bytes"`
	Seconds       float64 `json:"seconds"`
}

// Plan says what a request would read.
type Plan struct {
	Format string  `json:"format"`
	Schema []Field `json:"schema"`
	// ArrowSchema is the schema as an Arrow IPC stream with no batches.
	ArrowSchema []byte   `json:"arrow_schema"`
	Notes       []string `json:"notes"`
	// Details are facts about the format, such as a text file's dialect.
	Details map[string]string `json:"details,omitempty"`
	// Rows and Bytes estimate what is read before filtering.
	Rows   int64       `json:"estimated_rows"`
	Bytes  int64       `json:"estimated_bytes"`
	Splits []PlanSplit `json:"splits"`
	Pruned []Part      `json:"pruned"`
}

// Field is a column, with its Arrow type as text.
type Field struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

// PlanSplit is a piece of a table that one worker can read with its ticket.
type PlanSplit struct {
	Ticket string `json:"ticket"`
	// Affinity names the split's data whatever the query, for choosing a daemon.
	Affinity string `json:"affinity"`
	Rows     int64  `json:"estimated_rows"`
	Bytes    int64  `json:"estimated_bytes"`
	Parts    []Part `json:"parts"`
}

// Part is a file, row group, slice or range that a plan keeps or prunes.
type Part struct {
	File string `json:"file"`
	// Unit is such as "row group 3", or empty for the whole file.
	Unit   string `json:"unit,omitempty"`
	Start  int64  `json:"start"`
	Length int64  `json:"length"`
	Rows   int64  `json:"rows"`
	// Reason says why a part was pruned.
	Reason string `json:"reason,omitempty"`
}

// Stats are the daemon's counts since it started.
type Stats struct {
	UptimeSeconds float64     `json:"uptime_seconds"`
	Memory        MemoryStats `json:"memory"`
	// Tiers has the keys "metadata", "encoded" and "decoded".
	Tiers map[string]TierStats `json:"tiers"`
	Store StoreStats           `json:"store"`
	Scans ScanStats            `json:"scans"`
}

// MemoryStats say how the budget is spent.
type MemoryStats struct {
	BudgetBytes int64 `json:"budget_bytes"`
	UsedBytes   int64 `json:"used_bytes"`
	// WorkingBytes are fetches in flight, decode scratch and queued output.
	WorkingBytes int64 `json:"working_bytes"`
	// LentBytes are mapped by clients, whether or not still cached.
	LentBytes int64 `json:"lent_bytes"`
}

// TierStats count one kind of cache entry.
type TierStats struct {
	Hits      int64 `json:"hits"`
	Misses    int64 `json:"misses"`
	HitBytes  int64 `json:"hit_bytes"`
	Entries   int64 `json:"entries"`
	Bytes     int64 `json:"bytes"`
	Evictions int64 `json:"evictions"`
}

// StoreStats count what was asked of the object store.
type StoreStats struct {
	Requests int64 `json:"requests"`
	Gets     int64 `json:"gets"`
	Heads    int64 `json:"heads"`
	Lists    int64 `json:"lists"`
	Retries  int64 `json:"retries"`
	Hedges   int64 `json:"hedges"`
	Bytes    int64 `json:"bytes"`
}

// ScanStats count scans.
type ScanStats struct {
	InFlight int64 `json:"in_flight"`
	Started  int64 `json:"started"`
	Failed   int64 `json:"failed"`
	Rows     int64 `json:"rows"`
}
