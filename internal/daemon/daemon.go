// Package daemon puts an engine behind its listeners.
package daemon

import (
	"errors"
	"log/slog"

	"github.com/cached/cached/internal/address"
	"github.com/cached/cached/store"
)

// Config says what a daemon serves and where.
type Config struct {
	Store  store.Config
	Memory int64
	// Socket is a path; empty means DefaultSocket. Stats and HTTP are HOST:PORT; empty or "off" means none.
	Socket, Stats, HTTP string
	Token               string
	Logger              *slog.Logger
}

// Addresses are where a daemon listens, as clients name them: unix:///path
// and http://host:port. A listener that is off has none.
type Addresses struct{ Socket, Stats, HTTP string }

// Daemon is a running daemon.
type Daemon struct{ addresses Addresses }

// DefaultSocket is the path that a daemon listens on unless told otherwise.
func DefaultSocket() string { return address.DefaultSocket() }

// Start returns once every listener is accepting.
func Start(Config) (*Daemon, error) { return nil, errors.New("the daemon has no engine yet") }

// Addresses returns where the daemon listens.
func (d *Daemon) Addresses() Addresses { return d.addresses }

// Close cancels the scans in flight and waits for them.
func (d *Daemon) Close() error { return nil }
