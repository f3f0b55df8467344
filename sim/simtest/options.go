package simtest

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// Option fixes something that would otherwise be drawn, or left at its default.
type Option func(*setup)

// setup is a scenario, and the recipes that it names.
type setup struct {
	scenario.Scenario
	catalog  []recipes.Recipe
	readSide func(Locker) Locker
	// forLocker names an option that was given, and that a recipe has no use for.
	forLocker  string
	fixesSeeds bool
	// These are set by the options of the same names.
	inProcess, sharedLock bool
	local                 int
	shard                 scenario.Shard
	shardFile             string
}

func newSetup(recipe recipes.Recipe) setup {
	recipe.Name = cmp.Or(recipe.Name, "lock")
	return setup{Scenario: scenario.Default(recipe.Name), catalog: []recipes.Recipe{recipe}}
}

func (s *setup) apply(opts []Option) error {
	// An Edit may set any field, so the options are also tried on values that nobody would give.
	const unset = -1
	probe := newSetup(s.catalog[0])
	probe.Clients, probe.Threads, probe.Rounds, probe.FirstSequence, probe.FirstZxid = unset, unset, unset, unset, unset
	probe.Seeds = unset
	for _, opt := range opts {
		opt(s)
		opt(&probe)
	}
	given := map[string]bool{
		"clients": probe.Clients != unset, "threads": probe.Threads != unset, "rounds": probe.Rounds != unset,
		"first-sequence": probe.FirstSequence != unset, "first-zxid": probe.FirstZxid != unset,
	}
	if s.fixesSeeds = probe.Seeds != unset; !given["clients"] {
		s.Clients = runconfig.EnoughClients(&s.Scenario, s.catalog)
	}
	s.LeaveOpen(func(key string) bool { return given[key] })
	return runconfig.CheckNames(s.catalog)
}

// Servers fixes the size of the ensemble, which is otherwise 1, 5 or, mostly, 3.
func Servers(n int) Option { return func(s *setup) { s.Servers = n } }

// Observers adds so many servers that take clients and do not vote.
func Observers(n int) Option { return func(s *setup) { s.Observers = n } }

// Clients fixes how many clients compete, which is otherwise 2 to 4, and more than a semaphore's permits.
func Clients(n int) Option { return func(s *setup) { s.Clients = n } }

// Threads sets how many threads share each client's session, which is otherwise 1 or, in some runs of a recipe, 2 or 3.
// Each has a lock of its own, unless the option is [SharedLock].
func Threads(n int) Option { return func(s *setup) { s.Threads = n } }

// Rounds fixes how often each thread takes the lock while faults strike, which is otherwise 1 to 12, and mostly few.
func Rounds(n int) Option { return func(s *setup) { s.Rounds = n } }

// Workload names what the clients do with the lock.
func Workload(name string) Option { return func(s *setup) { s.Workload = name } }

// Property looks only for a failure of p.
func Property(p history.Property) Option { return func(s *setup) { s.Property = p } }

// Accept lets the failures with these IDs through. They are still shown, and only a new one fails the test.
// [Explore] accepts none, since it stops at the first.
func Accept(ids ...string) Option {
	return func(s *setup) {
		for _, id := range ids {
			s.Accept = append(s.Accept, names.Split[scenario.FailureIDs](id)...)
		}
	}
}

// First stops at the first failure that is not accepted.
func First() Option { return func(s *setup) { s.First = true } }

// Faults says which kinds may be drawn, which is otherwise [faults.All]. Each
// kind that is named must strike, or the check is inconclusive.
func Faults(kind faults.Kind, more ...faults.Kind) Option {
	return func(s *setup) { s.Faults = append(faults.Set{kind}, more...) }
}

// Plan scripts faults for every run. No others are drawn, unless [Faults] asks for them.
func Plan(plan ...faults.Fault) Option {
	// Parallel tests may share the option.
	return func(s *setup) { s.Plan = append(s.Plan, faults.Plan(plan).Clone()...) }
}

