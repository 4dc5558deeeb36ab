// Package daemon puts an engine behind its listeners.
package daemon

import (
	"log/slog"
	"runtime"

	"github.com/cached/cached/internal/scan"
	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/store"
)

// Config says what a daemon serves and where.
type Config struct {
	Store  store.Config
	Memory int64
	server.Listen
	// S3 is the HOST:PORT of the S3 endpoint; empty means none.
	S3     string
	Logger *slog.Logger
}

// Daemon is a running daemon.
type Daemon struct {
	*server.Server
	Engine  *scan.Engine
	objects *store.Store
}

// Start returns once every listener is accepting.
func Start(config Config) (*Daemon, error) {
	objects, err := store.New(config.Store)
	if err != nil {
		return nil, err
	}
	engine, err := scan.New(scan.Config{Store: objects, Memory: config.Memory, Share: runtime.GOOS == "linux"})
	if err != nil {
		objects.Close()
		return nil, err
	}
	listeners, err := server.Start(engine, server.Config{
		Listen: config.Listen, Doors: s3Doors(config, engine, objects), Logger: config.Logger,
	})
	if err != nil {
		engine.Close()
		objects.Close()
		return nil, err
	}
	return &Daemon{Server: listeners, Engine: engine, objects: objects}, nil
}

// Close cancels the scans in flight and waits for them.
func (d *Daemon) Close() error {
	err := d.Server.Close()
	d.Engine.Close()
	d.objects.Close()
	return err
}
