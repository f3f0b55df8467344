package model

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// limits ends a search that has run out of time or memory, or is interrupted.
type limits struct {
	reached atomic.Pointer[limitError]
}

// limitError says which limit was reached. It also unwinds the search.
type limitError struct{ error }

func (l *limits) check() {
	if err := l.reached.Load(); err != nil {
		panic(err)
	}
}

// watch looks at the limits until ctx ends. A zero timeout or memory is no limit.
func (l *limits) watch(ctx context.Context, timeout time.Duration, mebibytes int) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	start := time.Now()
	const remedy = "try fewer clients or faults, or a Checkpoint at the head of the lock's loops"
	for {
		var err error
		select {
		case <-ctx.Done():
			err = errors.New("interrupted")
		case <-ticker.C:
		}
		if timeout > 0 && time.Since(start) > timeout {
			err = fmt.Errorf("the time limit of %v ran out; %s", timeout, remedy)
		} else if mebibytes > 0 && liveMebibytes() > uint64(mebibytes)*3/4 {
			// The remaining quarter is left for the garbage collector.
			err = fmt.Errorf("the memory limit of %d MiB ran out; %s", mebibytes, remedy)
		}
		if err != nil {
			l.reached.Store(&limitError{err})
			return
		}
	}
}

func liveMebibytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() >> 20
}
