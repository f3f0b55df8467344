package znode

import (
	"cmp"
	"time"
)

// SessionLimits are the shortest and longest timeouts that a server grants. One left at zero takes ZooKeeper's default.
func SessionLimits(tick, shortest, longest time.Duration) (time.Duration, time.Duration) {
	return cmp.Or(shortest, 2*tick), cmp.Or(longest, 20*tick)
}
