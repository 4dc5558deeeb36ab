package shm

import (
	"os"

	"golang.org/x/sys/unix"
)

const supported = true

// createShared returns a memfd and a writable mapping of it. It is sealed
// against resizing, so a client cannot make the daemon's writes fault.
func createShared(size int) (*os.File, []byte, error) {
	fd, err := unix.MemfdCreate("cached-client", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), "cached-client")
	var data []byte
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		data, err = unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, data, nil
}
