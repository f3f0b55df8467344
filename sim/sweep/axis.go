package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// mostValues is more than a figure has room for.
const mostValues = 50

// setting is something that an axis can vary. Its set applies a value, and returns that as a number if it is one.
type setting struct {
	name, label string
	named       bool
	set         func(s *Settings, value string) (float64, error)
}

var settings = []setting{
	{name: "servers", label: "Servers", set: whole(func(s *Settings) *int { return &s.Servers })},
	{name: "observers", label: "Observers", set: whole(func(s *Settings) *int { return &s.Observers })},
	{name: "clients", label: "Clients", set: whole(func(s *Settings) *int { return &s.Clients })},
	{name: "session", label: "Session timeout (s)", set: seconds(func(s *Settings) *time.Duration { return &s.Timing.Session })},
	{name: "tick", label: "Tick (s)", set: seconds(func(s *Settings) *time.Duration { return &s.Timing.Tick })},
	{name: "sync-limit", label: "Sync limit (ticks)", set: whole(func(s *Settings) *int { return &s.Timing.SyncLimit })},
	{name: "fault-rate", label: "Faults per machine per minute", set: setFaultRate},
	{name: "machine-mtbf", label: "Time between a machine's failures (days)", set: period(24*time.Hour, func(s *Settings) *scenario.Period { return &s.MachineMTBF })},
	{name: "machine-mttr", label: "Time to repair a machine (hours)", set: period(time.Hour, func(s *Settings) *scenario.Period { return &s.MachineMTTR })},
	{name: "site-mtbf", label: "Time between a site's failures (days)", set: period(24*time.Hour, func(s *Settings) *scenario.Period { return &s.SiteMTBF })},
	{name: "site-mttr", label: "Time to repair a site (hours)", set: period(time.Hour, func(s *Settings) *scenario.Period { return &s.SiteMTTR })},
	{name: "recipe", label: "Recipe", named: true, set: list(func(s *Settings) *scenario.Names { return &s.Recipes })},
	{name: "sites.servers", label: "Sites of the servers", named: true, set: list(func(s *Settings) *scenario.Names { return &s.Sites.Servers })},
	{name: "sites.observers", label: "Sites of the observers", named: true, set: list(func(s *Settings) *scenario.Names { return &s.Sites.Observers })},
	{name: "sites.clients", label: "Sites of the clients", named: true, set: list(func(s *Settings) *scenario.Names { return &s.Sites.Clients })},
	{name: "preset", label: "Deployment", named: true, set: func(s *Settings, value string) (float64, error) {
		s.Preset = scenario.Preset(value)
		return 0, nil
	}},
}

func list(field func(*Settings) *scenario.Names) func(*Settings, string) (float64, error) {
	return func(s *Settings, value string) (float64, error) {
		*field(s) = strings.Split(value, "+")
		return 0, nil
	}
}

func whole(field func(*Settings) *int) func(*Settings, string) (float64, error) {
	return func(s *Settings, value string) (_ float64, err error) {
		if *field(s), err = strconv.Atoi(value); err != nil {
			return 0, fmt.Errorf("expected a whole number, and found %q", value)
		}
		return float64(*field(s)), nil
	}
}

func seconds(field func(*Settings) *time.Duration) func(*Settings, string) (float64, error) {
	return func(s *Settings, value string) (_ float64, err error) {
		if *field(s), err = time.ParseDuration(value); err != nil || *field(s) <= 0 {
			return 0, fmt.Errorf("expected a duration such as 10s, and found %q", value)
		}
		return field(s).Seconds(), nil
	}
}

func period(unit time.Duration, field func(*Settings) *scenario.Period) func(*Settings, string) (float64, error) {
	return func(s *Settings, value string) (float64, error) {
		*field(s) = scenario.Period(value)
		length, err := field(s).Parse()
		return length.Hours() / unit.Hours(), err
	}
}

func setFaultRate(s *Settings, value string) (_ float64, err error) {
	if s.FaultRate, err = strconv.ParseFloat(value, 64); err != nil || math.IsNaN(s.FaultRate) {
		return 0, fmt.Errorf("expected a number, and found %q", value)
	}
	return s.FaultRate, nil
}

// Axis is a setting, and the values to give it.
type Axis struct {
	setting *setting
	values  []string
}

// Names lists the settings that an axis can vary.
func Names() []string { return xslices.Map(settings, func(s setting) string { return s.name }) }

var synonyms = map[string]string{
	"session-timeout": "session", "timing.session": "session", "recipes": "recipe",
	"ticktime": "tick", "timing.tick": "tick", "synclimit": "sync-limit", "timing.sync-limit": "sync-limit",
}

// ParseAxis reads "NAME=V1,V2,...".
func ParseAxis(text string) (Axis, error) {
	name, values, found := strings.Cut(text, "=")
	if !found {
		return Axis{}, fmt.Errorf("expected a setting and its values, such as servers=3,5,7, and found %q", text)
	}
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	name = cmp.Or(synonyms[name], name)
	i, err := names.Index("setting", name, Names())
	if err != nil {
		return Axis{}, err
	}
	axis := Axis{&settings[i], names.Split[[]string](values)}
	switch distinct := slices.Compact(slices.Sorted(slices.Values(axis.values))); {
	case len(distinct) == 0 || distinct[0] == "":
		return Axis{}, errors.New(name + " lacks a value")
	case len(distinct) < len(axis.values):
		return Axis{}, errors.New(name + " has a value twice")
	case len(distinct) > mostValues:
		return Axis{}, fmt.Errorf("%s has more than %d values", name, mostValues)
	}
	return axis, nil
}

// Name is the setting's.
func (a Axis) Name() string { return a.setting.name }

// describe checks the values, and puts numbers in order.
func (a Axis) describe(base Settings) (scenario.Axis, error) {
	described := scenario.Axis{Name: a.setting.name, Label: a.setting.label, Values: slices.Clone(a.values)}
	numbers := map[string]float64{}
	for _, value := range a.values {
		number, err := a.setting.set(&base, value)
		if err != nil {
			return described, fmt.Errorf("%s: %w", a.setting.name, err)
		}
		numbers[value] = number
	}
	if !a.setting.named {
		slices.SortFunc(described.Values, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
		described.Numbers = xslices.Map(described.Values, func(value string) float64 { return numbers[value] })
	}
	return described, nil
}
