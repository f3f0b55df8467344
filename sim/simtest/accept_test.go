package simtest_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/sim/simtest"
)

func TestCheckReportsEachFailureOnceAndAcceptsThem(t *testing.T) {
	isolate(t, 5)
	drops := simtest.Faults(faults.Drop)
	report := check(t, locks.SingleNode(), drops)
	var ids []string
	for _, match := range regexp.MustCompile(`id: +(\S+)`).FindAllStringSubmatch(report, -1) {
		ids = append(ids, match[1])
	}
	if len(ids) != 2 || ids[0] == ids[1] || strings.Count(report, "FAIL  orphan: ") != 2 || !strings.Contains(report, "counterexample-2.json") {
		t.Fatalf("want two orphans, each with its file:\n%s", report)
	}
	if first := check(t, locks.SingleNode(), drops, simtest.First()); strings.Count(first, "FAIL  ") != 1 {
		t.Errorf("want one failure:\n%s", first)
	}
	if rest := check(t, locks.SingleNode(), drops, simtest.Accept(ids[0])); strings.Count(rest, "FAIL  ") != 1 || !strings.Contains(rest, ids[1]) {
		t.Errorf("want only %s to fail:\n%s", ids[1], rest)
	}
	if none := check(t, locks.SingleNode(), drops, simtest.Accept(ids...)); none != "" {
		t.Errorf("want a pass:\n%s", none)
	}
	find(t, `"nonsense" is not the id of a failure`, check(t, locks.SingleNode(), simtest.Accept("nonsense")))
}
