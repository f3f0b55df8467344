package simtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// assemble finds a Locker's other parts.
func (s *setup) assemble(locker Locker, closeConn func(), err error) (unmodified.Built, error) {
	if err != nil || locker == nil {
		return unmodified.Built{Close: closeConn}, err
	}
	if err := workload.CheckMethods[optional](locker); err != nil {
		return unmodified.Built{Close: closeConn}, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	built := unmodified.Built{Locker: locker, Close: closeConn}
	if s.readSide != nil {
		if built.Reader = s.readSide(locker); built.Reader == nil {
			return unmodified.Built{Close: closeConn}, errors.New("the function given to ReadSide returned nil")
		}
	} else if both, ok := locker.(readLocker); ok {
		built.Reader = reader{both}
		if signal, ok := locker.(losable); ok {
			built.Reader = losableReader{reader{both}, signal}
		}
	}
	var closeLock func()
	switch closer := locker.(type) {
	case io.Closer:
		closeLock = func() { _ = closer.Close() } // the run is over
	case interface{ Close() }:
		closeLock = closer.Close
	}
	if closeLock != nil {
		built.Close = func() {
			if closeConn != nil {
				time.AfterFunc(2*time.Second, closeConn) // the lock may be closing it too, and two at once would stop virtual time
			}
			closeLock()
		}
	}
	return built, nil
}

type readLocker interface {
	RLock() error
	RUnlock() error
}

type reader struct{ both readLocker }

func (r reader) Lock() error   { return r.both.RLock() }
func (r reader) Unlock() error { return r.both.RUnlock() }

type losable interface{ Lost() <-chan struct{} }

// losableReader is the read side of a lock whose lost signal serves both sides.
type losableReader struct {
	reader
	losable
}

// optional has the methods that bring on checks of their own.
type optional interface {
	readLocker
	LockContext(context.Context) error
	losable
	Token() int64
}
