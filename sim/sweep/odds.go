package sweep

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
)

// serverSet has bit 0 for the server or observer whose myid is 1, and so on.
type serverSet uint32

func (s serverSet) size() int { return bits.OnesCount32(uint32(s)) }

func (s serverSet) picks() (servers faults.Servers) {
	for i := range bits.Len32(uint32(s)) {
		if s&(1<<i) != 0 {
			servers = append(servers, faults.Server(strconv.Itoa(i+1)))
		}
	}
	return servers
}

// failure is the loss of some servers, at a time when some voters are down already.
type failure struct{ before, victims serverSet }

// failureKind is failures that stall the clients for much the same time, with how often each comes in a year.
type failureKind struct {
	failures []failure
	rates    []float64
	// repair is how long the victims stay down, and is left out if a quorum goes with them.
	repair time.Duration
}

func (k *failureKind) add(f failure, rate float64) {
	if rate > 0 {
		k.failures, k.rates = append(k.failures, f), append(k.rates, rate)
	}
}

// odds are exact, for machines and sites that each fail and are repaired independently of the others.
type odds struct {
	// survived has a kind for each machine and each site: its failures that leave a quorum. fatal has all that leave none.
	survived []failureKind
	fatal    failureKind
	// noQuorum is the share of the time for which a majority of the voters is not up.
	noQuorum float64
}

// layout is where the servers stand, and how reliable they are.
type layout struct {
	machine, site scenario.Reliability
	voters        serverSet
	// sites has the servers and observers of each.
	sites []serverSet
}

func layoutOf(s *scenario.Scenario) layout {
	l := layout{voters: 1<<s.Servers - 1, sites: make([]serverSet, s.Sites.Len())}
	l.machine, l.site, _ = s.Reliabilities() // Normalize has checked them
	for i := range s.Members() {
		l.sites[s.SiteOfServer(i+1)] |= 1 << i
	}
	return l
}

func (l *layout) hasQuorum(down serverSet) bool { return 2*(l.voters&^down).size() > l.voters.size() }

// chance is that of exactly these voters being down, while the sites of the servers in standing are up.
func (l *layout) chance(down, standing serverSet) float64 {
	all, p, q := 1.0, l.machine.Down(), l.site.Down()
	for _, servers := range l.sites {
		out, up := (servers & down).size(), (servers & l.voters &^ down).size()
		here := (1 - q) * math.Pow(p, float64(out)) * math.Pow(1-p, float64(up))
		if up == 0 && servers&standing == 0 {
			here += q
		}
		all *= here
	}
	return all
}

// odds goes through every set of voters that can be down, and every failure that can come next.
func (l *layout) odds() (o odds) {
	for down := range l.voters + 1 {
		if !l.hasQuorum(down) {
			o.noQuorum += l.chance(down, 0)
		}
	}
	for _, servers := range l.sites {
		if servers != 0 {
			l.addFailures(&o, servers, l.site, 1)
		}
		for machine := serverSet(1); machine <= servers; machine <<= 1 {
			if servers&l.voters&machine != 0 {
				l.addFailures(&o, machine, l.machine, 1)
			} else if servers&machine != 0 {
				l.addFailures(&o, machine, l.machine, 1-l.machine.Down()) // the sets leave out whether an observer is up
			}
		}
	}
	o.survived = slices.DeleteFunc(o.survived, func(k failureKind) bool { return len(k.failures) == 0 })
	return o
}

// addFailures adds those of one machine or site, which has the given chance of being there to fail.
func (l *layout) addFailures(o *odds, victims serverSet, r scenario.Reliability, exposed float64) {
	survived := failureKind{repair: r.Repair}
	for down := range l.voters + 1 {
		if !l.hasQuorum(down) || victims&^down == 0 {
			continue
		}
		kind := &o.fatal
		if l.hasQuorum(down | victims) {
			kind = &survived
		}
		kind.add(failure{down, victims}, l.chance(down, victims)*exposed*r.FailuresAYear())
	}
	o.survived = append(o.survived, survived)
}
