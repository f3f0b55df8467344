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

// enough says where more servers stop helping, if the sweep has found that.
func enough(s *scenario.Sweep) string {
	axis := slices.Index(axisNames(s), "servers")
	var places []string
	for _, p := range ordered(s) {
		if !p.Enough {
			continue
		}
		at := values(s, p)
		place := at[axis]
		if len(at) > 1 {
			place += fmt.Sprintf(" with %s=%s", s.Axes[1-axis].Name, at[1-axis])
		}
		places = append(places, place)
	}
	if len(places) == 0 {
		return ""
	}
	return prose.Printable("More servers stop helping at " + strings.Join(places, ", and at ") + ": they take less than a tenth off the downtime.")
}
