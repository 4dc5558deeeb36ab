package shmclient

import "golang.org/x/sys/unix"

// populate enters a mapping's pages in one call. Kernels before 5.14 refuse.
func populate(data []byte) { _ = unix.Madvise(data, unix.MADV_POPULATE_READ) }
