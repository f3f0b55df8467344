package scenario

import (
	"cmp"
	"time"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
)

// Latency is the time that a message, an fsync or a piece of work takes: Delay, and up to Jitter more.
type Latency struct {
	Delay  time.Duration `json:"delay,omitempty"`
	Jitter time.Duration `json:"jitter,omitempty"`
}

// Mean is what it takes on average.
func (l Latency) Mean() time.Duration { return l.Delay + l.Jitter/2 }

func (l Latency) most() time.Duration { return l.Delay + l.Jitter }

// Preset names the costs of a usual deployment.
type Preset string

// The presets.
const (
	Loopback   Preset = "loopback"
	DataCentre Preset = "data-centre"
	ThreeZones Preset = "three-zones"
	Regions    Preset = "regions"
)

// Presets lists them from the quickest to the slowest.
func Presets() []Preset { return []Preset{Loopback, DataCentre, ThreeZones, Regions} }

func (p Preset) costs() (s Scenario) {
	const µs, ms = time.Microsecond, time.Millisecond
	s.CPU, s.Disk, s.Network, s.Bandwidth = Latency{20 * µs, 40 * µs}, Latency{500 * µs, ms}, Latency{100 * µs, 100 * µs}, 10_000
	switch p {
	case Loopback:
		s.Disk, s.Network = Latency{300 * µs, 300 * µs}, Latency{10 * µs, 20 * µs}
	case ThreeZones:
		s.Sites, s.Bandwidth = Sites{Count: 3, Network: Latency{500 * µs, 300 * µs}}, 5000
	case Regions:
		s.Sites, s.Bandwidth = Sites{Count: 3, Network: Latency{35 * ms, 4 * ms}}, 1000
	}
	return s
}

// normalizeCosts fills the costs that the scenario leaves out from its preset, and then checks them all.
func (s *Scenario) normalizeCosts() error {
	if s.Preset != "" {
		if err := names.Normalize(&s.Preset, "preset", Presets()); err != nil {
			return field.In("preset", err)
		}
		preset := s.Preset.costs()
		s.Network, s.Disk, s.CPU = cmp.Or(s.Network, preset.Network), cmp.Or(s.Disk, preset.Disk), cmp.Or(s.CPU, preset.CPU)
		s.Sites.fillFrom(preset.Sites)
		s.Bandwidth = cmp.Or(s.Bandwidth, preset.Bandwidth)
	}
	tick := s.Timing.Tick
	return cmp.Or(
		field.In("network", s.Network.check(tick/4, "a quarter")),
		field.In("disk", s.Disk.check(tick/4, "a quarter")),
		field.In("cpu", s.CPU.check(tick/200, "1/200")),
		field.Within("bandwidth", s.Bandwidth, 0, 10_000_000),
		field.In("sites", s.Sites.normalize(tick)),
	)
}

// LeastTick is the shortest tick that the scenario's costs allow.
func (s Scenario) LeastTick() time.Duration {
	_ = s.normalizeCosts() // s is a copy; this call only applies the preset
	least := max(4*s.Network.most(), 4*s.Disk.most(), 4*s.Sites.Network.most(), 200*s.CPU.most())
	for _, d := range s.Sites.Distances {
		least = max(least, 4*d.latency().most())
	}
	return least
}

// check refuses an ensemble that is too slow for its own timeouts even without faults.
func (l Latency) check(most time.Duration, share string) error {
	switch {
	case l.Delay == 0 && l.Jitter != 0:
		return field.Errorf("jitter", "needs a delay")
	case l.Delay > 0 && l.Jitter >= 0 && l.most() > most:
		return field.Errorf("delay", "with its jitter must be at most %s of timing.tick (%v); raise the tick, or use a fault", share, most)
	default:
		return cmp.Or(field.Within("delay", l.Delay, 0, most), field.Within("jitter", l.Jitter, 0, most))
	}
}
