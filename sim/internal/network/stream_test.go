package network_test

import (
	"slices"
	"testing"
	"time"
)

// TestAConnectionLosesDataOnlyByBreaking sends both ways through random jitter, silences,
// freezes and lag, and then ends the connection in one of several ways, or not at all.
func TestAConnectionLosesDataOnlyByBreaking(t *testing.T) {
	endings := []struct {
		name string
		end  func(*pair)
		near expectation
		far  expectation
	}{
		{"none", func(*pair) {}, expectation{everything: true}, expectation{everything: true}},
		{"close", func(p *pair) { p.near.end.Close() }, expectation{}, expectation{everything: true, closes: 1}},
		{"crash", func(p *pair) { p.a.Crash() }, expectation{}, expectation{closes: 1}},
		{"reset", func(p *pair) { p.severFor(1, cut{From: nodes(p.b)}) }, expectation{closes: 1}, expectation{closes: 1}},
	}
	for _, ending := range endings {
		t.Run(ending.name, func(t *testing.T) {
			for seed := range uint64(300) {
				p := newPair(seed, 5*delay)
				p.dial()
				p.wait(6 * delay)
				toNear, toFar := p.talk()
				ending.end(p)
				p.wait(time.Second)
				if !ending.near.metBy(p.near, toNear) || !ending.far.metBy(p.far, toFar) {
					t.Fatalf("seed %d: a has %v of %v\nb has %v of %v", seed, p.near.log, toNear, p.far.log, toFar)
				}
			}
		})
	}
}

// expectation is what one end is owed. It always gets a prefix of what was sent.
type expectation struct {
	everything bool
	closes     int
}

func (e expectation) metBy(s *socket, sent []int) bool {
	if !e.everything {
		sent = sent[:min(len(s.got), len(sent))]
	}
	return slices.Equal(s.got, sent) && s.closes == e.closes
}

// talk returns all that has been sent to each end.
func (p *pair) talk() (toNear, toFar []int) {
	toFar = []int{0}
	for message := 1; message <= 60; message++ {
		victim, d := nodes(p.a, p.b)[p.loop.Int64N(2)], p.loop.Within(10*delay)
		switch p.loop.Int64N(10) {
		case 0:
			p.severFor(d, cut{From: nodes(victim), Silent: true, OneWay: p.loop.Chance(50)})
		case 1:
			victim.Clock.Freeze(d)
		case 2:
			victim.Lag = d
		case 3, 4:
			p.wait(d)
		case 5, 6:
			p.far.end.Send(message)
			toNear = append(toNear, message)
		default:
			p.near.end.Send(message)
			toFar = append(toFar, message)
		}
	}
	return toNear, toFar
}
