package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/stage"
)

// obstacle says why a kind of fault cannot be injected, or is empty.
func obstacle(kind faults.Kind, local bool, servers int) string {
	switch {
	case kind == faults.SlowDisk || kind == faults.ClockSkew || kind == faults.DeleteNode || kind == faults.SequenceLimit:
		return "only the simulator has it"
	case !local && (kind == faults.CrashServer || kind == faults.Partition):
		return "it would harm the cluster, and so needs a local one"
	case kind == faults.Partition && servers == 1:
		return "it needs several servers"
	default:
		return ""
	}
}

// restrict refuses a fault that is asked for by name and cannot be injected, and returns those that "all" goes without.
func restrict(cast *stage.Cast, local bool) (leftOut []faults.Kind, err error) {
	for i, f := range cast.Plan {
		why := obstacle(f.Kind, local, cast.Servers)
		if why == "" && !local && len(f.Servers) > 0 {
			why = "only a local ensemble's servers are given faults"
		}
		if why != "" {
			return nil, field.Errorf(fmt.Sprintf("plan[%d]", i), "%s cannot be injected: %s", f.Kind, why)
		}
	}
	for _, kind := range cast.FaultKinds {
		if why := obstacle(kind, local, cast.Servers); why != "" && slices.Contains(cast.Allowed().Named(), kind) {
			return nil, field.Errorf("faults", "%s cannot be injected: %s", kind, why)
		} else if why != "" {
			leftOut = append(leftOut, kind)
		}
	}
	cast.FaultKinds = slices.DeleteFunc(cast.FaultKinds, func(k faults.Kind) bool { return slices.Contains(leftOut, k) })
	return leftOut, nil
}

// plan is the faults of the next run. There is time for few runs, so they are
// not left to chance until each kind has struck, in the form that does most harm.
func (t *trial) plan(struck map[faults.Kind]int64) faults.Plan {
	cast, plan := t.run.Cast, t.run.Plan()
	for _, f := range harshest(t.run.Shape(), cast.TakesLocks()) {
		if struck[f.Kind] == 0 && slices.Contains(cast.FaultKinds, f.Kind) {
			return append(slices.Clip(cast.Plan), f)
		}
	}
	for i := range plan {
		if f := &plan[i]; t.cluster.local == nil && len(f.Servers) > 0 {
			f.Servers, f.Client = nil, 1 // a delay
		}
	}
	return plan
}

func harshest(shape faults.Shape, takesLocks bool) faults.Plan {
	const begun = 5 * time.Millisecond // the holder has read what it will write
	call := &faults.Step{Client: 1, Call: faults.Create, Nth: 2, When: faults.Committed}
	hold, session, leader := call, shape.Session, faults.Servers{faults.Leader}
	if takesLocks {
		hold = &faults.Step{Client: 1, Call: faults.Hold, Nth: 1, When: faults.Replied}
	}
	return faults.Plan{
		{Kind: faults.CrashServer, Servers: leader, Step: hold, At: begun, For: session / 2},
		{Kind: faults.Partition, Servers: leader, Step: hold, At: begun, For: 2 * shape.Sync, Silent: true},
		{Kind: faults.Expire, Client: 1, Step: hold, At: begun},
		{Kind: faults.Drop, Client: 1, Step: call},
		{Kind: faults.Outage, Client: 1, Step: hold, At: begun, For: session * 5 / 4, Silent: true},
		{Kind: faults.Pause, Client: 1, Step: hold, At: begun, For: session * 3 / 2},
		{Kind: faults.CrashClient, Client: 1, Step: hold, At: begun},
		{Kind: faults.Delay, Client: 1, Step: call, For: session / 2, By: session / 8},
	}
}
