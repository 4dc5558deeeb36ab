package table

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/format"
	"github.com/cached/cached/store"
)

const parquetFormat = "parquet"

// refuseStray refuses text among Parquet files, or the reverse, that has none of
// their columns. Any README parses as CSV, and would add rows of nulls.
func (t *Table) refuseStray(member Member, file format.Description, others *arrow.Schema) error {
	if (file.Format == parquetFormat) == (t.Format == parquetFormat) || file.Schema.NumFields() == 0 ||
		slices.ContainsFunc(file.Schema.Fields(), func(f arrow.Field) bool { return others.HasField(f.Name) }) {
		return nil
	}
	return fault.New(fault.BadData, "%s is %s and shares no column with the table's %s files: choose the files with a glob, such as **/*.parquet",
		member.Name(), file.Format, t.Format)
}

// deltaNotes warns of a Delta Lake table, whose folder keeps the files of old versions.
func deltaNotes(found store.Found) []string {
	if !slices.ContainsFunc(found.Hidden, func(file store.Object) bool { return strings.Contains(file.URI, "/_delta_log/") }) {
		return nil
	}
	return []string{"these files belong to a Delta Lake table but are read as plain files: its log is not applied, so deleted and replaced rows may appear"}
}

// refuseIceberg refuses the folder of an Iceberg table, whose manifests would be read as rows.
func refuseIceberg(found store.Found) error {
	has := func(suffix string) bool {
		return slices.ContainsFunc(found.Objects, func(file store.Object) bool {
			return strings.HasSuffix(file.URI, suffix) && strings.HasPrefix(file.URI, found.Base+"/metadata/")
		})
	}
	if !has(".metadata.json") || !has(".avro") {
		return nil
	}
	return fault.New(fault.Unsupported, "%s is an Iceberg table, which is not supported: its data folder can be read as plain files, "+
		"but deleted and replaced rows may then appear", store.Redact(found.Base))
}
