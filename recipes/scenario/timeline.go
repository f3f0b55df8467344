package scenario

import (
	"time"

	"github.com/zksim/zksim/faults"
)

// Timeline records the faults and the changes of leader in a run, so that a failure's page
// can draw them. It is not saved, and a run that was replayed from steps has none.
type Timeline struct {
	Faults []AppliedFault
	// Leaders are in time order.
	Leaders []LeaderChange
}

// AppliedFault is a fault that took effect, with the machines that it hit.
type AppliedFault struct {
	Kind      faults.Kind
	Time, For time.Duration
	// Client is zero if the fault hit only servers.
	Client  int
	Servers []int
}

// LeaderChange is a server starting to serve as leader, or ceasing to.
type LeaderChange struct {
	Time   time.Duration
	Server int
	Leads  bool
}
