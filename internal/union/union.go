// Package union joins the schemas of a table's files by name.
package union

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/pqschema"
)

// File is one file's columns.
type File struct {
	Name   string
	Fields []arrow.Field
	// Guessed types come from text, where 1 and 1.5 may belong to one column.
	Guessed bool
}

// Of returns the columns of all files, in order of first appearance, in types
// that hold every file's values.
func Of(files []File) ([]arrow.Field, error) {
	joined := files[0].Fields
	guessed := files[0].Guessed
	for i, file := range files[1:] {
		guessed = guessed && file.Guessed
		next, clash := joiner{guessed}.fields(joined, file.Fields)
		if clash != nil {
			return nil, blame(files[:i+1], file, clash)
		}
		joined = next
	}
	return joined, nil
}

// A clash is a column whose two types have no common one.
type clash struct {
	path        string
	left, right arrow.DataType
}

// blame finds the earlier file that the latest one clashes with.
func blame(earlier []File, latest File, found *clash) error {
	other := earlier[len(earlier)-1]
	for _, file := range earlier {
		if _, pair := (joiner{file.Guessed && latest.Guessed}).fields(file.Fields, latest.Fields); pair != nil {
			other, found = file, pair
			break
		}
	}
	return fault.New(fault.BadData, "column %q is %s in %s but %s in %s: set the option schema to say what it is",
		found.path, found.left, other.Name, found.right, latest.Name)
}

type joiner struct{ guessed bool }

func (j joiner) fields(left, right []arrow.Field) ([]arrow.Field, *clash) {
	if slices.EqualFunc(left, right, arrow.Field.Equal) {
		return left, nil
	}
	joined, places := slices.Clone(left), placesOf(left)
	shared := make([]bool, len(left))
	for _, field := range right {
		i, known := places[field.Name]
		if !known {
			field.Nullable = true
			joined = append(joined, field)
			continue
		}
		shared[i] = true
		if found := j.widen(&joined[i], field); found != nil {
			return nil, found
		}
	}
	for i, inBoth := range shared {
		joined[i].Nullable = joined[i].Nullable || !inBoth
	}
	return joined, nil
}

func placesOf(fields []arrow.Field) map[string]int {
	places := make(map[string]int, len(fields))
	for i, field := range fields {
		places[field.Name] = i
	}
	return places
}

// widen changes into so that it also holds the values of other.
func (j joiner) widen(into *arrow.Field, other arrow.Field) *clash {
	joined, found := j.types(into.Type, other.Type)
	if found != nil {
		if found.path != "" {
			found.path = "." + found.path
		}
		found.path = into.Name + found.path
		return found
	}
	if !into.Metadata.Equal(other.Metadata) {
		into.Metadata = arrow.Metadata{}
	}
	into.Type, into.Nullable = joined, into.Nullable || other.Nullable
	return nil
}

func (j joiner) types(left, right arrow.DataType) (arrow.DataType, *clash) {
	switch {
	case right.ID() == arrow.NULL || arrow.TypeEqual(left, right):
		return left, nil
	case left.ID() == arrow.NULL:
		return right, nil
	case left.ID() == arrow.STRUCT && right.ID() == arrow.STRUCT:
		members, found := j.fields(pqschema.Members(left), pqschema.Members(right))
		return arrow.StructOf(members...), found
	case left.ID() == arrow.MAP && right.ID() == arrow.MAP, isList(left) && isList(right):
		members, others := pqschema.Members(left), pqschema.Members(right)
		for i := range members {
			if found := j.widen(&members[i], others[i]); found != nil {
				return nil, found
			}
		}
		if left.ID() == arrow.MAP {
			return pqschema.WithMembers(left, members), nil
		}
		return arrow.ListOfField(members[0]), nil
	}
	if joined := j.leaves(left, right); joined != nil {
		return joined, nil
	}
	return nil, &clash{left: left, right: right}
}

func isList(t arrow.DataType) bool {
	return t.ID() == arrow.LIST || t.ID() == arrow.LARGE_LIST || t.ID() == arrow.FIXED_SIZE_LIST
}

// Nullable returns fields with every column and member nullable, apart from map keys.
func Nullable(fields []arrow.Field) []arrow.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Nullable = true
		if members := pqschema.Members(fields[i].Type); members != nil {
			members = Nullable(members)
			if fields[i].Type.ID() == arrow.MAP {
				members[0].Nullable = false
			}
			fields[i].Type = pqschema.WithMembers(fields[i].Type, members)
		}
	}
	return fields
}

// Outside returns the path of a column or struct member of file that table lacks.
func Outside(file, table []arrow.Field) (path string, found bool) {
	var places map[string]int
	for i, field := range file {
		if i >= len(table) || table[i].Name != field.Name {
			if places == nil {
				places = placesOf(table)
			}
			var known bool
			if i, known = places[field.Name]; !known {
				return field.Name, true
			}
		}
		if inner, found := outsideType(field.Type, table[i].Type); found {
			return field.Name + "." + inner, true
		}
	}
	return "", false
}

func outsideType(file, table arrow.DataType) (string, bool) {
	members, others := pqschema.Members(file), pqschema.Members(table)
	if file.ID() == arrow.STRUCT && table.ID() == arrow.STRUCT {
		return Outside(members, others)
	}
	for i := range min(len(members), len(others)) {
		if path, found := outsideType(members[i].Type, others[i].Type); found {
			return path, true
		}
	}
	return "", false
}
