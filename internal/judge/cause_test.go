package judge

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestACauseKeepsOnlyTheWordsThatEveryRunShares(t *testing.T) {
	for text, want := range map[string]cause{
		"index out of range [3] with length 2":               "index-out-of-range-with-length",
		`cannot parse "lock-x" in /locks/_c_9f3a-lock-00017`: "cannot-parse-in",
		"session 0x1f, zxid 12: Gone":                        "session-zxid-gone",
		"42":                                                 "no-message",
	} {
		if got := causeFromText(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	if got := innermostFunction([]string{"in mylock.(*lock).Acquire.func1, lock.go:12"}); got != "Acquire" {
		t.Errorf("the function is %q", got)
	}
}

// Users keep IDs in their CI, so one that is renamed here must not go unnoticed.
func TestTheManualListsTheSharedCauses(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, why := range slices.Concat(flaws, oversights, orphanCauses, []cause{watchesMissingNode, waitsAfterExpiry, neverFinishes, givesUpEarly}) {
		if !strings.Contains(string(manual), "`"+string(why)+"`") {
			t.Errorf("%s is missing", why)
		}
	}
}
