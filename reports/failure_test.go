package reports_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/recipes/zoo"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

// doubleHold is a history of about that many events, in which clients take turns until one fails to wait for its own.
func doubleHold(events, clients int, name func(client int) string) *reports.Check {
	var log []history.Event
	add := func(turn int, f history.Func, typ history.Type) {
		n := len(log)
		log = append(log, history.Event{
			Time: time.Duration(n) * 1370 * time.Microsecond, Line: n + 1, Process: name(turn % clients), F: f, Type: typ, Lock: name(0),
		})
	}
	turns := events / 4
	for turn := range turns {
		add(turn, history.Acquire, history.Invoke)
		add(turn, history.Acquire, history.OK)
		if turn != turns-2 {
			add(turn, history.Release, history.Invoke)
			add(turn, history.Release, history.OK)
		}
	}
	return &reports.Check{Name: name(0), Outline: history.NewOutline(log), Judgement: history.Check(log)}
}

func numbered(client int) string { return fmt.Sprint("c", client) }

// failure searches for a failure of a built-in lock.
func failure(t testing.TB, recipe string, property history.Property, plan ...faults.Fault) *scenario.Result {
	t.Helper()
	s := scenario.Default(strings.Split(recipe, ",")...)
	s.Property, s.Faults, s.Plan = property, faults.Set{faults.None}, plan
	return firstFailure(t, s)
}

func firstFailure(t testing.TB, s scenario.Scenario) *scenario.Result {
	t.Helper()
	s.First = true
	simulation, err := sim.New(s, append(locks.All(), zoo.All()...))
	if err != nil {
		t.Fatal(err)
	}
	simulation.KeepWhole = len(s.Plan) > 0
	result, err := simulation.Search(t.Context())
	if err != nil || result.Verdict != history.Fail {
		t.Fatalf("%s does not fail: %v", s.Recipes, err)
	}
	return result
}

func TestLongHistoryIsCutAroundItsFailure(t *testing.T) {
	page, err := doubleHold(120_002, 200, numbered).Page()
	if want := "Only steps 19,999 to 119,998 of 119,998 are shown"; err != nil || !bytes.Contains(page, []byte(want)) {
		t.Errorf("the page lacks %q: %v", want, err)
	}
}

func TestStoryEndsAtTheTimeOfTheFailure(t *testing.T) {
	s := scenario.Default("tutorial")
	s.Property, s.Faults = history.Exclusion, faults.Set{faults.None}
	for s.Seed = 1; s.Seed <= 100; s.Seed += 20 {
		steps := firstFailure(t, s).Run.Steps
		if lines := story.Lines(steps); lines[len(lines)-1].Time != steps[len(steps)-1].Time {
			t.Errorf("seed %d fails at %v, and its story ends with %v", s.Seed, steps[len(steps)-1].Time, lines[len(lines)-1])
		}
	}
}

func BenchmarkPage(b *testing.B) {
	tutorial := failure(b, "tutorial", history.Exclusion)
	for name, page := range map[string]func() ([]byte, error){
		"tutorial":         func() ([]byte, error) { return reports.Page(tutorial) },
		"100,000 events":   doubleHold(100_000, 200, numbered).Page,
		"2,000,000 events": doubleHold(2_000_000, 200, numbered).Page,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				text, err := page()
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(text)), "bytes")
			}
		})
	}
}

func TestAMergedFailureKeepsWhatItsPageOutlines(t *testing.T) {
	s := scenario.Default("textbook")
	s.Property, s.Faults, s.Seeds = history.Orphan, faults.Set{faults.Drop}, 100
	simulation, _ := sim.New(s, locks.All())
	_ = simulation.Restrict(scenario.Shard{Index: 1, Count: 1})
	shard, err := simulation.Search(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, _ := reports.JSON(shard, "", "")
	parts, err := scenariofile.ReadParts("shard.json", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	merged, err := sim.Merge(parts, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	if page, err := reports.Page(merged); err != nil || !bytes.Contains(page, []byte(`"flag":"left behind"`)) {
		t.Errorf("the page does not open on the orphan, with error %v", err)
	}
}
