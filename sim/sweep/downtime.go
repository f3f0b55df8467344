package sweep

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/meter"
)

// longestOutage is as much of a lost quorum as is simulated. By then only the repair is left to happen.
const longestOutage = 2 * time.Minute

// forecast works out a point's downtime. Real failures are too rare to wait for, so each seed
// simulates one of every kind, and weighs its stall by how often that kind comes in a year.
type forecast struct {
	config *runconfig.Config
	// noQuorum is the minutes in a year for which there is no majority.
	noQuorum float64
	kinds    []sampledKind
}

// sampledKind has an outage for each seed.
type sampledKind struct {
	perYear float64
	outages []meter.Outage
}

func newForecast(config *runconfig.Config) *forecast {
	l := layoutOf(&config.Scenario)
	o := l.odds()
	f := &forecast{config: config, noQuorum: o.noQuorum * scenario.Year.Minutes()}
	for _, kind := range o.survived {
		f.sample(kind, false)
	}
	if len(o.fatal.failures) > 0 {
		usual := f.noQuorum / floats.Sum(o.fatal.rates)
		o.fatal.repair = time.Duration(min(usual, longestOutage.Minutes()) * float64(time.Minute))
		f.sample(o.fatal, true)
	}
	return f
}

// sample draws the failures of a kind by their rates. Each comes at any moment between two pings, as does the end of a lost quorum.
func (f *forecast) sample(kind failureKind, fatal bool) {
	source := rand.NewPCG(uint64(f.config.Seed), uint64(len(f.kinds)))
	which, random, tick := distuv.NewCategorical(kind.rates, source), rand.New(source), f.config.Timing.Tick
	sampled := sampledKind{perYear: floats.Sum(kind.rates)}
	for range f.config.Seeds {
		drawn := kind.failures[int(which.Rand())]
		outage := meter.Outage{
			Before: drawn.before.picks(), Victims: drawn.victims.picks(), After: time.Duration(random.Int64N(int64(tick))), For: kind.repair, AwaitsRepair: fatal,
		}
		if fatal {
			outage.For += time.Duration(random.Int64N(int64(outage.For/2) + 1))
		}
		sampled.outages = append(sampled.outages, outage)
	}
	f.kinds = append(f.kinds, sampled)
}

// simulate adds the estimate of the i-th seed to its readings.
func (f *forecast) simulate(ctx context.Context, r *engine.Run, i int64, readings *scenario.Readings) error {
	year := &scenario.YearsDowntime{LostQuorum: f.noQuorum}
	for _, kind := range f.kinds {
		outage := kind.outages[i]
		m := meter.AttachOutage(r, outage)
		report, err := r.Simulate(ctx, engine.Case{Config: f.config, Seed: f.config.Seed + i}, engine.VerdictOnly)
		if err != nil {
			return err
		}
		if report.Violation != nil {
			readings.Failed = cmp.Or(readings.Failed, report.Violation.Property)
		} else if !m.Recovered {
			readings.Failed = cmp.Or(readings.Failed, history.Progress)
		}
		stall := r.Now() // the whole run, if the clients never got to work
		if len(m.Starts) > 0 {
			stall = stalled(m.Starts, r.Now(), f.config.Timing.Hold+f.config.Timing.Think)
		}
		if outage.AwaitsRepair { // noQuorum has the time until the repair, and this adds the recovery
			year.LostQuorum += kind.perYear * max(stall-outage.For, 0).Minutes()
			year.QuorumLosses = kind.perYear
		} else {
			year.Stalls += kind.perYear * stall.Minutes()
		}
	}
	readings.Downtime = year
	return nil
}

// downtimeNotes say how the downtime was found.
func (e *Experiment) downtimeNotes() (notes []string) {
	s := &e.points[0].outages.Scenario
	for _, part := range []struct {
		name       string
		mtbf, mttr scenario.Period
	}{{"machine", s.MachineMTBF, s.MachineMTTR}, {"site", s.SiteMTBF, s.SiteMTTR}} {
		if part.mtbf == "" {
			notes = append(notes, fmt.Sprintf("No %s ever fails.", part.name))
		} else if !e.varies(part.name+"-mtbf") && !e.varies(part.name+"-mttr") {
			notes = append(notes, fmt.Sprintf("Each %s fails silently after %s on average, and its repair takes %s.", part.name, part.mtbf, part.mttr))
		}
	}
	if s.SiteMTBF != "" {
		notes = append(notes, "The loss of the clients' own site is left out: a site's failure takes only its servers and observers.")
	} else {
		notes = append(notes, "No client ever fails.")
	}
	return append(notes, "Downtime is the average time a year for which the lock cannot change hands, in stalls of over a second. "+
		fmt.Sprintf("Each run simulates the failure of each machine and site, and a lost quorum, with holds of %v, and weighs them by their rates.", s.Timing.Hold))
}

// markEnough marks, in each series over servers, the fewest whose downtime is within a tenth of the least.
// It marks none unless some that were tried survive more failures than those, since more might then help
// further, and none where runs failed, since the downtime is then only a floor.
func (e *Experiment) markEnough(points []scenario.Point) {
	axis := e.axis("servers")
	if axis < 0 || len(points) < len(e.points) {
		return
	}
	series := map[int][]*scenario.Point{}
	for i, p := range points {
		other := 0
		if len(p.At) > 1 {
			other = p.At[1-axis]
		}
		series[other] = append(series[other], &points[i])
	}
	downtime := func(p *scenario.Point) float64 {
		return p.Estimates[scenario.Metric{Quantity: scenario.Downtime}].Value
	}
	survives := func(p *scenario.Point) int { return (int(e.axes[axis].Numbers[p.At[axis]]) - 1) / 2 }
	for _, line := range series {
		least := slices.Min(xslices.Map(line, downtime))
		fewest := line[slices.IndexFunc(line, func(p *scenario.Point) bool { return downtime(p) <= 1.1*least })]
		fewest.Enough = survives(fewest) < survives(line[len(line)-1]) && !slices.ContainsFunc(line, func(p *scenario.Point) bool { return p.Failed > 0 })
	}
}
