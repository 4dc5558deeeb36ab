package disk

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A write has hung after this many times the patience of a read.
	writePatience = 10
	// One bad sector does not make a bad disk.
	maxReadErrors = 3

	probeName  = "probe"
	probeBytes = 32 << 10
)

var (
	errStalled = errors.New("the disk has stopped answering")
	errMoved   = errors.New("the folder was removed or replaced")
)

// health is guarded by Store.mu. While there is a failure nothing is written,
// and while stalled is closed nothing is read either.
type health struct {
	failure      error
	failingSince time.Time
	stalled      chan struct{}
	// A disk that passes the probe and soon fails again has failed all along.
	recoveredAt time.Time
	readErrors  int
	// progress counts calls that readers have returned from.
	progress atomic.Int64
	// writers holds when each write in progress began.
	writers []time.Time

	squeezed      bool
	squeezedTo    int64
	squeezedUntil time.Time
}

func (s *Store) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.Errors++
	s.setFailure(err)
}

func (s *Store) setFailure(err error) {
	if s.failure == nil && time.Since(s.recoveredAt) > writePatience*s.config.Patience {
		s.failingSince = time.Now()
	}
	s.failure = err
}

func (s *Store) stall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.Errors++
	s.setFailure(errStalled)
	if !isClosed(s.stalled) {
		close(s.stalled)
	}
}

// isMediumError tells a file that will never be read from a passing shortage.
func isMediumError(err error) bool {
	return !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) && !errors.Is(err, unix.ENOMEM)
}

func (s *Store) readFailed(err error) {
	s.counts.Errors++
	if s.readErrors++; s.readErrors >= maxReadErrors {
		s.setFailure(err)
	}
}

func (s *Store) watchWriter() (done func()) {
	began := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers = append(s.writers, began)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.writers, began)
		s.writers = slices.Delete(s.writers, i, i+1)
	}
}

func (s *Store) checkWriters() {
	if len(s.writers) > 0 && time.Since(s.writers[0]) > writePatience*s.config.Patience {
		s.setFailure(errStalled)
	}
}

// tend loads the index, and then watches over the disk until ctx ends.
func (s *Store) tend(ctx context.Context) {
	tick := time.NewTicker(s.config.Patience)
	defer tick.Stop()
	var logged time.Time
	for {
		if stats := s.Stats(); stats.Failure != nil && !stats.FailingSince.Equal(logged) {
			logged = stats.FailingSince
			s.config.Logger.Warn("the disk tier is failing; reads go to the store", "error", stats.Failure)
		}
		if err := s.check(ctx); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) check(ctx context.Context) error {
	if !s.current().folder.isAt(s.config.Dir) {
		if err := s.attach(); err != nil {
			return err
		}
	}
	m := s.current()
	if err := s.load(ctx, m); err != nil {
		return err
	}
	if err := errors.Join(s.tidy(m), s.repayNote()); err != nil || s.Stats().Failure == nil {
		return err
	}
	if err := m.folder.probe(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure, s.readErrors, s.recoveredAt = nil, 0, time.Now()
	if isClosed(s.stalled) {
		s.stalled = make(chan struct{})
	}
	if s.checkWriters(); s.failure == nil {
		s.config.Logger.Info("the disk tier is working again")
	}
	return nil
}

func (f *folder) probe() error {
	err := f.write(probeName+partialSuffix, probeName, true, func(file io.Writer) error {
		_, err := file.Write(make([]byte, probeBytes))
		return err
	})
	if err == nil {
		err = f.read(probeName, func(file io.Reader) error { return readFull(file, make([]byte, probeBytes)) })
	}
	return errors.Join(err, f.remove(probeName))
}
