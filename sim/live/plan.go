package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/realzk"
	"github.com/zksim/zksim/sim/internal/search"
)

// Faults are the kinds that can be injected, with a local ensemble of several servers or with any other.
func Faults(local bool) []faults.Kind {
	return slices.DeleteFunc(faults.Kinds(), func(kind faults.Kind) bool { return realzk.Obstacle(kind, local, scenario.MaxServers) != "" })
}

// restrict refuses a fault that is asked for by name and cannot be injected, and returns those that "all" goes without.
func restrict(config *runconfig.Config, local bool) (leftOut []faults.Kind, err error) {
	for i, f := range config.Plan {
		why := realzk.Obstacle(f.Kind, local, config.Members())
		if why == "" && !local && len(f.Servers) > 0 {
			why = "only a local ensemble's servers are given faults"
		}
		if why != "" {
			return nil, field.Errorf(fmt.Sprintf("plan[%d]", i), "%s cannot be injected: %s", f.Kind, why)
		}
	}
	for _, kind := range config.FaultKinds {
		if why := realzk.Obstacle(kind, local, config.Members()); why != "" && slices.Contains(config.Allowed().Named(), kind) {
			return nil, field.Errorf("faults", "%s cannot be injected: %s", kind, why)
		} else if why != "" {
			leftOut = append(leftOut, kind)
		}
	}
	config.FaultKinds = slices.DeleteFunc(config.FaultKinds, func(k faults.Kind) bool { return slices.Contains(leftOut, k) })
	return leftOut, nil
}

// planner chooses each run's faults. There is time for few runs, so they are not left
// to chance until each kind has struck, in the form that does most harm, or has been tried at each of its anchors.
type planner struct {
	// tried lists a kind once for each run that it has been given.
	tried []faults.Kind
}

func (p *planner) next(t *trial, struck map[faults.Kind]int64) faults.Plan {
	config, plan := t.run.Config, t.run.Plan()
	for _, f := range harshest(t.run.Shape()) {
		if struck[f.Kind] > 0 || !slices.Contains(config.FaultKinds, f.Kind) {
			continue
		}
		tries := len(slices.DeleteFunc(slices.Clone(p.tried), func(k faults.Kind) bool { return k != f.Kind }))
		if steps := anchors(f.Kind, config.Spec().HasHolds); tries < len(steps) {
			f.Step, p.tried = &steps[tries], append(p.tried, f.Kind)
			return append(slices.Clip(config.Plan), f)
		}
	}
	for i := range plan {
		if f := &plan[i]; !t.cluster.IsLocal() && len(f.Servers) > 0 {
			f.Servers, f.Client = nil, 1 // a delay
		}
	}
	return plan
}

// doubt names each kind that has had a run of its own and has still not struck, or is empty.
func (p *planner) doubt(struck map[faults.Kind]int64) string {
	return search.NeverStruck(p.tried, struck)
}

// anchors are the steps to try a kind of fault at, the most telling first.
func anchors(kind faults.Kind, takesLocks bool) []faults.Step {
	step := func(call faults.Call, nth int) faults.Step {
		return faults.Step{Client: 1, Call: call, Nth: nth, When: faults.Committed}
	}
	if kind == faults.Drop || !takesLocks {
		return []faults.Step{step(faults.Create, 2), step(faults.Multi, 1), step(faults.AnyCall, 1)}
	}
	return []faults.Step{step(faults.Hold, 1), step(faults.AnyCall, 1)}
}

func harshest(shape faults.Shape) faults.Plan {
	const begun = 5 * time.Millisecond // a holder has read what it will write
	session, leader := shape.Session, faults.Servers{faults.Leader}
	return faults.Plan{
		{Kind: faults.CrashServer, Servers: leader, At: begun, For: session / 2},
		{Kind: faults.Partition, Servers: leader, At: begun, For: 2 * shape.Sync, Silent: true},
		{Kind: faults.LoseSite, Site: "1", At: begun, For: session / 2, Silent: true},
		{Kind: faults.Expire, Client: 1, At: begun},
		{Kind: faults.Drop, Client: 1},
		{Kind: faults.Outage, Client: 1, At: begun, For: session * 5 / 4, Silent: true},
		{Kind: faults.Pause, Client: 1, At: begun, For: session * 3 / 2},
		{Kind: faults.CrashClient, Client: 1, At: begun},
		{Kind: faults.RestartClient, Client: 1, At: begun},
		{Kind: faults.Delay, Client: 1, For: session / 4, By: session / 8},
	}
}
