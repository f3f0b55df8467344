// Package sweep measures a scenario's latency, throughput, availability and downtime as one or two of its settings vary.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/meter"
	"github.com/zksim/zksim/sim/internal/search"
)

// Settings is a scenario, and how to measure it. Start from [Default].
type Settings struct {
	// Scenario's Seeds are the runs of each point. Its Rounds, if not zero, set the length of a run that has no faults.
	scenario.Scenario
	// FaultRate is how many faults each machine has in a minute, and Window is the length of a run that has any.
	FaultRate float64
	Window    time.Duration
}

// Default has no faults.
func Default(recipes ...string) Settings {
	s := Settings{Scenario: scenario.Default(recipes...), FaultRate: 0.5, Window: 2 * time.Minute}
	s.Seeds, s.Rounds = 30, 0
	return s
}

// Experiment is a sweep that is ready to run.
type Experiment struct {
	// Progress, if set, is told how many more runs have ended. It is called by one goroutine at a time.
	Progress func(runs int64)

	axes   []scenario.Axis
	points []*point
}

// New checks every combination of the axes' values, of which no axes make one. An axis of fault rates brings all faults, unless some are named.
func New(s Settings, axes []Axis, catalog []recipes.Recipe) (*Experiment, error) {
	if len(axes) > 2 || len(axes) == 2 && axes[0].setting == axes[1].setting {
		return nil, field.In("over", errors.New("give one setting to vary, such as servers=3,5,7, or two different ones"))
	}
	overRates := slices.ContainsFunc(axes, func(a Axis) bool { return a.Name() == "fault-rate" })
	if overRates && len(s.Faults) == 0 {
		s.Faults = faults.Set{faults.All}
	} else if len(s.Faults) == 0 {
		s.Faults = faults.Set{faults.None}
	}
	if err := cmp.Or(field.In("faults", s.Faults.Normalize()), field.Within("seeds", s.Seeds, 1, 100_000)); err != nil {
		return nil, err
	}
	if overRates && len(s.Faults.Kinds()) == 0 {
		return nil, field.Errorf("faults", "a fault rate needs some")
	}
	e := &Experiment{}
	for _, axis := range axes {
		described, err := axis.describe(s)
		if err != nil {
			return nil, field.In("over", err)
		}
		e.axes = append(e.axes, described)
	}
	for _, at := range e.combinations() {
		own := s
		for i, axis := range axes {
			_, _ = axis.setting.set(&own, e.axes[i].Values[at[i]]) // describe has tried it
		}
		if granted := own.Timing.Granted(own.Timing.Session); e.varies("session") && granted != own.Timing.Session {
			return nil, field.Errorf("over", "session: the servers would grant %v in place of %v; change timing.tick, or timing.min-session and max-session",
				granted, own.Timing.Session)
		}
		p, err := newPoint(at, own, len(s.Faults.Kinds()) > 0 || len(s.Plan) > 0, catalog)
		if err == nil {
			err = e.checkLists(p)
		}
		if setting, ok := errors.AsType[*field.Error](err); ok && e.varies(strings.TrimPrefix(setting.Path, "timing.")) {
			return nil, field.Errorf("over", "%s: %w", setting.Path, setting.Err)
		} else if err != nil {
			return nil, err
		}
		e.points = append(e.points, p)
	}
	return e, nil
}

func (e *Experiment) combinations() [][]int {
	if len(e.axes) == 0 {
		return [][]int{nil}
	}
	return combin.Cartesian(xslices.Map(e.axes, func(a scenario.Axis) int { return len(a.Values) }))
}

// checkLists warns of each list of sites that a point cuts short. It refuses one that is the value
// of an axis, unless the other axis counts its machines, since no point would be what its name says.
func (e *Experiment) checkLists(p *point) error {
	for _, err := range p.config.Surplus() {
		surplus, _ := errors.AsType[*field.Error](err)
		switch count := strings.TrimPrefix(surplus.Path, "sites."); {
		case e.varies(surplus.Path) && !e.varies(count):
			return field.Errorf(surplus.Path, "%w; raise --%s", surplus.Err, count)
		case count == "observers" && e.varies(count) && p.config.Observers == 0: // that is the point to compare with
		default:
			p.warnings = append(p.warnings, surplus.Path+" "+surplus.Err.Error())
		}
	}
	return nil
}

// Runs is how many the simulation makes.
func (e *Experiment) Runs() int64 { return int64(len(e.points)) * e.points[0].config.Seeds }

