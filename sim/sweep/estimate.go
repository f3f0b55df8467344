package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (p *point) summarize(samples []scenario.Readings, isReal bool) scenario.Point {
	result := scenario.Point{At: p.at, Real: isReal, Runs: len(samples), Warnings: slices.Clone(p.warnings)}
	result.Estimates = latencies(samples, func(int) bool { return true }, scenario.Percentiles()...)
	result.Sites = p.sites(samples)
	figures, starved := map[scenario.Quantity][]float64{}, 0
	for _, s := range samples {
		if s.Failed != "" {
			result.Failed++
			result.Property = cmp.Or(result.Property, s.Failed)
		} else if slices.ContainsFunc(s.Clients, func(c scenario.Latencies) bool { return len(c.Acquire) == 0 }) {
			starved++
		}
		for quantity, figure := range p.figures(&s, isReal) {
			figures[quantity] = append(figures[quantity], figure)
		}
	}
	if starved > 0 {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("in %d of %s a client hardly ever got the lock, and the acquire latency leaves out its wait", starved, prose.Count(len(samples), "run")))
	}
	for quantity, runs := range figures {
		e := mean(runs)
		e.Low = max(e.Low, 0)
		if quantity == scenario.Availability {
			e.High = min(e.High, 100)
		}
		result.Estimates[scenario.Metric{Quantity: quantity}] = e
	}
	return result
}

// sites says what stands in each, and how its clients fare.
func (p *point) sites(samples []scenario.Readings) []scenario.SiteShare {
	s := &p.config.Scenario
	if s.Sites.Len() == 1 {
		return nil
	}
	sites := make([]scenario.SiteShare, s.Sites.Len())
	for myid := 1; myid <= s.Members(); myid++ {
		site := &sites[s.SiteOfServer(myid)]
		if myid <= s.Servers {
			site.Servers++
		} else {
			site.Observers++
		}
		if slices.ContainsFunc(samples, func(run scenario.Readings) bool { return run.Leader == myid }) {
			site.Leaders = append(site.Leaders, myid)
		}
	}
	for client := 1; client <= s.Clients; client++ {
		sites[s.SiteOfClient(client)].Clients++
	}
	for i := range sites {
		if sites[i].Name = s.Sites.Name(i); sites[i].Clients < s.Clients {
			sites[i].Estimates = latencies(samples, func(client int) bool { return s.SiteOfClient(client) == i }, 50)
		}
	}
	return sites
}

// latencies gives those percentiles of each latency, over the clients that are wanted.
func latencies(samples []scenario.Readings, wanted func(client int) bool, percents ...int) map[scenario.Metric]scenario.Estimate {
	estimates := map[scenario.Metric]scenario.Estimate{}
	for quantity, timesOf := range map[scenario.Quantity]func(scenario.Latencies) []time.Duration{
		scenario.WriteLatency:    func(c scenario.Latencies) []time.Duration { return c.Write },
		scenario.ReadLatency:     func(c scenario.Latencies) []time.Duration { return c.Read },
		scenario.AcquireLatency:  func(c scenario.Latencies) []time.Duration { return c.Acquire },
		scenario.HandOverLatency: func(c scenario.Latencies) []time.Duration { return c.HandOver },
	} {
		var all distribution
		for _, s := range samples {
			var clients [][]float64
			for i, c := range s.Clients {
				if times := timesOf(c); len(times) > 0 && wanted(i+1) {
					clients = append(clients, xslices.Map(times, milliseconds))
				}
			}
			all.addRun(clients)
		}
		for i, e := range all.percentiles(percents) {
			estimates[scenario.Metric{Quantity: quantity, Percentile: percents[i]}] = e
		}
	}
	return estimates
}

// figures are the quantities of which a run has one value.
func (p *point) figures(s *scenario.Readings, isReal bool) map[scenario.Quantity]float64 {
	figures, holds := map[scenario.Quantity]float64{}, float64(len(s.Starts)-1)
	if holds > 0 {
		figures[scenario.WakeUps] = float64(s.WakeUps) / holds
		if !isReal { // the messages between real servers are out of sight
			figures[scenario.Messages] = float64(s.Messages) / holds
		}
	}
	if year := s.Downtime; year != nil {
		figures[scenario.Downtime], figures[scenario.QuorumLosses] = year.Stalls+year.LostQuorum, year.QuorumLosses
		figures[scenario.FailoverStalls], figures[scenario.LostQuorum] = year.Stalls, year.LostQuorum
	}
	if !p.faulty {
		if holds > 0 {
			figures[scenario.Throughput] = holds / (s.Starts[len(s.Starts)-1] - s.Starts[0]).Seconds()
		}
		return figures
	}
	window := p.settings.Window
	figures[scenario.Throughput], figures[scenario.Availability] = 0, 0
	if holds > 0 {
		figures[scenario.Throughput] = holds / (window - s.Starts[0]).Seconds()
		figures[scenario.Availability] = availability(s.Starts, window, p.config.Timing.Hold+p.config.Timing.Think)
	}
	figures[scenario.StaleOverlap] = milliseconds(s.LongestStaleOverlap)
	if len(s.Failover) > 0 {
		figures[scenario.Failover] = stat.Mean(xslices.Map(s.Failover, milliseconds), nil)
	}
	return figures
}

// availability is the percentage of the time from the first hold to the end that was not lost in stalls.
func availability(starts []time.Duration, end, round time.Duration) float64 {
	return 100 * (1 - stalled(starts, end, round).Seconds()/(end-starts[0]).Seconds())
}

// stalled is the time that was lost in stalls. A stall is a wait for the next hold that is a second longer than usual.
func stalled(starts []time.Duration, end, round time.Duration) time.Duration {
	gaps := make([]time.Duration, len(starts))
	for i, next := range append(slices.Clone(starts[1:]), end) {
		gaps[i] = next - starts[i]
	}
	slices.Sort(gaps)
	usual, lost := max(gaps[(len(gaps)-1)/2], round), time.Duration(0)
	for _, gap := range gaps {
		if gap > usual+time.Second {
			lost += gap - usual
		}
	}
	return lost
}

// mean gives Student's 95% interval.
func mean(runs []float64) scenario.Estimate {
	if len(runs) < 2 {
		return scenario.Estimate{Value: runs[0], Low: math.NaN(), High: math.NaN()}
	}
	average, deviation := stat.MeanStdDev(runs, nil)
	n := float64(len(runs))
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdErr(deviation, n)
	return scenario.Estimate{Value: average, Low: average - margin, High: average + margin}
}
