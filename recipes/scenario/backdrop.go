package scenario

import (
	"time"

	"github.com/zksim/zksim/faults"
)

// Backdrop is what befell the machines during a run, for drawing. It is not saved,
// and a run that followed steps has none.
type Backdrop struct {
	Blows []Blow
	// Leads are in time order.
	Leads []Lead
}

// Blow is a fault as it struck.
type Blow struct {
	Kind      faults.Kind
	Time, For time.Duration
	// Client, if not zero, and Servers are its victims.
	Client  int
	Servers []int
}

// Lead is a server starting to serve as leader, or ceasing to.
type Lead struct {
	Time   time.Duration
	Server int
	Leads  bool
}
