package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/zksim/zksim/history"
)

func TestEachRuleHasAPassAndAFailure(t *testing.T) {
	const both = "a and b both hold the lock"
	for _, tc := range []struct{ rule, passes, fails, summary string }{
		{"mutex", "a take; a leave; b take", "a take; b take", both},
		{"locks are separate", "a take /x; b take /y", "a take /x; b take /x", "a and b both hold /x"},
		{"numbered processes", "3 take; 3 leave; 0 take", "3 take; 0 take", "process 3 and process 0 both hold the lock"},
		{"a hold starts at the ok",
			"a take; b acquire:invoke; a leave; b acquire:ok", "a take; b acquire:invoke; b acquire:ok; a leave", both},
		{"a release counts from its invoke unless it fails",
			"a take; a release:invoke; b take; a release:info", "a take; a release:invoke; b take; a release:fail", both},
		{"only ok starts a hold",
			"a acquire:invoke; a acquire:info; c acquire:invoke; c acquire:fail; b take",
			"a acquire:invoke; a acquire:ok; b take", both},
		{"re-entry", "a take; a take; a leave; a leave; b take", "a take; a take; a leave; b take", both},
		{"a release with no hold is ignored", "c leave; a take", "a leave; a take; c leave; b take", both},
		{"a writer keeps readers out", "a take shared; b take shared", "a take; b take shared",
			"a holds the lock for writing while b holds it for reading"},
		{"readers keep a writer out", "a take shared; a take", "a take shared; b take shared; c take shared; c take",
			"c holds the lock for writing while a and b hold it for reading"},
		{"downgrade", "a take; a take shared; a leave; b take shared", "a take; a take shared; a leave; b take",
			"b holds the lock for writing while a holds it for reading"},
		{"a release with no mode", "a take shared; a leave; b take", "a take shared; a leave exclusive; b take",
			"b holds the lock for writing while a holds it for reading"},
		{"permits", "a take permits=2; a take permits=2; b take permits=2",
			"a take permits=2; b take permits=2; c take permits=2", "a, b and c all hold the lock, which has 2 permits"},
		{"each acquire has its own permits", "a take; b take permits=2", "a take permits=2; b take", both},
		{"permits limit readers", "a take shared permits=2; b take shared permits=2",
			"a take shared; b take shared; c take shared permits=2", "a, b and c all hold the lock, which has 2 permits"},
		{"operations open on several locks",
			"a acquire:invoke /x; a acquire:invoke /y; a acquire:fail /x; a acquire:ok; b take /x",
			"a acquire:invoke /x; a acquire:invoke /y; a acquire:fail /x; a acquire:ok; b take /y", "a and b both hold /y"},
		{"operations open in both modes",
			"a acquire:invoke; a acquire:invoke shared; a acquire:fail exclusive; a acquire:ok; b take shared",
			"a acquire:invoke; a acquire:invoke shared; a acquire:fail shared; a acquire:ok; b take", both},
		{"lost with a lock", "a take /x; a take /x; a lost /x; b take /x", "a take /x; a lost /y; b take /x",
			"a and b both hold /x"},
		{"lost without", "a take /x; a take /y shared; a lost; b take /x; b take /y", "a take; c lost; b take", both},
		{"releases after lost", "a take; a lost; a take; a leave; b take; a leave",
			"a take; a lost; a leave; a take; b take", both},
		{"crash", "a take; a acquire:invoke /y; a crash; b take", "a take; a crash:fail; b take", both},
		{"a completion after a crash", "a take; a release:invoke; a crash; a release:info; b take",
			"a take; a crash; a take; b take", both},
		{"expire", "a take; a expire; b take", "a take; b take; a expire", both},
		{"an acquire after expire", "a take; a expire; a take; a leave; b take", "a take; a expire; a take; b take", both},
		{"expire names a session", "a take session=1; c expire session=1; b take",
			"a take session=2; a expire session=1; b take", both},
		{"expire covers its process's sessionless holds", "a take; a expire session=1; b take",
			"a take; c expire session=1; b take", both},
		{"expire before the ok", "a expire session=1; b take; a take session=1; b leave",
			"a expire session=1; a take session=2; b take", both},
		{"re-entry of a stale hold", "a take session=1; a expire; a take session=1; b take",
			"a take session=1; a expire; a take session=2; b take", both},
		{"re-entry on another session", "a take session=1; a take session=2; a expire session=1; a leave; b take",
			"a take session=1; a take session=2; a expire session=1; b take", both},
		{"tokens rise", "a take token=1; a leave; b take token=2", "a take token=2; a leave; b take token=2",
			"b holds the lock with token 2, after a held it with token 2"},
		{"re-entry keeps its token", "a take token=0; a take token=0", "a take token=0; a leave; a take token=0",
			"a holds the lock with token 0, after a held it with token 0"},
		{"tokens of holds that begin stale", "a expire session=1; b take token=2; a take token=1 session=1",
			"b take token=2; b leave; a take token=1 session=1; a expire session=1",
			"a holds the lock with token 1, after b held it with token 2"},
		{"tokens are per lock and for mutexes",
			"a take /x token=9; a take /y token=8; b take shared token=2; c take shared token=1;" +
				"b take /s permits=2 token=2; c take /s permits=2 token=1",
			"a take /x token=9; a leave /x; c take /x; c leave /x; b take /x token=8",
			"b holds /x with token 8, after a held it with token 9"},
		{"the recorder's findings", "a take; a note property=progress", "a take; a violation property=progress error=stuck",
			"stuck"},
	} {
		t.Run(tc.rule, func(t *testing.T) {
			if v, violation, reason := judge(t, tc.passes).Verdict(""); v != Pass {
				t.Errorf("%s: got %s %v %s, want a pass", tc.passes, v, violation, reason)
			}
			if v, violation, _ := judge(t, tc.fails).Verdict(""); v != Fail || violation.Summary != tc.summary {
				t.Errorf("%s: got %s %v, want %q", tc.fails, v, violation, tc.summary)
			}
		})
	}
}