// Simulate measures every point, with the same seeds. If ctx ends, the result has
// only the points that were finished. An error is a recipe's escape, or a fault of the simulator.
func (e *Experiment) Simulate(ctx context.Context) (*scenario.Sweep, error) {
	first := e.points[0]
	result := &scenario.Sweep{Scenario: first.config.Scenario, Axes: e.axes, Notes: e.notes()}
	result.Scenario.Rounds = first.rounds()
	for _, p := range e.points {
		samples, err := e.simulate(ctx, p)
		if err != nil && !errors.Is(err, engine.ErrStopped) {
			return nil, err
		} else if ctx.Err() != nil {
			break
		}
		result.Points = append(result.Points, p.summarize(samples, false))
	}
	if first.outages != nil {
		e.markEnough(result.Points)
		if slices.ContainsFunc(result.Points, func(p scenario.Point) bool { return p.Failed > 0 }) {
			result.Notes = append(result.Notes, "A lock that hangs counts only until its run is given up, so where runs failed the downtime may be far longer.")
		}
	}
	return result, nil
}

func (e *Experiment) simulate(ctx context.Context, p *point) ([]scenario.Readings, error) {
	guard, err := escape.NewGuard(p.config.Distinct()...)
	if err != nil {
		return nil, err
	}
	worker := func(work func(*engine.Run) error) error {
		return guard.Run(func(watch *escape.Watch) error {
			r := &engine.Run{}
			r.Harness.Guard(watch)
			defer r.Harness.Close()
			return work(r)
		})
	}
	var downtime *forecast
	if p.outages != nil {
		downtime = newForecast(p.outages)
	}
	var mu sync.Mutex
	samples := make([]scenario.Readings, p.config.Seeds)
	return samples, search.Each(ctx, worker, guard.Workers(p.config.Processors()), p.config.Seeds, func(ctx context.Context, r *engine.Run, i int64) error {
		config, length, err := p.setUp(p.config.Seed + i)
		if err != nil {
			return err
		}
		m := meter.Attach(r, length)
		report, err := r.Simulate(ctx, engine.Case{Config: config, Seed: p.config.Seed + i}, engine.VerdictOnly)
		if samples[i] = m.Readings(&report); err == nil && downtime != nil {
			err = downtime.simulate(ctx, r, i, &samples[i])
		}
		mu.Lock()
		defer mu.Unlock()
		e.progress()
		return err
	})
}

func (e *Experiment) progress() {
	if e.Progress != nil {
		e.Progress(1)
	}
}

// axis is the index of the one that varies a setting, or -1.
func (e *Experiment) axis(name string) int {
	return slices.IndexFunc(e.axes, func(a scenario.Axis) bool { return a.Name == name })
}

func (e *Experiment) varies(name string) bool { return e.axis(name) >= 0 }

func (e *Experiment) notes() []string {
	p := e.points[0]
	timing := p.config.Timing
	notes := []string{fmt.Sprintf("Each client holds the lock for %v, waits %v, and asks again.", timing.Hold, timing.Think)}
	notes = append(notes, "In the latencies each client weighs the same, however many calls it makes.")
	if !e.varies("preset") {
		notes = append(notes, fmt.Sprintf("Costs are those of the preset %s, unless the scenario sets its own.", p.config.Preset))
	}
	if sites := p.config.Sites; !e.varies("preset") && sites.Network != p.settings.Sites.Network {
		notes = append(notes, fmt.Sprintf("The preset puts all sites %v to %v apart, one way.", sites.Network.Delay, sites.Network.Delay+sites.Network.Jitter))
	} else if e.varies("preset") && len(sites.Names) > 1 && len(sites.Distances) == 0 && p.settings.Sites.Network.Delay == 0 {
		notes = append(notes, "Each preset brings its own distance between the sites.")
	}
	if !e.varies("session") && (p.faulty || p.outages != nil) {
		notes = append(notes, e.sessionNote())
	}
	if len(p.config.FaultKinds) > 0 && !e.varies("fault-rate") {
		notes = append(notes, fmt.Sprintf("Each machine has %v faults a minute.", p.settings.FaultRate))
	}
	if p.faulty {
		return append(notes, fmt.Sprintf("A run lasts %v. Availability is the time not lost in stalls of over a second.", p.settings.Window))
	}
	if p.outages != nil {
		return append(notes, e.downtimeNotes()...)
	}
	return append(notes, "There are no faults.")
}

// sessionNote gives the session timeout, on which the length of every stall depends.
func (e *Experiment) sessionNote() string {
	timeouts := xslices.Map(e.points, func(p *point) time.Duration { return p.config.Timing.Session })
	least, most := slices.Min(timeouts), slices.Max(timeouts)
	if least < most {
		return fmt.Sprintf("The session timeout is from %v to %v, since the limits on it are counted in ticks.", least, most)
	}
	return fmt.Sprintf("The session timeout is %v; timing.session sets it.", least)
}
