//go:build live

package reports_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/browsertest"
	"github.com/zksim/zksim/recipes/scenario"
)

func failureUnder(t *testing.T, recipe string, property history.Property, kind faults.Kind) *scenario.Result {
	t.Helper()
	s := scenario.Default(recipe)
	s.Property, s.Faults = property, faults.Set{kind}
	return firstFailure(t, s)
}

func TestPageOpensOnTheCause(t *testing.T) {
	counter := scenario.Default("tutorial")
	counter.Workload, counter.Property, counter.Faults = "counter", history.Resource, faults.Set{faults.None}
	for _, c := range []struct {
		result       *scenario.Result
		step, blamed string
	}{
		{failureUnder(t, "go-zookeeper", history.Progress, faults.Expire), "fails to acquire", "c1: waits blamed"},
		{failure(t, "zoo/all-watch-the-first", history.Herd), "wakes 2 waiters", "waits blamed"},
		{failureUnder(t, "zoo/never-lost", history.LossNotice, faults.Expire), "stays silent", "c1: stale hold blamed"},
		{firstFailure(t, counter), "loses an update", "c2: holds blamed"},
	} {
		t.Run(string(c.result.Run.Property), func(t *testing.T) {
			p := openResult(t, c.result)
			contains(t, p.Text("#steps [aria-current]"), c.step)
			contains(t, bars(p), c.blamed)
			if !browsertest.Eval[bool](p, `cursor < 60 && xOf(data.since) >= GUTTER && xOf(cursor) < width`) {
				t.Errorf("the cause is out of sight at %s", p.Text("#position"))
			}
		})
	}
}

func TestDeadlockIsDrawnAsACycle(t *testing.T) {
	p := openResult(t, failure(t, "curator-multilock,curator-multilock-reversed", history.Progress))
	contains(t, p.Text("#cycle"), "c1 waits for c2, which waits for c1.")
	queue := p.Text("#queue")
	contains(t, queue, "Nodes in /locks/a,", "Nodes in /locks/b,", "c1 waits on c2's", "c2 waits on c1's")
	if strings.Contains(queue, "3. ") || strings.Count(queue, " waits") != 2 || strings.Contains(p.Text("h1"), "fault") {
		t.Errorf("%s\n%s", p.Text("h1"), queue)
	}
	contains(t, browsertest.Eval[string](p, `arrows().map(a => a.waiter.who + " " + a.waiter.about + " " + a.node.who).join()`), "c1 /locks/b c2", "c2 /locks/a c1")
}

func TestServerLeadsFromItsElection(t *testing.T) {
	result := failureUnder(t, "curator-mutex", history.Exclusion, faults.Partition)
	for i, change := range result.Run.Timeline.Leaders {
		if !change.Leads {
			result.Run.Timeline.Leaders[i].Time += time.Minute // it is slow to notice
		}
	}
	p := openResult(t, result)
	elected := browsertest.Eval[string](p, `{
		const line = [...$("story").children].find(line => line.textContent.includes("is elected leader"));
		line.click();
		line.textContent.match(/s\d(?= is elected)/)[0];
	}`)
	contains(t, p.Text("#queue"), elected+" leads", "is deposed")
	contains(t, p.Text("#story [aria-current]"), "is elected leader")
	if p.Click("#back"); strings.Contains(p.Text("#queue"), elected+" leads") || strings.Contains(p.Text("#story [aria-current]"), "is elected") {
		t.Errorf("%s leads a step before its election", elected)
	}
}
