package servertest

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/cached/cached/internal/server"
)

// SocketPath returns a free path that, unlike t.TempDir's, is short enough for a socket.
func SocketPath(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "cached")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

// Start serves on a new socket and loopback ports. When the test ends it
// closes the server, which must then hold nothing of the service's.
func Start(t testing.TB, service *Service, config server.Config) *server.Server {
	t.Helper()
	config.Socket = cmp.Or(config.Socket, SocketPath(t))
	config.HTTP = cmp.Or(config.HTTP, "127.0.0.1:0")
	config.Flight = cmp.Or(config.Flight, "127.0.0.1:0")
	config.Stats = cmp.Or(config.Stats, "127.0.0.1:0")
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s, err := server.Start(service, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil || !service.Idle() {
			t.Errorf("closing gave %v, and left %d streams, %d batches and %d lent bytes",
				err, service.Streams.Load(), service.Batches.Load(), service.Lent.Load())
		}
	})
	return s
}

// Eventually fails the test unless the condition comes to hold.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Counting returns records whose one column counts up from zero.
func Counting(records, rowsEach int) []arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	made := make([]arrow.RecordBatch, records)
	for i := range made {
		for row := range rowsEach {
			builder.Field(0).(*array.Int64Builder).Append(int64(i*rowsEach + row))
		}
		made[i] = builder.NewRecordBatch()
	}
	return made
}
