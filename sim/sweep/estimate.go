package sweep

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (p *point) summarize(samples []scenario.Readings, isReal bool) scenario.Point {
	result := scenario.Point{At: p.at, Real: isReal, Runs: len(samples), Estimates: map[scenario.Metric]scenario.Estimate{}}
	latencies, figures := map[scenario.Quantity][][]float64{}, map[scenario.Quantity][]float64{}
	for _, s := range samples {
		if s.Failed != "" {
			result.Failed++
			result.Property = cmp.Or(result.Property, s.Failed)
		}
		for quantity, times := range map[scenario.Quantity][]time.Duration{
			scenario.WriteLatency: s.Write, scenario.ReadLatency: s.Read, scenario.AcquireLatency: s.Acquire, scenario.HandOverLatency: s.HandOver,
		} {
			if len(times) > 0 {
				latencies[quantity] = append(latencies[quantity], sorted(times))
			}
		}
		for quantity, figure := range p.figures(&s, isReal) {
			figures[quantity] = append(figures[quantity], figure)
		}
	}
	for quantity, runs := range latencies {
		pooled := slices.Concat(runs...)
		slices.Sort(pooled)
		for _, percent := range scenario.Percentiles() {
			result.Estimates[scenario.Metric{Quantity: quantity, Percentile: percent}] = percentile(float64(percent)/100, pooled, runs)
		}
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

func sorted(times []time.Duration) []float64 {
	values := xslices.Map(times, milliseconds)
	slices.Sort(values)
	return values
}

// figures are the quantities of which a run has one value.
func (p *point) figures(s *scenario.Readings, isReal bool) map[scenario.Quantity]float64 {
	figures, holds := map[scenario.Quantity]float64{}, float64(len(s.Acquire))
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
		figures[scenario.Failover] = stat.Mean(sorted(s.Failover), nil)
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

// percentile is that of all the runs together. Its interval is Woodruff's: the runs differ in the
// share of their values that lie below it, and the interval of that share is read back off the whole.
func percentile(share float64, pooled []float64, runs [][]float64) scenario.Estimate {
	at := func(share float64) float64 { return stat.Quantile(min(max(share, 0), 1), stat.Empirical, pooled, nil) }
	value := at(share)
	excesses := make([]float64, len(runs))
	for i, run := range runs {
		weight := float64(len(run)*len(runs)) / float64(len(pooled))
		excesses[i] = weight * (stat.CDF(value, stat.Empirical, run, nil) - stat.CDF(value, stat.Empirical, pooled, nil))
	}
	e := mean(excesses)
	if math.IsNaN(e.Low) {
		return scenario.Estimate{Value: value, Low: e.Low, High: e.High}
	}
	margin := e.High - e.Value
	return scenario.Estimate{Value: value, Low: at(share - margin), High: at(share + margin)}
}