// MaxFaults bounds the faults in each behaviour of [Explore], which is otherwise 1.
// From 2, it makes the check of a Locker try every pair of faults, which takes minutes unless [Seeds] limits it.
func MaxFaults(n int) Option { return func(s *setup) { s.MaxFaults = n } }

// Beside deals other recipes to the clients in turn, all on the same path.
func Beside(others ...recipes.Recipe) Option {
	return func(s *setup) {
		for _, recipe := range others {
			s.Recipes, s.catalog = append(s.Recipes, recipe.Name), append(s.catalog, recipe)
		}
	}
}

// Edit changes what no other option does, such as the timing, or Seeds, which is
// the runs in each case. It is called for every size of scenario. Seed is always drawn.
func Edit(edit func(*scenario.Scenario)) Option { return func(s *setup) { edit(&s.Scenario) } }

// lockerOption says of a Locker what a recipe says in its own fields, or leaves to rapid.
func lockerOption(name string, option Option) Option {
	return func(s *setup) {
		s.forLocker = name
		option(s)
	}
}

// Seeds sets the runs of a Locker's check: the first seed, and how many.
func Seeds(first, count int64) Option {
	return lockerOption("Seeds", func(s *setup) { s.Seed, s.Seeds = first, count })
}

// Duration makes a Locker's check start no more runs after that time. Unless [Seeds] is given too, it goes on until then.
func Duration(d time.Duration) Option {
	return lockerOption("Duration", func(s *setup) { s.Duration = d })
}

// Shard makes a Locker's check run only the seeds that equal index modulo count, and write its result to a file for zksim merge.
func Shard(index, count int64, file string) Option {
	return lockerOption("Shard", func(s *setup) {
		s.shard, s.shardFile = scenario.Shard{Index: index, Count: count}, cmp.Or(file, fmt.Sprintf("shard-%d.json", index))
	})
}

// Local tries each failure of a Locker that is not accepted on so many real ZooKeeper servers, which it starts on loopback. With 0 it does nothing.
func Local(servers int) Option { return lockerOption("Local", func(s *setup) { s.local = servers }) }

// InProcess runs a Locker's check in the test's own process, with Go as it is, as a debugger or a coverage profile needs.
// That is a weaker search: the seeds do not choose the order of goroutines, a mutex that is held across a call stops it, and a panic
// on a goroutine of the lock's ends the test. [CheckServers] then makes 96 runs at once, in real time.
func InProcess() Option { return lockerOption("InProcess", func(s *setup) { s.inProcess = true }) }

// SharedLock has so many goroutines of each client use its one Locker, as they would a sync.Mutex.
func SharedLock(goroutines int) Option {
	return lockerOption("SharedLock", func(s *setup) { s.Threads, s.sharedLock = goroutines, true })
}

// Permits makes a Locker a semaphore, with that many holders at once.
func Permits(n int) Option {
	return lockerOption("Permits", func(s *setup) { s.catalog[0].Permits = n })
}

// ReadSide makes a Locker the write side of a read-write lock, whose read side is reader's result.
func ReadSide(reader func(writer Locker) Locker) Option {
	return lockerOption("ReadSide", func(s *setup) { s.readSide = reader })
}

// Reentrant lets a Locker's holder lock it again, and unlock it as many times.
func Reentrant() Option {
	return lockerOption("Reentrant", func(s *setup) { s.catalog[0].Reentrant = true })
}

// Fair has a Locker promise first come, first served.
func Fair() Option { return lockerOption("Fair", func(s *setup) { s.catalog[0].Fair = true }) }

// NoHerd has a Locker promise that a release wakes at most one exclusive waiter.
func NoHerd() Option { return lockerOption("NoHerd", func(s *setup) { s.catalog[0].NoHerd = true }) }

// NoOverruns has a Locker promise that LockContext returns when its context ends, even while the servers are out of reach.
func NoOverruns() Option {
	return lockerOption("NoOverruns", func(s *setup) { s.catalog[0].NoOverruns = true })
}
