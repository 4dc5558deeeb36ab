package calendar

import (
	"archive/zip"
	_ "embed" // for the zone data
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// zoneData is tzdata 2025c as Go ships it. The time package would prefer the
// machine's files even with time/tzdata linked in, and machines differ.
//
//go:embed zoneinfo.zip
var zoneData string

// ZoneRevision names the embedded zone data. Converted values that outlive
// the process must carry it in their key.
const ZoneRevision = "2025c"

// presentYear is the year whose rules give a zone's present-day standard offset.
const presentYear = 2026

var (
	zoneFiles = sync.OnceValues(func() (*zip.Reader, error) {
		return zip.NewReader(strings.NewReader(zoneData), int64(len(zoneData)))
	})
	namedZones sync.Map // only names that exist, so it is bounded

	offsetPattern = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d))?)?$`)
)

// javaAliases are the short names that a JVM may report as its zone.
var javaAliases = map[string]string{
	"Z": "UTC", "UT": "UTC",
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// Zone is a time zone from the embedded data, or a fixed offset.
type Zone struct {
	location *time.Location
	standard int64 // present-day standard offset, in seconds
}

// UTC is the zone with no offset.
var UTC = &Zone{location: time.UTC}

// Location returns the zone as the time package knows it.
func (z *Zone) Location() *time.Location { return z.location }

// LoadZone finds an IANA name, or reads an offset such as +08:00 or GMT+8.
// It never consults the machine.
func LoadZone(name string) (*Zone, error) {
	if alias, ok := javaAliases[name]; ok {
		name = alias
	}
	if name == "UTC" {
		return UTC, nil
	}
	if known, ok := namedZones.Load(name); ok {
		if zone, ok := known.(*Zone); ok {
			return zone, nil
		}
	}
	if offset, ok := parseOffset(name); ok {
		return &Zone{time.FixedZone(name, offset), int64(offset)}, nil
	}
	files, err := zoneFiles()
	if err != nil {
		return nil, fmt.Errorf("reading the embedded zone data: %w", err)
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %.100q", name)
	}
	location, err := time.LoadLocationFromTZData(name, data)
	if err != nil {
		return nil, fmt.Errorf("reading time zone %q: %w", name, err)
	}
	zone := &Zone{location, standardOffset(location)}
	namedZones.Store(name, zone)
	return zone, nil
}

func parseOffset(name string) (seconds int, ok bool) {
	parts := offsetPattern.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	for _, digits := range parts[2:] {
		number, _ := strconv.Atoi(digits) // absent minutes and seconds are 0
		seconds = seconds*60 + number
	}
	if seconds > 18*60*60 {
		return 0, false
	}
	if parts[1] == "-" {
		return -seconds, true
	}
	return seconds, true
}

// standardOffset is the lowest offset of the year. The daylight-saving flag
// would mislead: tzdata sets it in winter for Dublin and in Ramadan for
// Casablanca, which Java counts as standard time.
func standardOffset(location *time.Location) int64 {
	lowest := int64(secondsPerDay)
	for day := 1; day <= 365; day += 7 {
		_, offset := time.Date(presentYear, time.January, day, 0, 0, 0, 0, time.UTC).In(location).Zone()
		lowest = min(lowest, int64(offset))
	}
	return lowest
}

// clock looks up offsets and remembers the last period without a transition,
// in which a column's next value most likely lies too.
type clock struct {
	*Zone
	from, until, current int64
}

func (c *clock) offset(instant int64) int64 {
	if c.location == time.UTC || (c.from <= instant && instant < c.until) {
		return c.current
	}
	local := time.Unix(instant, 0).In(c.location)
	_, offset := local.Zone()
	from, until := local.ZoneBounds()
	c.from, c.until, c.current = from.Unix(), until.Unix(), int64(offset)
	if from.IsZero() {
		c.from = -1 << 63
	}
	if until.IsZero() {
		c.until = 1<<63 - 1
	}
	return c.current
}

// oldOffset is what java.util.TimeZone gives, which knows no history before 1900.
func (c *clock) oldOffset(instant int64) int64 {
	if instant < Year1900 {
		return c.standard
	}
	return c.offset(instant)
}

// instant returns when the clocks show wall: the later if they do so twice,
// and by the earlier offset if they skip it.
func (c *clock) instant(wall int64) int64 {
	const beyondAnyOffset = secondsPerDay
	if after := c.offset(wall + beyondAnyOffset); c.offset(wall-after) == after {
		return wall - after
	}
	return wall - c.offset(wall-beyondAnyOffset)
}
