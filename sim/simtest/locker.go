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

// Locker is a lock that was not written for zksim. A *zk.Lock is one. These
// methods are used too, if it has them:
//
//	LockContext(context.Context) error   // in place of Lock, when an acquire may be given up
//	TryLock(time.Duration) (bool, error) // likewise, if it has no LockContext
//	Lost() <-chan struct{}               // asked for after each acquire
//	Token() int64                        // likewise
//	Held() bool                          // polled during a hold, if it has no Lost
//	RLock() error; RUnlock() error       // the read side
//	Close() error, or Close()            // when a run is over
type Locker interface {
	Lock() error
	Unlock() error
}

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
		} else if flag, ok := locker.(polled); ok {
			built.Reader = polledReader{reader{both}, flag}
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

type polled interface{ Held() bool }

// polledReader is the same for a polled flag.
type polledReader struct {
	reader
	polled
}

// optional has the methods that bring on checks of their own.
type optional interface {
	readLocker
	LockContext(context.Context) error
	losable
	polled
	Token() int64
}
