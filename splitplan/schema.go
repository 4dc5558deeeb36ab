package splitplan

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/footer"
	"github.com/cached/cached/internal/names"
	"github.com/cached/cached/internal/pqschema"
	"github.com/cached/cached/internal/recipe"
	"github.com/cached/cached/internal/sqlschema"
)

// SchemaOf returns the columns that a file has under the options `schema`,
// `int96_unit`, `strings` and `decimals`. Whether the file can be read as
// `schema` says is for Of to find, for the columns that are read.
func SchemaOf(options Options, file *Footer) (*arrow.Schema, error) {
	fields := pqschema.Fields(file.columns)
	if options.declared != nil {
		fields = options.declared.Fields()
	}
	columns := options.columnsOf(file)
	for i := range fields {
		stored, err := columns.find(i, fields[i].Name)
		if err != nil {
			stored = nil // Of reports the clash if the column is read
		}
		fields[i].Type = options.resolve(fields[i].Type, stored)
		if options.strings == dictionaryStrings && pqschema.IsString(fields[i].Type) && file.suitsDictionary(stored) {
			fields[i].Type = pqschema.StringDictionary
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

func (f *Footer) suitsDictionary(column *pqschema.Node) bool {
	return column != nil && column.Kind == recipe.KindLeaf &&
		f.everyChunk(column.Leaf, func(chunk *footer.Chunk) bool {
			return chunk.Flags.Has(footer.AllDictionary) || chunk.Nulls == chunk.Values
		})
}

// resolve settles the parts of t that depend on the options or on what is
// stored, which may be nil. It returns t itself if nothing changes.
func (o Options) resolve(t arrow.DataType, stored *pqschema.Node) arrow.DataType {
	members := pqschema.Members(t)
	if members == nil {
		return o.resolveLeaf(t, stored)
	}
	var children matcher
	if stored != nil && stored.Kind == kindOf(t) {
		children = o.membersOf(stored)
	}
	changed := false
	for i := range members {
		child, _ := children.find(i, members[i].Name) // as in SchemaOf, a clash can wait
		resolved := o.resolve(members[i].Type, child)
		changed = changed || resolved != members[i].Type
		members[i].Type = resolved
	}
	if !changed {
		return t
	}
	return pqschema.WithMembers(t, members)
}

var int96Nanos = &arrow.TimestampType{Unit: arrow.Nanosecond}

func (o Options) resolveLeaf(t arrow.DataType, stored *pqschema.Node) arrow.DataType {
	switch t := t.(type) {
	case *arrow.TimestampType:
		if stored == nil || stored.Field.Type.ID() != arrow.TIMESTAMP || (o.declared != nil && !sqlschema.IsBareTimestamp(t)) {
			return t
		}
		if stored.Physical == recipe.Int96 && o.int96Nanos {
			return int96Nanos
		}
		return stored.Field.Type
	case *arrow.Decimal128Type:
		if o.narrowDecimals && t.Precision <= pqschema.Decimal64Digits {
			return &arrow.Decimal64Type{Precision: t.Precision, Scale: t.Scale}
		}
	case *arrow.StringType, *arrow.LargeStringType:
		if o.strings == viewStrings {
			return arrow.BinaryTypes.StringView
		}
	case *arrow.BinaryType, *arrow.LargeBinaryType:
		if o.strings == viewStrings {
			return arrow.BinaryTypes.BinaryView
		}
	}
	return t
}

func kindOf(t arrow.DataType) recipe.Kind {
	switch t.ID() {
	case arrow.STRUCT:
		return recipe.KindStruct
	case arrow.LIST, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST:
		return recipe.KindList
	case arrow.MAP:
		return recipe.KindMap
	default:
		return recipe.KindLeaf
	}
}

// matcher finds the stored field that a requested one stands for.
type matcher struct {
	nodes                  []pqschema.Node
	byPosition, ignoreCase bool
	// byName is built at the first field that is not in its place, so that
	// matching a wide schema takes linear time.
	byName map[string][]int
}

func (o Options) columnsOf(file *Footer) matcher {
	declared := o.declared != nil
	return matcher{nodes: file.columns, byPosition: declared && o.byPosition, ignoreCase: declared}
}

func (o Options) membersOf(parent *pqschema.Node) matcher {
	return matcher{nodes: parent.Children, byPosition: parent.Kind != recipe.KindStruct, ignoreCase: o.declared != nil}
}

// find returns nil if the file lacks the field.
func (m *matcher) find(position int, name string) (*pqschema.Node, error) {
	if position < len(m.nodes) && (m.byPosition || m.nodes[position].Field.Name == name) {
		return &m.nodes[position], nil
	}
	if m.byPosition || len(m.nodes) == 0 {
		return nil, nil
	}
	if m.byName == nil {
		m.byName = make(map[string][]int, len(m.nodes))
		for i := range m.nodes {
			key := m.key(m.nodes[i].Field.Name)
			m.byName[key] = append(m.byName[key], i)
		}
	}
	candidates := m.byName[m.key(name)]
	fields := make([]arrow.Field, len(candidates))
	for i, candidate := range candidates {
		fields[i] = m.nodes[candidate].Field
	}
	found, err := names.Find(fields, name)
	if err != nil || found < 0 {
		return nil, err
	}
	return &m.nodes[candidates[found]], nil
}

func (m *matcher) key(name string) string {
	if m.ignoreCase {
		return strings.ToLower(strings.ToUpper(name))
	}
	return name
}
