package sweep_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/sweep"
)

const ms = time.Millisecond

func plan(s sweep.Settings, over ...string) (*sweep.Experiment, error) {
	var axes []sweep.Axis
	for _, text := range over {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return nil, err
		}
		axes = append(axes, axis)
	}
	return sweep.New(s, axes, locks.All())
}

func simulate(t *testing.T, s sweep.Settings, over ...string) []scenario.Point {
	t.Helper()
	e, err := plan(s, over...)
	if err != nil {
		t.Fatal(err)
	}
	result, err := e.Simulate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result.Points
}

// value is a quantity's, or its median.
func value(p scenario.Point, q scenario.Quantity) float64 {
	metric := scenario.Metric{Quantity: q}
	if q.Latency {
		metric.Percentile = 50
	}
	if e, ok := p.Estimates[metric]; ok {
		return e.Value
	}
	return math.NaN()
}

func expect(t *testing.T, p scenario.Point, q scenario.Quantity, low, high float64) {
	t.Helper()
	if got := value(p, q); !(low <= got && got <= high) {
		t.Errorf("%s at %v is %v, want %v to %v", q.Name, p.At, got, low, high)
	}
}

// counted has round costs, so that the figures can be checked by counting hops.
func counted(recipe string) sweep.Settings {
	s := sweep.Default(recipe)
	s.Seeds, s.Bandwidth = 6, 10_000_000
	s.Network.Delay, s.Disk.Delay, s.CPU.Delay = 10*ms, 3*ms, 1
	return s
}

func TestLatencyIsTheSumOfItsHops(t *testing.T) {
	points := simulate(t, counted("textbook"), "servers=1,5")
	for i, hops := range []float64{2, 6} { // with five, most clients are on a follower
		expect(t, points[i], scenario.WriteLatency, 10*hops+3, 10*hops+3.1)
		expect(t, points[i], scenario.ReadLatency, 20, 20.1)
		expect(t, points[i], scenario.WakeUps, 0.95, 1)
	}
	// The delete goes in, the event comes out, and the waiter lists again.
	expect(t, points[0], scenario.HandOverLatency, 43, 43.1)
	expect(t, points[0], scenario.Throughput, 1000/44.1, 1000.0/44)
	expect(t, points[0], scenario.Messages, 10.9, 11.1)
}

func TestEachCostTakesItsTime(t *testing.T) {
	base := simulate(t, counted("textbook"), "servers=3,11")
	expect(t, base[1], scenario.WriteLatency, 63, 63.1) // size alone costs nothing

	working := counted("textbook")
	working.CPU.Delay = ms / 2
	points := simulate(t, working, "servers=3,11")
	expect(t, points[1], scenario.WriteLatency, value(points[0], scenario.WriteLatency)+2, 100)

	narrow := counted("textbook")
	narrow.Bandwidth = 1
	points = simulate(t, narrow, "clients=3,100")
	expect(t, points[0], scenario.ReadLatency, 22, 24) // about 300 bytes
	expect(t, points[1], scenario.HandOverLatency, value(points[0], scenario.HandOverLatency)+10, 200)

	spread := counted("textbook")
	spread.Sites, spread.Clients = scenario.Sites{Count: 2, Network: scenario.Latency{Delay: 100 * ms}}, 1
	points = simulate(t, spread, "servers=1,2")
	expect(t, points[0], scenario.WriteLatency, 23, 23.1)
	expect(t, points[1], scenario.WriteLatency, 403, 423.1)
}

func TestAHerdShowsInTheWakeUps(t *testing.T) {
	s := counted("")
	s.Clients = 10
	points := simulate(t, s, "recipe=textbook,single-node")
	expect(t, points[0], scenario.WakeUps, 0.95, 1)
	expect(t, points[1], scenario.WakeUps, 4, 10)
}

func TestAScriptedCrashGivesItsFailoverAndItsStall(t *testing.T) {
	s := counted("fenced")
	s.Window = 100 * time.Second
	s.Plan = faults.Plan{{Kind: faults.CrashServer, Servers: faults.Servers{faults.Leader}, At: 10 * time.Second, For: 30 * time.Second, Silent: true}}
	points := simulate(t, s, "servers=1,3")
	expect(t, points[0], scenario.Failover, 30_000, 30_500)
	expect(t, points[0], scenario.Availability, 66, 70.1)
	expect(t, points[1], scenario.Failover, 9_000, 11_000) // syncLimit
	expect(t, points[1], scenario.Availability, 80, 91)
}

func TestALongerSessionCostsTimeAfterACrashAndSparesAPause(t *testing.T) {
	s := sweep.Default("curator-mutex")
	s.Seeds, s.FaultRate, s.Faults = 8, 1, faults.Set{faults.CrashClient}
	points := simulate(t, s, "session=4s,40s")
	expect(t, points[0], scenario.Availability, 65, 95) // crashed clients are replaced
	expect(t, points[1], scenario.Availability, 1, 50)

	s.Faults = faults.Set{faults.Pause}
	points = simulate(t, s, "session=4s,40s")
	expect(t, points[0], scenario.StaleOverlap, 1, 10_000)
	expect(t, points[1], scenario.StaleOverlap, 0, 0)
}

func TestAFailingLockIsSaidToFail(t *testing.T) {
	s := sweep.Default("curator-mutex", "kazoo")
	s.Seeds = 3
	if p := simulate(t, s, "servers=3")[0]; p.Failed != 3 || p.Property != history.Exclusion {
		t.Errorf("%d runs fail %q", p.Failed, p.Property)
	}
}

func TestTheWorkersChangeNothing(t *testing.T) {
	s := sweep.Default("fenced")
	s.Seeds, s.Window, s.Workers = 4, 20*time.Second, 1
	one := simulate(t, s, "fault-rate=6,0", "servers=3,5")
	s.Workers = 3
	if len(one) != 4 || value(one[0], scenario.Availability) != 100 || value(one[2], scenario.Availability) == 100 {
		t.Errorf("got %v", one)
	}
	for i, p := range simulate(t, s, "fault-rate=6,0", "servers=3,5") {
		delete(p.Estimates, scenario.Metric{Quantity: scenario.Failover}) // that of one run has NaN
		if delete(one[i].Estimates, scenario.Metric{Quantity: scenario.Failover}); !reflect.DeepEqual(p, one[i]) {
			t.Errorf("point %d differs", i)
		}
	}
}

func TestBadAxesAreRefused(t *testing.T) {
	for over, want := range map[string]string{
		"sites.servers=1+1+1+1":         "over: sites.servers: lists 4 sites for 3 servers, and so is cut to 1+1+1; raise --servers",
		"sites.observers=1":             "over: sites.observers: is not used, since there are no observers; raise --observers",
		"servers":                       "expected a setting and its values",
		"sever=3":                       `did you mean "servers"`,
		"servers=3,3":                   "has a value twice",
		"servers=":                      "lacks a value",
		"servers=three":                 "over: servers: expected a whole number",
		"servers=3,99":                  "over: servers: must be from 1 to 15",
		"session=10":                    "expected a duration",
		"session=1s":                    "would grant 4s in place of 1s",
		"sites.servers=rome":            `over: sites.servers: there is no site "rome"`,
		"tick=1us":                      "over: timing.tick: must be from 50ms",
		"fault-rate=-1":                 "over: fault-rate: must be from 0",
		"recipe=fenced,kazo":            `did you mean "kazoo"`,
		"servers=3 servers=5":           "two different ones",
		"servers=3 clients=2 session=4": "two different ones",
	} {
		if _, err := plan(sweep.Default("fenced"), strings.Fields(over)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", over, err, want)
		}
	}
}
