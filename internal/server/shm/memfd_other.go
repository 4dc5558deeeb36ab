//go:build !linux

package shm

import (
	"errors"
	"os"
)

// Without memfd, every greeting is refused and clients stream instead.
const supported = false

func createShared(int) (*os.File, []byte, error) { return nil, nil, errors.ErrUnsupported }
