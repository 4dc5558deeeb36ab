package main

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/cached/cached/internal/pqschema"
	"github.com/cached/cached/internal/rows"
)

// A uuidStream gives a local scan the UUID types that a daemon's reply is read with.
type uuidStream struct {
	rows.Stream
	schema *arrow.Schema
}

func withUUIDs(stream rows.Stream) rows.Stream {
	fields, metadata := stream.Schema().Fields(), stream.Schema().Metadata()
	if !slices.ContainsFunc(fields, pqschema.IsUUID) {
		return stream
	}
	for i, field := range fields {
		if pqschema.IsUUID(field) {
			fields[i].Type, fields[i].Metadata = extensions.NewUUIDType(), arrow.Metadata{}
		}
	}
	return uuidStream{stream, arrow.NewSchema(fields, &metadata)}
}

func (s uuidStream) Schema() *arrow.Schema { return s.schema }

func (s uuidStream) Next() (rows.Batch, error) {
	batch, err := s.Stream.Next()
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(batch.Record().Columns())
	for i, column := range columns {
		if uuid, ok := s.schema.Field(i).Type.(*extensions.UUIDType); ok {
			columns[i] = array.NewExtensionArrayWithStorage(uuid, column)
		}
	}
	return uuidBatch{batch, array.NewRecordBatch(s.schema, columns, batch.Record().NumRows())}, nil
}

type uuidBatch struct {
	rows.Batch
	record arrow.RecordBatch
}

func (b uuidBatch) Record() arrow.RecordBatch { return b.record }
