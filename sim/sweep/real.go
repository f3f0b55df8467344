package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/live"
)

// realRuns is the most that a point gets on real servers.
const realRuns = 3

// Real is the part of an experiment that real servers can repeat.
type Real struct {
	experiment *Experiment
	points     []*point
	local      bool
}

// Real picks the points for a local ensemble of up to that many voters, or else for a cluster of exactly that many servers and observers.
func (e *Experiment) Real(servers int, local bool) (*Real, error) {
	r := &Real{experiment: e, local: local}
	for _, p := range e.points {
		if local && p.config.Servers > servers || !local && p.config.Members() != servers {
			continue
		}
		// A simulated point must not stand beside a real one that had it easier.
		leftOut, err := live.LeftOut(p.config.Scenario, local)
		leftOut = slices.DeleteFunc(leftOut, func(k faults.Kind) bool { // no sweep has these
			return k == faults.OvertakenWrite || k == faults.Partition && p.config.Members() == 1
		})
		if len(leftOut) > 0 {
			err = field.Errorf("faults", "real servers cannot be given %s; name the others", names.JoinWithAnd(names.Strings(leftOut)))
		} else if !local && slices.Contains(p.config.FaultKinds, faults.Delay) {
			err = field.Errorf("faults", "delay strikes servers too, and so needs a local ensemble")
		}
		if err != nil {
			return nil, err
		}
		r.points = append(r.points, p)
	}
	if len(r.points) == 0 {
		return nil, field.In("over", errors.New("no point has a number of servers that can be measured for real"))
	}
	return r, nil
}

// Runs is how many it makes.
func (r *Real) Runs() int64 { return int64(len(r.points)) * min(r.points[0].config.Seeds, realRuns) }

// Provider calls work with a cluster of the scenario's size and timing.
type Provider func(s *scenario.Scenario, work func(*live.Cluster) error) error

// Measure adds the real points to a result, until ctx ends.
func (r *Real) Measure(ctx context.Context, result *scenario.Sweep, provide Provider) error {
	for _, p := range r.points {
		var samples []scenario.Readings
		if err := provide(&p.config.Scenario, func(cluster *live.Cluster) (err error) {
			samples, err = r.measure(ctx, p, cluster)
			return err
		}); err != nil || ctx.Err() != nil {
			return err
		}
		measured := p.summarize(samples, true)
		if !r.local {
			measured.Sites = nil
		}
		result.Points = append(result.Points, measured)
	}
	where := "your cluster, over its own network"
	if r.local {
		where = "this machine, behind relays that add the scenario's network delays"
	}
	result.Notes = append(result.Notes, fmt.Sprintf("Real points are measured on %s.", where))
	return nil
}

func (r *Real) measure(ctx context.Context, p *point, cluster *live.Cluster) (samples []scenario.Readings, err error) {
	if err := cluster.WarmUp(ctx); err != nil {
		return nil, err
	}
	for seed := p.config.Seed; seed < p.config.Seed+min(p.config.Seeds, realRuns); seed++ {
		config, length, err := p.setUp(seed)
		if err != nil {
			return nil, err
		}
		readings, err := cluster.Measure(ctx, config.Scenario, config.Distinct(), seed, length)
		if err != nil {
			return nil, err
		}
		samples = append(samples, readings)
		r.experiment.progress()
	}
	return samples, nil
}
