package source

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// prefault has the kernel back a buffer's pages in one call, which is cheaper
// than a fault for each. Kernels before 5.14 refuse, and nothing is lost.
func prefault(buffer []byte) {
	page := uintptr(os.Getpagesize())
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % page
	if uintptr(len(buffer)) >= skip+8*page {
		_ = unix.Madvise(buffer[skip:], unix.MADV_POPULATE_WRITE)
	}
}
