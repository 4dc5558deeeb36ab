package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/internal/server/servertest"
)

// metered counts the bytes of a scan's messages.
type metered struct {
	flight.DataStreamReader
	bytes int
}

func (m *metered) Recv() (*flight.FlightData, error) {
	data, err := m.DataStreamReader.Recv()
	m.bytes += len(data.GetDataBody())
	return data, err
}

func TestALargeBatchFitsAStockFlightClientAndIsSentOnce(t *testing.T) {
	// The long rows all come last, which an even cut would not allow for.
	const rows, longRows, longBytes = 3000, 300, 20_000
	texts := make([]string, rows)
	for i := range texts {
		texts[i] = fmt.Sprintf(`"%d"`, i)
		if i >= rows-longRows {
			texts[i] = fmt.Sprintf(`"%*d"`, longBytes, i)
		} else if i%7 == 0 {
			texts[i] = "null"
		}
	}
	view := arrow.BinaryTypes.StringView
	for dataType, shape := range map[arrow.DataType][2]string{
		arrow.BinaryTypes.String: {"", ""},
		view:                     {"", ""},
		arrow.ListOf(view):       {"[", "]"},
		arrow.StructOf(arrow.Field{Name: "a", Type: arrow.LargeListOf(view), Nullable: true}): {`{"a":[`, "]}"},
	} {
		text := "[" + shape[0] + strings.Join(texts, shape[1]+","+shape[0]) + shape[1] + "]"
		column, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: dataType, Nullable: true}}, nil)
		want := array.NewRecordBatch(schema, []arrow.Array{column}, rows).NewSlice(5, rows)
		service := &servertest.Service{}
		service.Set("/t", servertest.Table{Records: []arrow.RecordBatch{want}})
		target := strings.TrimPrefix(servertest.Start(t, service, server.Config{}).Addresses().Flight, "grpc://")
		stock, err := flight.NewClientWithMiddleware(target, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = stock.Close() })
		messages, err := stock.DoGet(t.Context(), &flight.Ticket{Ticket: []byte(`{"uri": "/t"}`)})
		if err != nil {
			t.Fatal(err)
		}
		meter := &metered{DataStreamReader: messages}
		reader, err := flight.NewRecordReader(meter)
		if err != nil {
			t.Fatal(err)
		}
		var seen int64
		for reader.Next() {
			got := reader.RecordBatch()
			if !array.RecordEqual(got, want.NewSlice(seen, seen+got.NumRows())) {
				t.Fatalf("%s: the rows from %d differ", dataType, seen)
			}
			seen += got.NumRows()
		}
		if reader.Err() != nil || seen != want.NumRows() || meter.bytes > longRows*longBytes*11/10 {
			t.Errorf("%s: %d rows in %d bytes, then %v", dataType, seen, meter.bytes, reader.Err())
		}
	}
}
