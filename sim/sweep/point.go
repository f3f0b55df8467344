package sweep

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// holdsPerRun is about how many a run with no faults measures, unless its rounds are given.
const holdsPerRun = 150

// point is one combination of the axes' values.
type point struct {
	at       []int
	settings Settings
	// config has the clients that start at once, and as many rounds as there can be.
	config *runconfig.Config
	// faulty is set if any point of the sweep has faults, so that all are measured alike.
	faulty bool
	// outages is the config of the runs that give the downtime, if there are failure rates.
	outages *runconfig.Config
	// warnings are those that are known before it is measured.
	warnings []string
}

// faultyHold is the usual timing.hold under faults, or minutes would take millions of holds.
const faultyHold = 100 * time.Millisecond

func newPoint(at []int, s Settings, faulty bool, catalog []recipes.Recipe) (*point, error) {
	s.Preset, s.Timing.Session = cmp.Or(s.Preset, scenario.DataCentre), s.Timing.Granted(cmp.Or(s.Timing.Session, 10*time.Second))
	s.Timing.Think, s.Timing.ContainerSweep = cmp.Or(s.Timing.Think, time.Millisecond), cmp.Or(s.Timing.ContainerSweep, time.Minute)
	longHold := cmp.Or(s.Timing.Hold, faultyHold)
	if faulty {
		s.Timing.Hold = longHold
	}
	s.Timing.Hold = cmp.Or(s.Timing.Hold, time.Millisecond)
	endless := s.Scenario
	endless.Rounds = scenario.MaxRounds
	config, err := runconfig.New(endless, catalog)
	once := slices.IndexFunc(s.Faults, func(k faults.Kind) bool { return k == faults.SequenceLimit || k == faults.ForeignNode })
	switch {
	case err != nil:
		return nil, err
	case !config.Spec().HasHolds:
		return nil, field.Errorf("workload", "%s takes no lock, so there is nothing to measure", config.Workload)
	case faulty && s.HasFailureRates():
		return nil, field.Errorf("faults", "the failure rates bring their own; leave out faults, fault-rate and plan")
	case once >= 0:
		return nil, field.Errorf("faults", "%s does not recur, so it has no rate; put it in a plan", s.Faults[once])
	case slices.Contains(s.Faults, faults.RestartClient):
		return nil, field.Errorf("faults", "a sweep replaces every client that crashes, so use %s for %s", faults.CrashClient, faults.RestartClient)
	case slices.Contains(s.Faults, faults.OvertakenWrite):
		return nil, field.Errorf("faults", "%s is aimed at one write, so it has no rate; put it in a plan", faults.OvertakenWrite)
	case faulty && s.Window/(s.Timing.Hold+s.Timing.Think) > scenario.MaxRounds:
		return nil, field.In("window", errors.New("has room for too many holds; shorten it, or lengthen timing.hold"))
	}
	p := &point{at: at, settings: s, config: config, faulty: faulty}
	if s.HasFailureRates() {
		endless.Timing.Hold = longHold
		p.outages, err = config.Resized(endless)
	}
	return p, cmp.Or(
		err,
		field.Within("rounds", s.Rounds, 0, scenario.MaxRounds/2),
		field.Within("fault-rate", s.FaultRate, 0, 60),
		field.Within("window", s.Window, time.Second, 24*time.Hour),
	)
}

// rounds is how many holds each thread has in a run with no faults.
func (p *point) rounds() int {
	threads := p.config.Clients * p.config.Threads
	return cmp.Or(p.settings.Rounds, (holdsPerRun+threads-1)/threads)
}

// setUp returns what one seed runs. Its faults are drawn here, and are all in the config's plan.
func (p *point) setUp(seed int64) (*runconfig.Config, scenario.Measurement, error) {
	s := p.config.Scenario
	if !p.faulty {
		return p.config, scenario.Measurement{Holds: p.rounds() * s.Clients * s.Threads}, nil
	}
	rate, length := faults.Rate{Kinds: p.config.FaultKinds, Sites: s.Sites.Len()}, scenario.Measurement{Window: p.settings.Window}
	if p.settings.FaultRate > 0 {
		rate.Every = time.Duration(min(float64(time.Minute)/p.settings.FaultRate, float64(100_000*time.Hour)))
	}
	drawn := rate.Steady(engine.FaultChoices(seed), s.Members(), s.Clients, length.Window)
	// A client that crashes is replaced in its own site, and its later faults go to the one in its place.
	standIn, sites := map[int]int{}, make(scenario.Names, s.Clients)
	for i := range sites {
		sites[i] = s.Sites.Name(s.SiteOfClient(i + 1))
	}
	for i := range drawn {
		f := &drawn[i]
		place := f.Client
		f.Client = cmp.Or(standIn[place], place)
		if f.Kind == faults.CrashClient {
			length.Spares++
			standIn[place], sites = s.Clients+length.Spares, append(sites, sites[place-1])
		}
	}
	s.Sites.Clients = sites
	s.Clients, s.Faults, s.Plan = s.Clients+length.Spares, faults.Set{faults.None}, append(s.Plan.Clone(), drawn...)
	config, err := p.config.Resized(s)
	return config, length, err
}
