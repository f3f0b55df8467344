package sweep

import (
	"cmp"
	"math"
	"slices"

	"github.com/zksim/zksim/recipes/scenario"
)

// distribution has the values of many runs. Each client of a run weighs the same, however many values it has:
// one that is far from its servers makes fewer calls, and would otherwise vanish among those of the near ones.
type distribution struct {
	values []weighted
	// clients has the number of them in each run, and total is the sum of that, and so of all the weights.
	clients []float64
	total   float64
}

type weighted struct {
	value, weight float64
	run           int
}

// addRun takes the values of each client that has some.
func (d *distribution) addRun(clients [][]float64) {
	if len(clients) == 0 {
		return
	}
	for _, values := range clients {
		for _, value := range values {
			d.values = append(d.values, weighted{value, 1 / float64(len(values)), len(d.clients)})
		}
	}
	d.clients, d.total = append(d.clients, float64(len(clients))), d.total+float64(len(clients))
}

// percentiles gives none if there are no values.
func (d *distribution) percentiles(percents []int) (estimates []scenario.Estimate) {
	if len(d.values) == 0 {
		return nil
	}
	slices.SortFunc(d.values, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	for _, percent := range percents {
		estimates = append(estimates, d.estimate(float64(percent)/100))
	}
	return estimates
}

// at is the least value with more than that share of the weight at or below it.
// So if exactly half of the clients are slow, the median is one of theirs, however the sums are rounded.
func (d *distribution) at(share float64) float64 {
	left := (share + 1e-9) * d.total
	for _, v := range d.values {
		if left -= v.weight; left < 0 {
			return v.value
		}
	}
	return d.values[len(d.values)-1].value
}

// estimate has Woodruff's interval: the runs differ in the share of their weight that lies
// below the value, and the interval of that share is read back off the whole.
func (d *distribution) estimate(share float64) scenario.Estimate {
	value, runs := d.at(share), len(d.clients)
	excesses, below := make([]float64, runs), 0.0
	for _, v := range d.values {
		if v.value <= value {
			excesses[v.run] += v.weight
			below += v.weight
		}
	}
	for run, clients := range d.clients {
		excesses[run] = (excesses[run] - clients*below/d.total) * float64(runs) / d.total
	}
	e := mean(excesses)
	if math.IsNaN(e.Low) {
		return scenario.Estimate{Value: value, Low: e.Low, High: e.High}
	}
	margin := e.High - e.Value
	return scenario.Estimate{Value: value, Low: d.at(share - margin), High: d.at(share + margin)}
}
