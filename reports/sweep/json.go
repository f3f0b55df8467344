package sweep

import (
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

type sweepJSON struct {
	Scenario scenario.Scenario `json:"scenario"`
	Axes     []scenario.Axis   `json:"axes"`
	Points   []pointJSON       `json:"points"`
	Notes    []string          `json:"notes"`
	Files    []string          `json:"files"`
}

type pointJSON struct {
	At       map[string]string `json:"at"`
	Source   string            `json:"source"`
	Runs     int               `json:"runs"`
	Failed   int               `json:"failed"`
	Property history.Property  `json:"property,omitempty"`
	Enough   bool              `json:"enough,omitempty"`
	// Metrics has keys such as write_p50 and throughput.
	Metrics  map[string]estimateJSON `json:"metrics"`
	Sites    []siteJSON              `json:"sites,omitempty"`
	Warnings []string                `json:"warnings,omitempty"`
}

type siteJSON struct {
	Name      string                  `json:"name"`
	Servers   int                     `json:"servers"`
	Observers int                     `json:"observers"`
	Clients   int                     `json:"clients"`
	Leaders   []int                   `json:"leaders,omitempty"`
	Metrics   map[string]estimateJSON `json:"metrics,omitempty"`
}

type estimateJSON struct {
	Value float64  `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
	Unit  string   `json:"unit"`
}

// JSON is the sweep as one object, with the paths of the files that were written.
// The ends of an interval that is not known are null.
func JSON(s *scenario.Sweep, files []string) (string, error) {
	object := sweepJSON{
		Scenario: settings(s), Axes: append([]scenario.Axis{}, s.Axes...), Points: []pointJSON{},
		Notes: append([]string{}, s.Notes...), Files: append([]string{}, files...),
	}
	for _, p := range ordered(s) {
		point := pointJSON{map[string]string{}, source(p), p.Runs, p.Failed, p.Property, p.Enough, metricsJSON(p.Estimates), nil, p.Warnings}
		for i, value := range values(s, p) {
			point.At[s.Axes[i].Name] = value
		}
		for _, site := range p.Sites {
			point.Sites = append(point.Sites, siteJSON{site.Name, site.Servers, site.Observers, site.Clients, site.Leaders, metricsJSON(site.Estimates)})
		}
		object.Points = append(object.Points, point)
	}
	return prose.JSON(object)
}

func metricsJSON(estimates map[scenario.Metric]scenario.Estimate) map[string]estimateJSON {
	metrics := map[string]estimateJSON{}
	for m, e := range estimates {
		if finite(e.Value) {
			metrics[key(m)] = newEstimateJSON(e, m.Quantity.Unit)
		}
	}
	return metrics
}

func key(m scenario.Metric) string {
	return strings.ReplaceAll(strings.TrimSuffix(m.Quantity.Name+"-"+percentile(m), "-"), "-", "_")
}

func newEstimateJSON(e scenario.Estimate, unit string) estimateJSON {
	if !hasInterval(e) {
		return estimateJSON{Value: e.Value, Unit: unit}
	}
	return estimateJSON{e.Value, &e.Low, &e.High, unit}
}

// settings is the scenario without what has no bearing on the measurements.
func settings(s *scenario.Sweep) scenario.Scenario {
	shown := s.Scenario
	shown.Workers, shown.MaxFaults, shown.Timeout, shown.MaxMemory, shown.Out = 0, 0, 0, 0, ""
	return shown
}
