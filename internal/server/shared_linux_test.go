package server_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/internal/server/servertest"
)

// peer speaks the protocol as docs/shared-memory.md gives it, with none of our code.
type peer struct {
	t    *testing.T
	conn *net.UnixConn
	fds  []int
}

func greet(t *testing.T, socket, greeting string) *peer {
	t.Helper()
	p := &peer{t: t, conn: dialAddress(t, socket).(*net.UnixConn)}
	t.Cleanup(func() {
		for _, fd := range p.fds {
			_ = unix.Close(fd)
		}
	})
	_ = p.conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(p.conn, greeting)
	if got := p.read(8); string(got) != version1 {
		t.Fatalf("the greeting is %q", got)
	}
	return p
}

const version1 = "\x00SHM\x01\x00\x00\x00"

func (p *peer) Read(into []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*64))
	n, used, _, _, err := p.conn.ReadMsgUnix(into, control)
	messages, _ := unix.ParseSocketControlMessage(control[:used])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		p.fds = append(p.fds, fds...)
	}
	return max(n, 0), err
}

func (p *peer) read(n int64) []byte {
	p.t.Helper()
	data := make([]byte, n)
	if _, err := io.ReadFull(p, data); err != nil {
		p.t.Fatal(err)
	}
	return data
}

func (p *peer) send(text string, words ...int64) {
	frame, _ := binary.Append(nil, binary.LittleEndian, words)
	_, _ = p.conn.Write(append(frame, text...))
}

func (p *peer) scan(credit int64) {
	p.t.Helper()
	p.send(scanRequest, 1, int64(8+len(scanRequest)), credit)
	p.expect(16)
}

func (p *peer) expect(kind int64) []byte {
	p.t.Helper()
	header := wordsOf(p.read(16))
	payload := p.read(header[1])
	if header[0] != kind {
		p.t.Fatalf("got a frame of kind %d, want %d: %.200q", header[0], kind, payload)
	}
	return payload
}

func (p *peer) expectHangUp() {
	p.t.Helper()
	if rest, _ := io.ReadAll(p); len(rest) > 0 {
		p.t.Errorf("the daemon went on with %q", rest)
	}
}

func wordsOf(payload []byte) []int64 {
	words := make([]int64, len(payload)/8)
	_, _ = binary.Decode(payload, binary.LittleEndian, words)
	return words
}

func TestTheDocumentedExampleAndCredit(t *testing.T) {
	service, at := startCounting(t, server.Config{})
	service.Set("/table", servertest.Table{Records: servertest.Counting(3, 3)})
	p := greet(t, at.Socket, version1)
	p.scan(1)
	want := []int64{3, 12, 3, 0, 0, 2, -1, 0, 0, 0, 128, 24, 0, 0, 0, 0, 0, 1, 2}
	if got := wordsOf(p.expect(18)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	servertest.Eventually(t, "the second batch is ready", func() bool { return service.Sent.Load() == 2 })
	p.send("", 3, 0)
	if end := p.expect(19); !bytes.Contains(end, []byte(`"canceled"`)) {
		t.Errorf("got %s", end)
	}
	p.send("", 2, 8, 100)
	p.scan(3)
	for range 3 {
		p.expect(18)
	}
	if end := p.expect(19); bytes.Contains(end, []byte("error")) || !bytes.Contains(end, []byte(`"rows":9`)) {
		t.Errorf("got %s", end)
	}
}

func TestAnotherVersionIsToldOurs(t *testing.T) {
	_, at := startCounting(t, server.Config{})
	greet(t, at.Socket, "\x00SHM\x02\x00\x00\x00").expectHangUp()
}

func TestABrokenProtocolIsNamed(t *testing.T) {
	_, at := startCounting(t, server.Config{})
	for cause, words := range map[string][]int64{
		"kind 99":        {99, 0},
		"no credit":      {1, 0},
		"began before":   {6, 0, 6, 0},
		"not held":       {4, 8, 12},
		"over the limit": {1, 1 << 40},
		"whole number":   {4, 3, 0},
	} {
		p := greet(t, at.Socket, version1)
		p.send("", words...)
		if end := p.expect(19); !strings.Contains(string(end), cause) {
			t.Errorf("%v gave %s", words, end)
		}
		p.expectHangUp()
	}
}

func TestARetiredBufferIsNeverRewritten(t *testing.T) {
	service, at := startCounting(t, server.Config{})
	records := servertest.Counting(2, 10_000)
	service.Set("/table", servertest.Table{Records: records})
	p := greet(t, at.Socket, version1)
	p.scan(1)
	segment := wordsOf(p.expect(17))
	p.expect(18)
	mapped, err := unix.Mmap(p.fds[0], 0, int(segment[1]), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(mapped) }()
	p.send("", 5, 0, 4, 8, segment[0], 2, 8, 1)
	for kind := int64(0); kind != 19; {
		header := wordsOf(p.read(16))
		kind = header[0]
		p.read(header[1])
	}
	if !bytes.HasPrefix(mapped, records[0].Column(0).Data().Buffers()[1].Bytes()) {
		t.Error("the buffer has changed")
	}
}

func TestAClientCannotChangeASealedSegment(t *testing.T) {
	service, at := startCounting(t, server.Config{})
	service.Set("/table", servertest.Table{Records: servertest.Counting(1, 10_000), Place: servertest.Sealed})
	p := greet(t, at.Socket, version1)
	p.scan(1)
	if flags := wordsOf(p.expect(17))[2]; flags != 1 {
		t.Fatalf("the flags are %d", flags)
	}
	if _, err := unix.Pwrite(p.fds[0], []byte{1}, 0); err == nil || unix.Ftruncate(p.fds[0], 0) == nil {
		t.Error("the segment is not sealed")
	}
}
