package client_test

import (
	"errors"
	"log/slog"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"go.uber.org/goleak"

	"github.com/cached/cached/client"
	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/internal/server/servertest"
)

const tableURI = "/table"

var whole = client.Request{URI: tableURI}

// dateClock is a goroutine that fasthttp keeps for as long as the process lives.
var dateClock = goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1")

func TestMain(m *testing.M) {
	if transport := os.Getenv(victimVariable); transport != "" {
		runVictim(transport)
	}
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Tests panic on purpose.
	goleak.VerifyTestMain(m, dateClock)
}

var transports = []string{"shared", "socket", "tcp", "flight"}

// rig is a daemon with a scripted service, and a client of it.
type rig struct {
	*client.Client
	service *servertest.Service
	server  *server.Server
}

func newRig(t *testing.T, transport string, service *servertest.Service, config server.Config) rig {
	t.Helper()
	daemon := servertest.Start(t, service, config)
	c, err := connect(transport, addressOf(daemon, transport))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return rig{c, service, daemon}
}

func addressOf(daemon *server.Server, transport string) string {
	switch transport {
	case "tcp":
		return daemon.Addresses().HTTP
	case "flight":
		return daemon.Addresses().Flight
	}
	return daemon.Addresses().Socket
}

func connect(transport, address string) (*client.Client, error) {
	if transport == "socket" {
		return client.New(address, client.WithStreaming())
	}
	return client.New(address)
}

func overEachTransport(t *testing.T, test func(*testing.T, rig)) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			test(t, newRig(t, transport, &servertest.Service{}, server.Config{}))
		})
	}
}

func (r rig) open(t *testing.T, table servertest.Table) *client.Reader {
	t.Helper()
	r.service.Set(tableURI, table)
	reader, err := r.Scan(t.Context(), whole)
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

// keep scans a table and retains every batch.
func (r rig) keep(t *testing.T, table servertest.Table) []arrow.RecordBatch {
	t.Helper()
	reader := r.open(t, table)
	defer reader.Release()
	var kept []arrow.RecordBatch
	var rows int64
	for reader.Next() {
		reader.RecordBatch().Retain()
		kept = append(kept, reader.RecordBatch())
		rows += reader.RecordBatch().NumRows()
	}
	if reader.Err() != nil || reader.Figures().Rows != rows {
		t.Fatalf("after %d rows: error %v, figures %+v", rows, reader.Err(), reader.Figures())
	}
	return kept
}

// check scans a table, and compares the batches once all of them have come.
func (r rig) check(t *testing.T, table servertest.Table) {
	t.Helper()
	var want []arrow.RecordBatch
	for _, record := range table.Records {
		for from, total := int64(0), record.NumRows(); from < total; {
			to := total
			if table.Step > 0 {
				to = min(total, from+table.Step)
			}
			want, from = append(want, record.NewSlice(from, to)), to
		}
	}
	got := r.keep(t, table)
	defer release(got)
	same(t, got, want)
}

func same(t *testing.T, got, want []arrow.RecordBatch) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d batches, want %d", len(got), len(want))
	}
	for i := range want {
		if !got[i].Schema().Equal(want[i].Schema()) || got[i].NumRows() != want[i].NumRows() {
			t.Fatalf("batch %d has %d rows of %s", i, got[i].NumRows(), got[i].Schema())
		}
		for j, column := range want[i].Columns() {
			if !array.Equal(got[i].Column(j), column) {
				t.Fatalf("batch %d differs in its %s column:\n got %.300v\nwant %.300v", i, column.DataType(), got[i].Column(j), column)
			}
		}
	}
}

func release(records []arrow.RecordBatch) {
	for _, record := range records {
		record.Release()
	}
}

// drain reads to the end and releases the reader.
func drain(reader *client.Reader) (batches int, err error) {
	defer reader.Release()
	for reader.Next() {
		batches++
	}
	return batches, reader.Err()
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Code
	}
	return ""
}
