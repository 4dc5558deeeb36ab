package httpd

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// lingerTime is how long a refused client has to finish sending, and one that has hung up to finish reading.
const lingerTime = 500 * time.Millisecond

// conn lets a handler learn that its client has left, which fasthttp shows
// only as a failed write.
type conn struct {
	net.Conn
	// ctx ends when the daemon shuts down.
	ctx context.Context
	// ahead has been read from Conn, but not yet by fasthttp.
	ahead []byte
	// busy is set from a handler's start until fasthttp asks for the next request.
	busy atomic.Bool
	// unread means that a request was refused before all of it was read.
	unread bool

	deadlineMu sync.Mutex
	hungUp     bool
}

// SetWriteDeadline gives little time to a client that has hung up. One that left
// with its window closed sends no reset, so a write would wait for minutes.
func (c *conn) SetWriteDeadline(deadline time.Time) error {
	c.deadlineMu.Lock()
	defer c.deadlineMu.Unlock()
	if c.hungUp {
		deadline = time.Now().Add(lingerTime)
	}
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *conn) noteHangUp() {
	c.deadlineMu.Lock()
	c.hungUp = true
	c.deadlineMu.Unlock()
	_ = c.SetWriteDeadline(time.Time{})
}

func (c *conn) Read(p []byte) (int, error) {
	c.busy.Store(false)
	if c.ctx.Err() != nil {
		return 0, io.EOF
	}
	if len(c.ahead) > 0 {
		n := copy(p, c.ahead)
		c.ahead = c.ahead[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

func (c *conn) closeIfIdle() {
	if !c.busy.Load() {
		_ = c.Conn.Close()
	}
}

// Close lets a refused client finish sending, or it would see a reset and not the answer.
func (c *conn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread {
		_ = half.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// watch calls left if the client hangs up before stop is called. It reads on
// fasthttp's behalf, so it may run only while a response is being made.
func (c *conn) watch(left func()) (stop func()) {
	_ = c.SetReadDeadline(time.Time{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A client may send its next request early, up to a point.
		var piece [256]byte
		for len(c.ahead) < maxHeaderBytes {
			n, err := c.Conn.Read(piece[:])
			c.ahead = append(c.ahead, piece[:n]...)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					c.noteHangUp()
					left()
				}
				return
			}
		}
	}()
	return func() {
		_ = c.SetReadDeadline(time.Unix(0, 1))
		<-done
		_ = c.SetReadDeadline(time.Time{})
	}
}
