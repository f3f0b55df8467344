package sweep_test

import (
	"math"
	"reflect"
	"strconv"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/sweep"
)

const minutesAYear = 365.25 * 24 * 60

// failing has machines that are down on one day in a hundred.
func failing(recipe string) sweep.Settings {
	s := sweep.Default(recipe)
	s.Seeds, s.Rounds, s.MachineMTBF, s.MachineMTTR = 4, 2, "99d", "1d"
	return s
}

func expectAbout(t *testing.T, p scenario.Point, q scenario.Quantity, want, tolerance float64) {
	t.Helper()
	expect(t, p, q, want*(1-tolerance), want*(1+tolerance))
}

func TestLostQuorumTimeIsBinomial(t *testing.T) {
	for i, p := range simulate(t, failing("fenced"), "servers=1,2,3,4,5,11") {
		servers := []float64{1, 2, 3, 4, 5, 11}[i]
		down, tolerated := distuv.Binomial{N: servers, P: 0.01}, math.Floor((servers-1)/2)
		formula := down.Survival(tolerated) * minutesAYear
		expect(t, p, scenario.LostQuorum, formula*(1+1e-6), formula*1.002) // each recovery adds some seconds
		expectAbout(t, p, scenario.QuorumLosses, down.Prob(tolerated)*(servers-tolerated)*365.25/99, 1e-9)
		expectAbout(t, p, scenario.Downtime, value(p, scenario.LostQuorum)+value(p, scenario.FailoverStalls), 1e-9)
	}
}

func TestOnlyAThirdSiteSavesTheQuorum(t *testing.T) {
	const q = 0.01
	for sites, share := range map[int]float64{1: q, 2: q, 3: 3*q*q - 2*q*q*q} {
		s := failing("fenced")
		s.MachineMTBF, s.MachineMTTR, s.SiteMTBF, s.SiteMTTR = "", "", "99d", "1d"
		s.Preset, s.Sites.Count = scenario.ThreeZones, sites
		for _, p := range simulate(t, s, "servers=3,5") {
			expectAbout(t, p, scenario.LostQuorum, share*minutesAYear, 0.002)
		}
	}
}

func TestAServerIsDownWithItsMachineOrItsSite(t *testing.T) {
	s := failing("fenced")
	s.Preset, s.SiteMTBF, s.SiteMTTR = scenario.ThreeZones, "49d", "1d"
	formula := distuv.Binomial{N: 3, P: 1 - 0.99*0.98}.Survival(1) * minutesAYear
	for _, p := range simulate(t, s, "observers=0,3") { // which have no vote to lose
		expectAbout(t, p, scenario.LostQuorum, formula, 0.002)
	}
}

// In one long run the leader moves and the clients scatter, as they would over the years.
func TestStallsAreThoseOfOneLongRun(t *testing.T) {
	const servers, crashes = 5, 20
	long := sweep.Default("curator-mutex")
	long.Seeds, long.Window, long.Timing.Hold = 4, (crashes+1)*time.Minute, 300*ms
	for i := range crashes {
		victim := faults.Servers{faults.Server(strconv.Itoa(1 + i*3%servers))}
		at := time.Duration(i+1)*time.Minute + time.Duration(i)*137*ms
		long.Plan = append(long.Plan, faults.Fault{Kind: faults.CrashServer, Servers: victim, At: at, For: 40 * time.Second, Silent: true})
	}
	perCrash := (1 - value(simulate(t, long, "servers=5")[0], scenario.Availability)/100) * long.Window.Minutes() / crashes

	s := failing("curator-mutex")
	s.Seeds, s.MachineMTBF, s.MachineMTTR = 20, "1y", "1h"
	p := simulate(t, s, "servers=5")[0]
	t.Log(value(p, scenario.FailoverStalls), servers*perCrash)
	expectAbout(t, p, scenario.FailoverStalls, servers*perCrash, 0.25)
}

func TestShorterTimeoutsShortenTheStalls(t *testing.T) {
	s := failing("curator-mutex")
	s.Servers, s.Timing.Session = 5, 4*time.Second
	points := simulate(t, s, "sync-limit=2,20")
	const leaderFailures = 365.25 / 100
	expect(t, points[0], scenario.FailoverStalls, leaderFailures*3/60, leaderFailures*25/60)
	expect(t, points[1], scenario.FailoverStalls, leaderFailures*39/60, leaderFailures*65/60)
}

func TestEnoughServersAreMarked(t *testing.T) {
	s := failing("fenced")
	s.Seeds = 10
	var marked [][]int
	for _, p := range simulate(t, s, "machine-mttr=1m,4h,4w", "servers=1,3,5,7") {
		if p.Enough {
			marked = append(marked, p.At)
		}
	}
	if want := [][]int{{0, 1}, {1, 2}}; !reflect.DeepEqual(marked, want) { // with a month's repair, seven are not known to be
		t.Errorf("marked %v, want %v", marked, want)
	}
}

func TestAServerThatAddsNoToleranceDoesNotShowThatMoreAreUseless(t *testing.T) {
	if points := simulate(t, failing("fenced"), "servers=3,4"); points[0].Enough || points[1].Enough {
		t.Error("a number is marked, though five would help")
	}
}

func TestTheLossOfTheClientsOwnSiteIsLeftOut(t *testing.T) {
	s := failing("fenced")
	s.Preset, s.Sites.Servers, s.SiteMTBF, s.SiteMTTR = scenario.ThreeZones, scenario.Names{"1"}, "99d", "1d"
	s.MachineMTBF, s.MachineMTTR = "", ""
	for _, p := range simulate(t, s, "sites.clients=1,2") { // the second's site would double it
		expectAbout(t, p, scenario.Downtime, 0.01*minutesAYear, 0.002)
	}
}

func TestALockThatDoesNotRecoverIsSaidToFail(t *testing.T) {
	s := failing("textbook")
	s.Seeds = 10
	if p := simulate(t, s, "servers=3")[0]; p.Failed == 0 || p.Property != history.Progress && p.Property != history.Orphan {
		t.Errorf("%d runs fail %q", p.Failed, p.Property)
	}
}

func TestDowntimeDoesNotDependOnTheWorkers(t *testing.T) {
	s := failing("kazoo")
	s.Workers = 1
	one := simulate(t, s, "servers=3")
	s.Workers = 3
	if three := simulate(t, s, "servers=3"); !reflect.DeepEqual(one, three) {
		t.Errorf("one worker gives %v, and three %v", one, three)
	}
}
