//go:build !linux

package mem

import "errors"

func seal([][]byte, int) (int, []byte, error) { return -1, nil, errors.ErrUnsupported }
