package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

var medianWrite = scenario.Metric{Quantity: scenario.WriteLatency, Percentile: 50}

func hasDowntime(s *scenario.Sweep) bool { return len(measured(s, scenario.Downtime)) > 0 }

// downtimeFigure sets the downtime beside what more servers cost, which is the time that a write takes.
// With one axis, the panel of the downtime has its two parts too.
func downtimeFigure(s *scenario.Sweep, x xAxis) figure {
	parts := measured(s, scenario.Downtime, scenario.FailoverStalls, scenario.LostQuorum)
	if len(s.Axes) > 1 {
		parts = parts[:1]
	}
	downtime, write := panelsOf(s, x, parts)[0], panelsOf(s, x, []scenario.Metric{medianWrite})[0]
	downtime.title, write.title = "Downtime a year", "Median write latency"
	f := newFigure(s, x, scenario.Downtime.Name, "Downtime and write latency", nil, [][]panel{{downtime, write}})
	if len(s.Axes) == 1 {
		for i, m := range parts {
			downtime.series[i].style = style(i)
			f.legend = append(f.legend, entry{m.Quantity.Title, f.simulatedKey(), style(i)})
		}
		write.series[0].style = neutral
	}
	if advice := enough(s); advice != "" {
		f.captions = append(f.captions, advice)
		f.legend = append(f.legend, entry{"enough servers", ringKey, neutral})
	}
	return f
}

// enough says where more servers stop helping, if the sweep has found that. With two axes it answers for each value of the other.
func enough(s *scenario.Sweep) string {
	axis := slices.Index(axisNames(s), "servers")
	marked := slices.DeleteFunc(ordered(s), func(p scenario.Point) bool { return !p.Enough })
	if len(marked) == 0 {
		return ""
	}
	const reason = ": they take less than a tenth off the downtime."
	if len(s.Axes) == 1 {
		return "More servers stop helping at " + values(s, marked[0])[0] + reason
	}
	other := s.Axes[1-axis]
	var places, open []string
	for i, value := range other.Values {
		if at := slices.IndexFunc(marked, func(p scenario.Point) bool { return p.At[1-axis] == i }); at >= 0 {
			places = append(places, fmt.Sprintf("%s with %s=%s", values(s, marked[at])[axis], other.Name, value))
		} else {
			open = append(open, value)
		}
	}
	advice := "More servers stop helping at " + strings.Join(places, ", and at ") + reason
	if len(open) > 0 {
		advice += fmt.Sprintf(" With %s=%s they may still help.", other.Name, strings.Join(open, " or "))
	}
	return prose.Printable(advice)
}
