package sweep

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/zksim/zksim/recipes/scenario"
)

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
