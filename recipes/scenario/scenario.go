package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
)

// The limits on a scenario's size.
const (
	MaxServers   = 15
	MaxObservers = 15
	MaxClients   = 10_000
	MaxThreads   = 100
	MaxRounds    = 100_000
	// maxAllThreads bounds those of all clients together, at about 2 GB of memory.
	maxAllThreads = 100_000
	// MostFaults is the highest MaxFaults.
	MostFaults = 6
	// MaxSeed keeps seeds exact in any JSON tool.
	MaxSeed = 1 << 53
)

// Scenario says what to run. Start from [Default].
type Scenario struct {
	// Recipes are assigned to the clients round-robin, and all lock the same path.
	Recipes Names `json:"recipe"`
	// Workload, left out, is the one that the recipe names, or else "hold".
	Workload string `json:"workload"`
	// Servers vote. Observers serve clients but do not vote, and their myids follow those of the servers.
	Servers   int `json:"servers"`
	Observers int `json:"observers,omitempty"`
	Clients   int `json:"clients"`
	// Threads is how many threads share each client's session.
	Threads int `json:"threads"`
	// Rounds is how often each thread takes the lock while faults strike.
	Rounds int `json:"rounds"`

	// FirstSequence is the first sequence number in each directory, and FirstZxid the zxid before the first write.
	FirstSequence int32 `json:"first-sequence,omitempty"`
	FirstZxid     int64 `json:"first-zxid,omitempty"`
	// Vary says which of these settings a simulated search also tries with other values.
	Vary Vary `json:"vary,omitzero"`
	// Faults are the kinds that each seed may draw. Left out, it means all of
	// them, or none if there is a Plan.
	Faults faults.Set `json:"faults,omitempty"`
	// Plan is the scripted faults, which are injected in every run.
	Plan faults.Plan `json:"plan,omitempty"`
	// Property, when set, is the only failure looked for.
	Property history.Property `json:"property,omitempty"`
	// Accept has the known failures, which a search shows and lets through.
	Accept FailureIDs `json:"accept,omitempty"`
	// First stops a search at the first failure that is not accepted.
	First bool `json:"first,omitempty"`

	// TTLNodes lets clients make nodes with a TTL, as ZooKeeper's extendedTypesEnabled does.
	TTLNodes bool `json:"ttl-nodes,omitempty"`

	Timing Timing `json:"timing"`
	// Preset gives the costs below that are left at zero. Without one, each seed
	// draws its own Network and Disk, and the others cost nothing.
	Preset  Preset  `json:"preset,omitempty"`
	Network Latency `json:"network,omitzero"`
	Disk    Latency `json:"disk,omitzero"`
	// CPU is a server's work on each message that it sends or receives.
	CPU Latency `json:"cpu,omitzero"`
	// Bandwidth is what each machine can send, in megabits a second.
	Bandwidth int   `json:"bandwidth,omitempty"`
	Sites     Sites `json:"sites,omitzero"`

	// The mean time between failures and to repair, of each server's machine and of each site. From these a sweep works out the downtime.
	MachineMTBF Period `json:"machine-mtbf,omitempty"`
	MachineMTTR Period `json:"machine-mttr,omitempty"`
	SiteMTBF    Period `json:"site-mtbf,omitempty"`
	SiteMTTR    Period `json:"site-mttr,omitempty"`

	// Seed is the first of the Seeds that a search runs.
	Seed  int64 `json:"seed,omitempty"`
	Seeds int64 `json:"seeds,omitempty"`
	// Duration, if set, ends a simulated search that has not run all its Seeds by then.
	Duration time.Duration `json:"duration,omitempty"`
	// Workers is how many seeds run at once; zero is one for each processor.
	Workers int `json:"workers,omitempty"`
	// MaxFaults, from 2, makes a simulated search try pairs of faults in turn, as it does single ones.
	// It bounds the faults in each behaviour of an exhaustive check. The
	// check is inconclusive once it takes Timeout, or MaxMemory mebibytes.
	MaxFaults int           `json:"max-faults,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
	MaxMemory int           `json:"max-memory,omitempty"`
	// Out is the folder for counterexamples.
	Out string `json:"out,omitempty"`
}

// Vary has a flag for each setting that a search may choose afresh for each seed.
type Vary struct {
	Clients       bool `json:"clients,omitempty"`
	Threads       bool `json:"threads,omitempty"`
	Rounds        bool `json:"rounds,omitempty"`
	FirstSequence bool `json:"first-sequence,omitempty"`
	FirstZxid     bool `json:"first-zxid,omitempty"`
}

// LeaveOpen makes a search vary each setting for whose key given is false. A plan counts on its clients and their steps, so it keeps the size.
func (s *Scenario) LeaveOpen(given func(key string) bool) {
	size := len(s.Plan) == 0
	s.Vary = Vary{size && !given("clients"), size && !given("threads"), size && !given("rounds"), !given("first-sequence"), !given("first-zxid")}
}

// Names is a list of the names of recipes, or of sites.
type Names []string

// UnmarshalYAML accepts a list, or names joined by commas.
func (n *Names) UnmarshalYAML(unmarshal func(any) error) error { return names.DecodeList(n, unmarshal) }

// Default is the scenario that a bare recipe name stands for.
func Default(recipes ...string) Scenario {
	return Scenario{
		Recipes: recipes, Servers: 3, Clients: max(3, len(recipes)), Threads: 1, Rounds: 2,
		Timing: Timing{Tick: 2 * time.Second, InitLimit: 10, SyncLimit: 5},
		Seed:   1, Seeds: 10_000, Out: "zksim-out",
		MaxFaults: 1, Timeout: 5 * time.Minute, MaxMemory: 4096,
	}
}

// Members is the number of servers and observers together.
func (s *Scenario) Members() int { return s.Servers + s.Observers }

// Endless reports whether a search runs as many seeds as fit in its Duration, with no fixed number.
func (s *Scenario) Endless() bool { return s.Duration > 0 && s.Seeds == MaxSeed }

// Allowed is the set of faults that seeds draw from.
func (s *Scenario) Allowed() faults.Set {
	switch {
	case len(s.Faults) > 0:
		return s.Faults
	case len(s.Plan) > 0:
		return faults.Set{faults.None}
	default:
		return faults.Set{faults.All}
	}
}

// Normalize checks every setting, and respells names in their usual case.
func (s *Scenario) Normalize() error {
	if len(s.Recipes) == 0 || slices.Contains(s.Recipes, "") {
		return field.In("recipe", errors.New("name a recipe, such as curator-mutex; `zksim recipes` lists them"))
	}
	if s.Property != "" {
		if err := s.Property.UnmarshalText([]byte(s.Property)); err != nil {
			return field.In("property", err)
		}
	}
	if s.Clients > 0 && s.Clients < len(s.Recipes) {
		return field.Errorf("clients", "must be at least %d, one for each recipe", len(s.Recipes))
	}
	return cmp.Or(
		field.Within("servers", s.Servers, 1, MaxServers),
		field.Within("observers", s.Observers, 0, MaxObservers),
		field.Within("clients", s.Clients, 1, MaxClients),
		field.Within("threads", s.Threads, 1, MaxThreads),
		s.checkThreads(),
		field.Within("rounds", s.Rounds, 1, MaxRounds),
		field.Within("first-sequence", s.FirstSequence, 0, math.MaxInt32-10_000_000),
		s.checkFirstZxid(),
		field.Within("seed", s.Seed, 0, MaxSeed),
		field.Within("seeds", s.Seeds, 1, MaxSeed),
		field.Within("duration", s.Duration, 0, 1000*faults.Longest),
		field.Within("workers", s.Workers, 0, math.MaxInt16),
		field.Within("max-faults", s.MaxFaults, 0, MostFaults),
		field.Within("timeout", s.Timeout, 0, 1000*faults.Longest),
		field.Within("max-memory", s.MaxMemory, 0, 1<<30),
		field.In("accept", s.Accept.normalize()),
		field.In("faults", s.Faults.Normalize()),
		field.In("timing", s.Timing.check()),
		s.normalizeCosts(),
		s.checkReliabilities(),
		field.In("plan", s.NormalizePlan(s.Plan)), // last, since a preset may bring the sites that it names
	)
}

// NormalizePlan checks that a plan names only what the scenario has, and fills in its defaults.
func (s *Scenario) NormalizePlan(plan faults.Plan) error {
	if err := plan.Normalize(s.Members(), s.Clients); err != nil {
		return err
	}
	for i := range plan {
		if err := s.checkVictims(&plan[i]); err != nil {
			return field.In(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (s *Scenario) checkVictims(f *faults.Fault) error {
	if s.Observers == 0 && slices.Contains(slices.Concat(f.Servers, f.Against), faults.Observer) {
		return errors.New(`names an observer, and there is none; set "observers"`)
	}
	if f.Site != "" {
		_, err := s.Sites.Find(f.Site)
		return field.In("site", err)
	}
	return nil
}

// checkFirstZxid leaves room in the first epoch for the longest run.
func (s *Scenario) checkFirstZxid() error {
	const oneEpoch = 1 << 32
	if s.FirstZxid == 0 {
		return nil
	}
	if s.FirstZxid%oneEpoch > oneEpoch-100_000_000 {
		return field.Errorf("first-zxid", "is too near the end of its epoch, which the simulator does not model")
	}
	return field.Within("first-zxid", s.FirstZxid, oneEpoch, MaxSeed)
}

func (s *Scenario) checkThreads() error {
	if s.Clients*s.Threads > maxAllThreads {
		return field.Errorf("threads", "%d clients with %d each are more than the limit of %d threads in all", s.Clients, s.Threads, maxAllThreads)
	}
	return nil
}
