package scenario

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/zk/znode"
)

// Timing is the ensemble's and the workload's clocks. Each seed draws its own
// value for a duration that is left at zero.
type Timing struct {
	Tick time.Duration `json:"tick"`
	// InitLimit and SyncLimit are in ticks, as in zoo.cfg.
	InitLimit int `json:"init-limit"`
	SyncLimit int `json:"sync-limit"`
	// Session is the timeout that clients ask for. Servers clamp it to
	// MinSession and MaxSession, which left at zero are 2 and 20 ticks.
	Session    time.Duration `json:"session,omitempty"`
	MinSession time.Duration `json:"min-session,omitempty"`
	MaxSession time.Duration `json:"max-session,omitempty"`
	// ContainerSweep is how often the leader removes empty containers.
	ContainerSweep time.Duration `json:"container-sweep,omitempty"`
	// Hold is how long a client keeps the lock, and Think how long it waits before it asks.
	Hold  time.Duration `json:"hold,omitempty"`
	Think time.Duration `json:"think,omitempty"`
}

// Granted is the session timeout that a client gets when it asks for one.
func (t Timing) Granted(asked time.Duration) time.Duration {
	least, most := znode.SessionLimits(t.Tick, t.MinSession, t.MaxSession)
	return min(max(asked, least), most)
}

func (t Timing) check() error {
	return cmp.Or(
		field.Within("tick", t.Tick, 50*time.Millisecond, time.Minute),
		field.Within("init-limit", t.InitLimit, 1, 1000),
		field.Within("sync-limit", t.SyncLimit, 1, 1000),
		field.Within("session", t.Session, 0, faults.Longest),
		field.Within("min-session", t.MinSession, 0, faults.Longest),
		field.Within("max-session", t.MaxSession, 0, faults.Longest),
		t.checkSessionLimits(),
		field.Within("container-sweep", t.ContainerSweep, 0, faults.Longest),
		field.Within("hold", t.Hold, 0, time.Hour),
		field.Within("think", t.Think, 0, time.Hour),
	)
}

// checkSessionLimits refuses limits that cross, as ZooKeeper does, and sessions so short that they expire without a fault.
func (t Timing) checkSessionLimits() error {
	least, most := znode.SessionLimits(t.Tick, t.MinSession, t.MaxSession)
	switch {
	case least > most && t.MaxSession == 0:
		return field.Errorf("min-session", "must be at most the longest session, which is 20 ticks (%v) unless it is set", most)
	case least > most:
		return field.Errorf("max-session", "must be at least the shortest session (%v)", least)
	case t.Session != 0 && t.Granted(t.Session) < 2*t.Tick:
		return field.Errorf("session", "must be granted as at least 2 ticks (%v); a shorter one can expire without a fault", 2*t.Tick)
	case most < 2*t.Tick:
		return field.Errorf("max-session", "must be at least 2 ticks (%v); a shorter session can expire without a fault", 2*t.Tick)
	default:
		return nil
	}
}
