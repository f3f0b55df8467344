package reports_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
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
	s := scenario.Default(recipe)
	s.Property, s.Faults, s.Plan, s.First = property, faults.Set{faults.None}, plan, true
	simulation, err := sim.New(s, locks.All())
	if err != nil {
		t.Fatal(err)
	}
	simulation.KeepWhole = len(plan) > 0
	result, err := simulation.Search(t.Context())
	if err != nil || result.Verdict != history.Fail {
		t.Fatalf("%s does not fail: %v", recipe, err)
	}
	return result
}

func TestLongHistoryIsCutAroundItsFailure(t *testing.T) {
	page, err := doubleHold(120_002, 200, numbered).Page()
	if want := "Only steps 19,999 to 119,998 of 119,998 are shown"; err != nil || !bytes.Contains(page, []byte(want)) {
		t.Errorf("the page lacks %q: %v", want, err)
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
