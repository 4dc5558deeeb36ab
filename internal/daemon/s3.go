package daemon

import (
	"github.com/cached/cached/internal/scan"
	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/store"
)

// s3Doors returns the S3 endpoint, if the daemon has one.
func s3Doors(Config, *scan.Engine, *store.Store) []server.Door { return nil }