func TestViolationsAreTheFirstOfEachProperty(t *testing.T) {
	j := judge(t, "a take /x; z violation property=orphan error=one; b take /y token=2; c take /y token=1;"+
		"d take /x; z violation property=orphan error=two; z violation property=exclusion")
	want := []Violation{
		{Orphan, "one", 3 * time.Second, []int{2}},
		{Exclusion, "b and c both hold /y", 7 * time.Second, []int{4, 6}},
		{Fencing, "c holds /y with token 1, after b held it with token 2", 7 * time.Second, []int{4, 6}},
	}
	if !slices.EqualFunc(j.Violations, want, func(a, b Violation) bool {
		return a.Property == b.Property && a.Summary == b.Summary && a.Time == b.Time && slices.Equal(a.Events, b.Events)
	}) {
		t.Errorf("got %v, want %v", j.Violations, want)
	}
}

func TestVerdict(t *testing.T) {
	for _, tc := range []struct {
		story    string
		property Property
		verdict  Verdict
		reason   string
	}{
		{"a acquire:invoke; a acquire:fail", "", Inconclusive, "no hold"},
		{"a take; b acquire:invoke", "", Inconclusive, "1 operation unfinished"},
		{"a take; a release:invoke; b take", Exclusion, Inconclusive, "cut off"},
		{"a take; b take; c acquire:invoke", "", Fail, ""},
		{"a take", Fencing, Inconclusive, "can show exclusion"},
		{"a take token=1", Fencing, Pass, ""},
		{"a take token=1; b take token=2", Fencing, Pass, ""},
		{"a take", Progress, Inconclusive, "not progress"},
		{"a violation property=progress", Progress, Fail, ""},
		{"a take; a violation property=progress", Exclusion, Pass, ""},
	} {
		v, _, reason := judge(t, tc.story).Verdict(tc.property)
		if v != tc.verdict || !strings.Contains(reason, tc.reason) {
			t.Errorf("%s, for %q: got %s %q, want %s %q", tc.story, tc.property, v, reason, tc.verdict, tc.reason)
		}
	}
}

func TestEventsThatDoNotPairAreNeverAPass(t *testing.T) {
	for _, bad := range []Event{{Process: "b", Type: OK, F: Acquire}, {Process: "b", F: Acquire, Mode: 7}} {
		events := append(mustRead(t, script("a take")), bad)
		if v, _, reason := Check(events).Verdict(""); v != Inconclusive || !strings.HasPrefix(reason, "event 2: ") {
			t.Errorf("got %s %q", v, reason)
		}
	}
}

func TestStaleOverlaps(t *testing.T) {
	for _, tc := range []struct {
		story   string
		pairs   int
		seconds time.Duration
	}{
		{"a take; a expire; a leave; b take", 0, 0},
		{"a take; a expire; b take; a leave; b leave", 1, 1},
		{"a take; a expire; b take; b leave; c take; c take; a lost", 2, 3},
		{"a take; a expire; b take; b expire; c take", 3, 3},
		{"a take; a expire; a take", 0, 0},
		{"a expire session=1; b take; a take session=1; b leave", 1, 1},
		{"a take shared; a expire; b take shared", 0, 0},
		{"a take shared; a expire; b take; a crash", 1, 1},
		{"a take permits=2; a expire; b take permits=2", 0, 0},
		{"a take permits=2; a expire; b take permits=2; c take permits=2; b leave", 1, 2},
	} {
		j := judge(t, tc.story)
		if j.StaleOverlaps != tc.pairs || j.LongestStaleOverlap != tc.seconds*time.Second || j.Violations != nil {
			t.Errorf("%s: got %+v, want %d pairs and %d s", tc.story, j, tc.pairs, int(tc.seconds))
		}
	}
}

func TestContended(t *testing.T) {
	for story, want := range map[string]bool{
		"a take; a take; a leave; a leave; b take": false,
		"a take /x; b take /y":                     false,
		"a acquire:invoke; a crash; b take":        false,
		"a acquire:invoke; a acquire:fail; b take": false,
		"a acquire:invoke; b acquire:invoke":       true,
		"a take; b acquire:invoke":                 true,
	} {
		if got := judge(t, story).Contended; got != want {
			t.Errorf("%s: got %v", story, got)
		}
	}
}
