package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// folderName keeps our files apart from the user's, and from other formats'.
const folderName = "cached-v1"

// ErrInUse says that another daemon holds the folder.
var ErrInUse = errors.New("another daemon is using it")

// An Op is a kind of call to the file system.
type Op string

// The calls that Config.Fault sees.
const (
	OpRead   Op = "read"
	OpWrite  Op = "write"
	OpRemove Op = "remove"
	OpList   Op = "list"
)

// A folder is open and locked. Names are resolved against its descriptor, so
// that whatever later takes its path is out of reach.
type folder struct {
	*os.Root
	locked *os.File
	info   fs.FileInfo
	// unit is the file system's unit of allocation.
	unit  int64
	fault func(Op) error
}

func openFolder(parent string, fault func(Op) error) (_ *folder, err error) {
	path := filepath.Join(parent, folderName)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	f := &folder{fault: fault}
	if f.Root, err = os.OpenRoot(path); err != nil {
		return nil, err
	}
	if err := f.lock(path); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// lock locks the folder itself, as a lock file could be deleted.
func (f *folder) lock(path string) (err error) {
	if f.locked, err = f.Open("."); err != nil {
		return err
	}
	if f.info, err = f.locked.Stat(); err != nil {
		return err
	}
	stat := f.info.Sys().(*syscall.Stat_t)
	if link, err := os.Lstat(path); err != nil || !os.SameFile(link, f.info) || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s must be a folder that this user owns, and not a link", path)
	}
	f.unit = min(max(int64(stat.Blksize), 4<<10), 128<<10) //nolint:unconvert // It is narrower on macOS.
	err = unix.Flock(int(f.locked.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrInUse
	}
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return f.locked.Chmod(0o700)
}

func (f *folder) close() {
	if f.locked != nil {
		_ = f.locked.Close()
	}
	_ = f.Close()
}

// isAt is false once the folder has been removed, moved or mounted over.
func (f *folder) isAt(parent string) bool {
	info, err := os.Lstat(filepath.Join(parent, folderName))
	return err == nil && os.SameFile(info, f.info)
}

// ownBytes is what the list of names takes, which never shrinks on some file systems.
func (f *folder) ownBytes() int64 {
	info, err := f.locked.Stat()
	if err != nil {
		return 0
	}
	return allocated(info)
}

func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// charge is the most that a file of the given size occupies. A large one may
// need a block to list its extents.
func (f *folder) charge(size int64) int64 {
	return (size+f.unit-1)/f.unit*f.unit + (size+(8<<20)-4*f.unit-1)/(8<<20)*f.unit
}

// read opens a file without blocking, should a pipe have taken its name.
func (f *folder) read(name string, use func(io.Reader) error) error {
	if err := f.fault(OpRead); err != nil {
		return err
	}
	file, err := f.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return errDamaged
	}
	return use(file)
}

// write makes a file appear whole or not at all. Without sync a power cut may
// still tear it.
func (f *folder) write(partial, name string, sync bool, content func(io.Writer) error) error {
	if err := f.fault(OpWrite); err != nil {
		return err
	}
	file, err := f.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		if err = content(file); err == nil && sync {
			err = file.Sync()
		}
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		err = f.Rename(partial, name)
	}
	if err != nil {
		_ = f.Remove(partial)
	}
	return err
}

func (f *folder) remove(name string) error {
	err := f.fault(OpRemove)
	if err == nil {
		err = f.Remove(name)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTEMPTY) {
		return nil
	}
	return err
}

type listed struct {
	id       ID
	size     int64
	modified time.Time
}

// list finds the entries, and removes those that a crash left unfinished.
func (f *folder) list() (entries []listed, err error) {
	if err := f.fault(OpList); err != nil {
		return nil, err
	}
	names, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer names.Close()
	for {
		batch, err := names.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		for _, name := range batch {
			id, whole := parseName(name, entrySuffix)
			_, partial := parseName(name, partialSuffix)
			if !whole && !partial {
				continue
			}
			info, err := f.Lstat(name)
			switch {
			case err != nil || !info.Mode().IsRegular():
			case whole:
				entries = append(entries, listed{id, max(allocated(info), f.charge(info.Size())), info.ModTime()})
			default:
				_ = f.remove(name)
			}
		}
	}
}
