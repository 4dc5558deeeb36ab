package pqschema

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/footer"
	"github.com/cached/cached/internal/recipe"
)

// Field numbers and members of the Type union, from Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader = 2
	schemaFields  = 1

	fieldTypeKind   = 2
	fieldType       = 3
	fieldDictionary = 4
	fieldChildren   = 5

	kindDecimal       = 7
	kindTimestamp     = 10
	kindFixedSizeList = 16
	kindMap           = 17
	kindDuration      = 18
	kindLargeBinary   = 19
	kindLargeString   = 20
	kindLargeList     = 21
	kindBinaryView    = 23
	kindStringView    = 24
)

const maxZoneLength = 64

// restore applies the Arrow schema that Arrow's writers store in a footer. It
// tells apart types that Parquet stores alike, and never changes a value. As
// in pyarrow, whatever does not suit the Parquet schema is ignored.
func restore(columns []Node, encoded []byte) {
	message, err := base64.StdEncoding.AppendDecode(nil, encoded)
	message = bytes.TrimPrefix(message, []byte{0xff, 0xff, 0xff, 0xff})
	if err != nil || len(message) < 4 {
		return
	}
	root := table{data: message[4:]}.follow(0)
	restoreAll(columns, root.child(messageHeader).child(schemaFields))
}

func restoreAll(nodes []Node, fields table) {
	if fields.length() != int64(len(nodes)) {
		return
	}
	for i := range nodes {
		if node := &nodes[i]; node.Kind == recipe.KindLeaf {
			node.WasDictionary = fields.entry(i).child(fieldDictionary).at != 0
			node.Field.Type = restoreLeaf(node, fields.entry(i))
		} else {
			node.Field.Type = restoreNested(node, fields.entry(i))
		}
	}
}

func restoreNested(node *Node, field table) arrow.DataType {
	kind, details, children := field.integer(fieldTypeKind, 1, 0), field.child(fieldType), field.child(fieldChildren)
	if node.Kind == recipe.KindMap && children.length() == 1 {
		children = children.entry(0).child(fieldChildren)
	}
	restoreAll(node.Children, children)
	members := Fields(node.Children)
	switch {
	case node.Kind == recipe.KindList && kind == kindLargeList:
		return arrow.LargeListOfField(members[0])
	case node.Kind == recipe.KindList && kind == kindFixedSizeList && details.integer(0, 4, 0) > 0:
		return arrow.FixedSizeListOfField(int32(details.integer(0, 4, 0)), members[0])
	case node.Kind == recipe.KindMap && kind == kindMap:
		restored := arrow.MapOfFields(members[0], members[1])
		restored.KeysSorted = details.integer(0, 1, 0) != 0
		return restored
	default:
		return WithMembers(node.Field.Type, members)
	}
}

func restoreLeaf(node *Node, field table) arrow.DataType {
	kind, details := field.integer(fieldTypeKind, 1, 0), field.child(fieldType)
	switch inferred := node.Field.Type.(type) {
	case *arrow.StringType:
		if node.WasDictionary {
			return StringDictionary
		}
		return pick(kind, inferred, kindLargeString, arrow.BinaryTypes.LargeString, kindStringView, arrow.BinaryTypes.StringView)
	case *arrow.BinaryType:
		return pick(kind, inferred, kindLargeBinary, arrow.BinaryTypes.LargeBinary, kindBinaryView, arrow.BinaryTypes.BinaryView)
	case *arrow.TimestampType:
		zone := details.child(1).text()
		if kind == kindTimestamp && node.Logical.UTC && len(zone) > 0 && len(zone) <= maxZoneLength && utf8.Valid(zone) {
			return &arrow.TimestampType{Unit: inferred.Unit, TimeZone: string(zone)}
		}
	case *arrow.Int64Type:
		unit := arrow.TimeUnit(details.integer(0, 2, int64(arrow.Millisecond)))
		if kind == kindDuration && node.Logical.Kind != footer.Unknown && unit >= arrow.Second && unit <= arrow.Nanosecond {
			return &arrow.DurationType{Unit: unit}
		}
	case *arrow.Decimal128Type:
		if kind == kindDecimal {
			return restoreDecimal(inferred, details.integer(2, 4, 128))
		}
	}
	return node.Field.Type
}

// StringDictionary is the one dictionary type in use. Its indices are wide
// enough for any row group, whatever the writer's were.
var StringDictionary arrow.DataType = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}

func pick(kind int64, plain arrow.DataType, largeKind int64, large arrow.DataType, viewKind int64, view arrow.DataType) arrow.DataType {
	switch kind {
	case largeKind:
		return large
	case viewKind:
		return view
	default:
		return plain
	}
}

func restoreDecimal(inferred *arrow.Decimal128Type, bits int64) arrow.DataType {
	switch precision, scale := inferred.Precision, inferred.Scale; {
	case bits == 32 && precision <= Decimal32Digits:
		return &arrow.Decimal32Type{Precision: precision, Scale: scale}
	case bits == 64 && precision <= Decimal64Digits:
		return &arrow.Decimal64Type{Precision: precision, Scale: scale}
	case bits == 256:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	default:
		return inferred
	}
}
