package hudi

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cached/cached/store"
)

const partitionMarker = ".hoodie_partition_metadata"

var (
	baseName = regexp.MustCompile(`^([^._][^_]*)_[^_]+_(\d+)\.(parquet|orc|hfile|lance)$`)
	logName  = regexp.MustCompile(`^\.([^_]+)_(\d+)\.log\.(\d+)(?:_(\d+-\d+-\d+))?$`)
)

// Slice is the current files of one file group.
type Slice struct {
	// Partition is the folder's path in the table.
	Partition string `json:"-"`
	// Base is the base file. A slice without one has no BaseInstant.
	Base        store.Object `json:"-"`
	BaseInstant string       `json:"base_instant,omitempty"`
	// Logs are in the order in which they apply.
	Logs []store.Object `json:"logs,omitempty"`
}

// HasBase reports whether the slice has a base file.
func (s Slice) HasBase() bool { return s.BaseInstant != "" }

// Lead returns the file that names the slice: its base file, or else its first log.
func (s Slice) Lead() store.Object {
	if s.HasBase() || len(s.Logs) == 0 {
		return s.Base
	}
	return s.Logs[0]
}

type groupID struct{ partition, fileID string }

type fileGroup struct {
	Slice
	baseFormat string
	logs       []logFile
}

type logFile struct {
	store.Object
	instant, token string
	version        int
}

func (s *Snapshot) findSlices(ctx context.Context, files []store.Object, retired map[groupID]bool) ([]Slice, error) {
	groups := s.groupFiles(files, retired)
	if s.config.hasCompletionTimes() {
		if err := s.keepLogsByCompletion(ctx, groups); err != nil {
			return nil, err
		}
	}
	var found []Slice
	for _, id := range slices.SortedFunc(maps.Keys(groups), func(a, b groupID) int {
		return cmp.Or(strings.Compare(a.partition, b.partition), strings.Compare(a.fileID, b.fileID))
	}) {
		group := groups[id]
		if group.HasBase() && group.baseFormat != "parquet" {
			return nil, blame(group.Base, unsupported("the base file format %s", strings.ToUpper(group.baseFormat)))
		}
		slices.SortFunc(group.logs, func(a, b logFile) int {
			return cmp.Or(strings.Compare(a.instant, b.instant), cmp.Compare(a.version, b.version), strings.Compare(a.token, b.token))
		})
		for _, log := range group.logs {
			// Version 6 names a log after the base file that it follows.
			if s.config.hasCompletionTimes() || log.instant >= group.BaseInstant {
				group.Logs = append(group.Logs, log.Object)
			}
		}
		if group.HasBase() || len(group.Logs) > 0 {
			found = append(found, group.Slice)
		}
	}
	return found, nil
}

// groupFiles finds the newest visible base file of each file group, and all its logs.
func (s *Snapshot) groupFiles(files []store.Object, retired map[groupID]bool) map[groupID]*fileGroup {
	partitions := map[string]bool{}
	for _, file := range files {
		if folder, name := s.place(file); strings.HasPrefix(name, partitionMarker) && !strings.Contains("/"+folder+"/", metaFolder+"/") {
			partitions[folder] = true
		}
	}
	groups := map[groupID]*fileGroup{}
	groupOf := func(id groupID) *fileGroup {
		if groups[id] == nil {
			groups[id] = &fileGroup{Slice: Slice{Partition: id.partition}}
		}
		return groups[id]
	}
	wantLogs := !s.options.readOptimized && s.config.get("table.type") == "MERGE_ON_READ"
	for _, file := range files {
		folder, name := s.place(file)
		if !partitions[folder] {
			continue
		}
		if parts := baseName.FindStringSubmatch(name); parts != nil && s.Rules.Visible.has(parts[2]) {
			if group := groupOf(groupID{folder, parts[1]}); cmp.Or(cmp.Compare(parts[2], group.BaseInstant), cmp.Compare(file.URI, group.Base.URI)) > 0 {
				group.Base, group.BaseInstant, group.baseFormat = file, parts[2], parts[3]
			}
		} else if parts := logName.FindStringSubmatch(name); parts != nil && wantLogs {
			version, _ := strconv.Atoi(parts[3])
			group := groupOf(groupID{folder, parts[1]})
			group.logs = append(group.logs, logFile{Object: file, instant: parts[2], version: version, token: parts[4]})
		}
	}
	maps.DeleteFunc(groups, func(id groupID, _ *fileGroup) bool { return retired[id] })
	return groups
}

// place splits a file's path in the table.
func (s *Snapshot) place(file store.Object) (folder, name string) {
	path := strings.TrimPrefix(file.URI, s.base+"/")
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

// keepLogsByCompletion drops the logs that are invisible, or were complete
// before their group's base file was begun, and so are part of it.
func (s *Snapshot) keepLogsByCompletion(ctx context.Context, groups map[groupID]*fileGroup) error {
	archived := map[string]string{}
	for _, group := range groups {
		group.logs = slices.DeleteFunc(group.logs, func(log logFile) bool { return !s.Rules.Visible.has(log.instant) })
		for _, log := range group.logs {
			if _, active := s.timeline.find(log.instant); !active && log.instant < group.BaseInstant {
				archived[log.instant] = log.instant
			}
		}
	}
	if err := s.lookUpCompletions(ctx, archived); err != nil {
		return err
	}
	for _, group := range groups {
		group.logs = slices.DeleteFunc(group.logs, func(log logFile) bool {
			active, _ := s.timeline.find(log.instant)
			return max(log.instant, active.completion, archived[log.instant]) < group.BaseInstant
		})
	}
	return nil
}
