package sweep_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/sweep"
)

// threeCities has two sites that are 20 ms apart, and a third that is 100 ms from the first and 120 ms from the second.
func threeCities(recipe string) sweep.Settings {
	s := counted(recipe)
	s.Network.Delay, s.Rounds = ms, 10
	s.Sites = scenario.Sites{Names: scenario.Names{"far", "near", "home"}, PreferOwn: true, Distances: []scenario.Distance{
		{Between: scenario.Names{"home", "near"}, Delay: 20 * ms},
		{Between: scenario.Names{"home", "far"}, Delay: 100 * ms},
		{Between: scenario.Names{"near", "far"}, Delay: 120 * ms},
	}}
	return s
}

// The highest myid leads, and so the leader is at home.
func TestAWriteWaitsOnlyForTheNearestMajority(t *testing.T) {
	for site, write := range map[string]float64{"home": 45, "near": 85, "far": 245} {
		s := threeCities("textbook")
		s.Clients, s.Sites.Clients = 1, scenario.Names{site}
		p := simulate(t, s, "servers=3")[0]
		expect(t, p, scenario.WriteLatency, write, write+0.1)
		expect(t, p, scenario.ReadLatency, 2, 2.1)
	}
}

func TestThePlacesOfTheServersCanBeSwept(t *testing.T) {
	s := threeCities("textbook")
	s.Clients, s.Sites.Clients = 1, scenario.Names{"home"}
	for i, p := range simulate(t, s, "sites.servers=home,far+near+home,home+near+far") {
		write := []float64{9, 45, 405}[i] // the last has its leader far away
		expect(t, p, scenario.WriteLatency, write, write+0.1)
	}
}

func TestAnObserverMakesReadsLocalAndDelaysNoWrite(t *testing.T) {
	s := threeCities("textbook")
	s.Clients, s.Sites.Servers, s.Sites.Observers, s.Sites.Clients = 1, scenario.Names{"home"}, scenario.Names{"far"}, scenario.Names{"far"}
	points := simulate(t, s, "observers=0,4")
	expect(t, points[0], scenario.ReadLatency, 200, 200.1)
	expect(t, points[1], scenario.ReadLatency, 2, 2.1)
	expect(t, points[1], scenario.WriteLatency, 207, 207.1)

	s.Sites.Clients = scenario.Names{"home"}
	points = simulate(t, s, "observers=0,4")
	expect(t, points[0], scenario.WriteLatency, 9, 9.1)
	expect(t, points[1], scenario.WriteLatency, 9, 9.1)
}

func TestClientsGoAnywhereUnlessTheyPreferTheirSite(t *testing.T) {
	s := threeCities("textbook")
	s.Sites.Clients, s.Sites.PreferOwn = scenario.Names{"home"}, false
	slow := simulate(t, s, "servers=3")[0].Estimates[scenario.Metric{Quantity: scenario.ReadLatency, Percentile: 99}]
	if slow.Value < 200 || slow.Value > 200.1 {
		t.Errorf("the slowest reads take %v ms, and those at the far site would take 200", slow.Value)
	}
}

func TestLosingASiteStopsOnlyAnEnsembleThatHasHalfItsServersThere(t *testing.T) {
	s := threeCities("fenced")
	s.Seeds, s.Window, s.Sites.Clients = 2, 100*time.Second, scenario.Names{"home"}
	s.Plan = faults.Plan{{Kind: faults.LoseSite, Site: "far", At: 10 * time.Second, For: 50 * time.Second}}
	points := simulate(t, s, "servers=3,4,5") // of which 1, 2 and 2 are far
	expect(t, points[0], scenario.Availability, 100, 100)
	expect(t, points[1], scenario.Availability, 40, 50)
	expect(t, points[2], scenario.Availability, 95, 100)
}

func TestASilentLeaderIsGivenUpAfterTheSyncLimitInTicks(t *testing.T) {
	s := counted("fenced")
	s.Seeds, s.Window = 2, 30*time.Second
	s.Plan = faults.Plan{{Kind: faults.CrashServer, Servers: faults.Servers{faults.Leader}, At: 5 * time.Second, For: time.Minute, Silent: true}}
	for i, p := range simulate(t, s, "tick=1s,2s", "sync-limit=2,5") {
		limit := []float64{2000, 5000, 4000, 10_000}[i]
		expect(t, p, scenario.Failover, limit, limit+500)
	}
}

// The client beside the servers takes the lock some dozens of times for each turn of the others.
func TestFarClientsCountAsMuchAsNearOnes(t *testing.T) {
	s := threeCities("textbook")
	s.Sites.Servers = scenario.Names{"far"}
	p := simulate(t, s, "servers=1")[0]
	expect(t, p, scenario.WriteLatency, 203, 203.1)
	expect(t, p, scenario.ReadLatency, 200, 200.1)
	for i, write := range []float64{5, 243, 203} {
		site := scenario.Point{At: []int{i}, Estimates: p.Sites[i].Estimates}
		expect(t, site, scenario.WriteLatency, write, write+0.1)
		expect(t, site, scenario.AcquireLatency, write, 5000)
	}
	if len(p.Warnings) > 0 {
		t.Errorf("it warns %q", p.Warnings)
	}
}

func TestAClientThatNeverGetsItsTurnIsOwnedUpTo(t *testing.T) {
	s := threeCities("textbook")
	s.Rounds, s.Sites.Servers = 1, scenario.Names{"far"}
	if p := simulate(t, s, "servers=1")[0]; len(p.Warnings) != 1 || !strings.HasPrefix(p.Warnings[0], "in 6 of 6 runs a client hardly ever got the lock") {
		t.Errorf("it warns %q", p.Warnings)
	}
}

func TestAReplacementStandsWhereTheCrashedClientStood(t *testing.T) {
	s := threeCities("fenced")
	s.Seeds, s.FaultRate, s.Faults, s.Sites.Servers = 2, 2, faults.Set{faults.CrashClient}, scenario.Names{"home"}
	for i, site := range simulate(t, s, "servers=1")[0].Sites {
		read := []float64{200, 40, 2}[i]
		expect(t, scenario.Point{At: []int{i}, Estimates: site.Estimates}, scenario.ReadLatency, read, read+0.1)
	}
}

func TestEachPointHasItsLayout(t *testing.T) {
	s := threeCities("textbook")
	s.Seeds, s.Observers, s.Sites.Clients = 1, 1, scenario.Names{"home"}
	for i, p := range simulate(t, s, "servers=3,5") {
		want := []string{
			"[{far 1 1 0 [] map[]} {near 1 0 0 [] map[]} {home 1 0 3 [3] map[]}]",
			"[{far 2 0 0 [] map[]} {near 2 0 0 [5] map[]} {home 1 1 3 [] map[]}]",
		}[i]
		if got := fmt.Sprint(p.Sites); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
