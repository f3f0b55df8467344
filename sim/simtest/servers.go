package simtest

import (
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// CheckServers is [CheckConn] for code that takes only addresses. The simulated
// servers listen on loopback in real time, and grant sessions of at most 2 s.
// Each client has addresses of its own, and build makes its one Locker, whose Close
// should close its connection.
//
// It makes 96 runs, 32 at a time, so build must be safe for concurrent use. A failure is
// repeated, but not shrunk.
func CheckServers(t testing.TB, build func(servers []string) (Locker, error), opts ...Option) {
	t.Helper()
	s := newSetup(recipes.Recipe{})
	s.Seeds, s.Workers, s.Timing.Tick = 96, 32, 100*time.Millisecond
	checkLocker(t, s, opts, func(e unmodified.Endpoint) (Locker, func(), error) {
		locker, err := build(e.Servers)
		return locker, nil, err
	}, (*unmodified.Check).OnLoopback)
}
