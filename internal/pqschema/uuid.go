package pqschema

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/cached/cached/internal/footer"
)

// A UUID column is 16 bytes throughout a scan. This metadata, which is how Arrow
// sends an extension type, makes it a UUID to whoever reads the result.
var uuidMark = arrow.NewMetadata(
	[]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{extensions.NewUUIDType().ExtensionName(), ""})

// markUUIDs leaves members of nested columns alone: their metadata is part of a type.
func markUUIDs(columns []Node) {
	for i := range columns {
		if columns[i].Logical.Kind == footer.UUID {
			columns[i].Field.Metadata = uuidMark
		}
	}
}

// IsUUID reports whether a field is marked as holding UUIDs.
func IsUUID(field arrow.Field) bool { return field.Metadata.Equal(uuidMark) }

// AsStored undoes what Arrow's reader makes of the marks in a schema.
func AsStored(schema *arrow.Schema) *arrow.Schema {
	fields, metadata := schema.Fields(), schema.Metadata()
	for i, field := range fields {
		if uuid, ok := field.Type.(*extensions.UUIDType); ok {
			fields[i].Type, fields[i].Metadata = uuid.StorageType(), uuidMark
		}
	}
	return arrow.NewSchema(fields, &metadata)
}
