package faults

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Rate is how often machines have faults in an experiment.
type Rate struct {
	Kinds []Kind
	// Every is the mean time between the faults of one machine, over all the kinds that it can have.
	Every time.Duration
	// Sites is how many there are to lose. Each has that fault as often as a machine has any.
	Sites int
}

// A steady fault's duration does not depend on the session timeout or the ensemble's size, so that runs with different ones can be
// compared.
const shortestSteady, longestSteady = time.Second, 20 * time.Second

// Steady draws the faults of a window of time, in order. Each machine has its own, independently of the others.
func (c Rate) Steady(source Source, servers, clients int, window time.Duration) (plan Plan) {
	d := generator{source: source}
	drawFor := func(machine Fault, possible ...Kind) {
		kinds := slices.DeleteFunc(possible, func(k Kind) bool { return !slices.Contains(c.Kinds, k) })
		// An independent chance in each short interval approximates a Poisson process without floating point.
		const moment = 100 * time.Millisecond
		for at := time.Duration(0); at < window && len(kinds) > 0 && c.Every > 0; at += moment {
			if source.Int64N(int64(c.Every)) < int64(moment) {
				machine.Kind, machine.At = pick(d, kinds...), at+d.between(0, moment)
				plan = append(plan, d.steady(machine))
			}
		}
	}
	for id := 1; id <= servers; id++ {
		drawFor(Fault{Servers: Servers{Server(strconv.Itoa(id))}}, CrashServer, Partition, Delay, SlowDisk, ClockSkew)
	}
	for id := 1; id <= clients; id++ {
		drawFor(Fault{Client: id}, Expire, Drop, Outage, Pause, CrashClient, Delay, ClockSkew, DeleteNode)
	}
	for site := 1; site <= c.Sites; site++ {
		drawFor(Fault{Site: strconv.Itoa(site)}, LoseSite)
	}
	slices.SortStableFunc(plan, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return plan
}

func (d generator) steady(f Fault) Fault {
	switch f.Kind {
	case Expire, Drop, CrashClient, DeleteNode:
		return f
	case Outage, CrashServer, Partition, LoseSite:
		f.Silent = d.chance(50)
	case Delay, SlowDisk:
		f.By = d.between(time.Millisecond, 500*time.Millisecond)
	case ClockSkew:
		f.Percent = pick(d, 10, -10, 50, -50)
	}
	f.For = d.between(shortestSteady, longestSteady)
	return f
}
