// Package sweep shows the results of a sweep as tables, figures and a page. It stands apart from
// package reports so that only the programs that draw figures link the plotting library.
package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// File is one of the files of a sweep. Its Name has no folder, and nothing that a user wrote.
type File struct {
	Name string
	Data []byte
}

// Files gives report.html, results.csv, and each figure as SVG and as PNG: one for every
// quantity that was measured, and one called latency with all the latencies. A sweep with no axis has no figures.
func Files(s *scenario.Sweep) ([]File, error) {
	figures := figuresOf(s)
	images := make([]File, 2*len(figures))
	narrow := make([]File, len(figures)) // only for the page
	var drawing errgroup.Group
	for i, f := range figures {
		svg, png := &images[2*i], &images[2*i+1]
		svg.Name, png.Name, narrow[i].Name = f.name+".svg", f.name+".png", f.name+".svg"
		drawing.Go(func() (err error) { narrow[i].Data, err = f.narrowed().svg(); return err })
		drawing.Go(func() (err error) { svg.Data, err = f.svg(); return err })
		drawing.Go(func() (err error) { png.Data, err = f.png(); return err })
	}
	if err := drawing.Wait(); err != nil {
		return nil, err
	}
	page, err := report(s, images, narrow)
	if err != nil {
		return nil, err
	}
	results, err := tidyCSV(s)
	if err != nil {
		return nil, err
	}
	return append([]File{{"report.html", page}, {"results.csv", results}}, images...), nil
}

// FigureNames has that of every figure that Files can give.
func FigureNames() []string {
	names := []string{overview + ".svg", overview + ".png"}
	for _, q := range scenario.Quantities() {
		names = append(names, q.Name+".svg", q.Name+".png")
	}
	return names
}

// ordered sorts the points by the axes' values, with each real point after the simulated one for the same values.
func ordered(s *scenario.Sweep) []scenario.Point {
	return slices.SortedStableFunc(slices.Values(s.Points), func(a, b scenario.Point) int {
		return cmp.Or(slices.Compare(a.At, b.At), -cmp.Compare(source(a), source(b)))
	})
}

func source(p scenario.Point) string {
	if p.Real {
		return "real"
	}
	return "simulated"
}

func hasReal(s *scenario.Sweep) bool {
	return slices.ContainsFunc(s.Points, func(p scenario.Point) bool { return p.Real })
}

// values has the point's value on each axis, as the user wrote it.
func values(s *scenario.Sweep, p scenario.Point) []string {
	values := make([]string, len(s.Axes))
	for i, axis := range s.Axes {
		values[i] = axis.Values[p.At[i]]
	}
	return values
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func hasInterval(e scenario.Estimate) bool { return finite(e.Low) && finite(e.High) }

func hasIntervals(s *scenario.Sweep) bool {
	return slices.ContainsFunc(s.Points, func(p scenario.Point) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(p.Estimates)), hasInterval)
	})
}

// estimate counts a value that is not a number as one that was not measured.
func estimate(p scenario.Point, m scenario.Metric) (scenario.Estimate, bool) {
	e, ok := p.Estimates[m]
	return e, ok && finite(e.Value)
}

// measured lists the metrics of the quantities that some point has.
func measured(s *scenario.Sweep, quantities ...scenario.Quantity) (metrics []scenario.Metric) {
	for _, q := range quantities {
		percentiles := []int{0}
		if q.Latency {
			percentiles = scenario.Percentiles()
		}
		for _, percentile := range percentiles {
			m := scenario.Metric{Quantity: q, Percentile: percentile}
			if slices.ContainsFunc(s.Points, func(p scenario.Point) bool { _, ok := estimate(p, m); return ok }) {
				metrics = append(metrics, m)
			}
		}
	}
	return metrics
}

func percentile(m scenario.Metric) string {
	if m.Percentile == 0 {
		return ""
	}
	return "p" + strconv.Itoa(m.Percentile)
}

func axisNames(s *scenario.Sweep) []string {
	return xslices.Map(s.Axes, func(a scenario.Axis) string { return a.Name })
}

// over names the settings that were swept.
func over(s *scenario.Sweep) string {
	return strings.Join(axisNames(s), " and ")
}

// headline says what was swept, if anything, and what the points share.
func headline(s *scenario.Sweep) string {
	if len(s.Axes) == 0 {
		return common(s)
	}
	return "over " + over(s) + ": " + common(s)
}

// common says what the points share.
func common(s *scenario.Sweep) string {
	var parts []string
	add := func(setting, text string) {
		if text != "" && !slices.Contains(axisNames(s), setting) {
			parts = append(parts, text)
		}
	}
	add("recipe", strings.Join(s.Scenario.Recipes, ","))
	add("servers", prose.Count(s.Scenario.Servers, "server"))
	if s.Scenario.Observers > 0 {
		add("observers", prose.Count(s.Scenario.Observers, "observer"))
	}
	add("clients", prose.Count(s.Scenario.Clients, "client"))
	if s.Scenario.Preset != "" {
		add("preset", "preset "+string(s.Scenario.Preset))
	}
	if len(measured(s, scenario.Availability)) > 0 {
		parts = append(parts, "under faults")
	}
	return strings.Join(parts, ", ")
}

// where names some points, after a space. A sweep with no axis has no need to.
func where(s *scenario.Sweep, points ...scenario.Point) string {
	if len(s.Axes) == 0 {
		return ""
	}
	return " at " + strings.Join(slices.Compact(xslices.Map(points, func(p scenario.Point) string {
		at := values(s, p)
		for i, axis := range s.Axes {
			at[i] = axis.Name + "=" + at[i]
		}
		return strings.Join(at, ", ")
	})), "; ")
}

// failures has a line for each point at which a property failed.
func failures(s *scenario.Sweep) (lines []string) {
	for _, p := range ordered(s) {
		if p.Failed > 0 {
			lines = append(lines, fmt.Sprintf("%d of %s failed%s, the first on %s", p.Failed, prose.Count(p.Runs, source(p)+" run"), where(s, p), p.Property))
		}
	}
	return lines
}

// warnings has the failures, and then each of the points' own warnings once.
func warnings(s *scenario.Sweep) []string {
	var texts []string
	points := map[string][]scenario.Point{}
	for _, p := range ordered(s) {
		for _, text := range p.Warnings {
			if points[text] = append(points[text], p); len(points[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	return append(failures(s), xslices.Map(texts, func(text string) string {
		if len(points[text]) == len(s.Points) {
			return text
		}
		return text + "," + where(s, points[text]...)
	})...)
}
