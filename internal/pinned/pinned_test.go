// Package pinned has only tests. They pin the digests of searches and the state counts of
// the model checker, so that a change which should alter no run is seen not to.
//
// After a change that is meant to alter runs, refresh the files and read their diff:
//
//	go test ./internal/pinned -rewrite
package pinned_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/zksim/zksim/cmd"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"zksim": func() { cmd.Main() }})
}

// outcome is the part of a command's JSON that is pinned.
type outcome struct {
	Verdict, Property, Digest, Counterexample string
	Runs, States                              int
	ClientStates                              int `json:"client_states"`
	Reductions                                []string
}

func (o outcome) String() string {
	verdict := strings.TrimSpace(o.Verdict + " " + o.Property)
	if o.States > 0 {
		return fmt.Sprintf("%s, %d states over %d client states (%s)", verdict, o.States, o.ClientStates, strings.Join(o.Reductions, ", "))
	}
	return fmt.Sprintf("%s, %d runs, digest %s", verdict, o.Runs, o.Digest)
}

// TestPinned runs each line of a "zksim" directive as a command.
func TestPinned(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs whole searches")
	}
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				fmt.Fprintf(&out, "%s: %s\n", strings.TrimSpace(line), describe(t, strings.Fields(line)))
			}
			return out.String()
		})
	})
}

// describe runs a command. A failure's hash covers its saved steps, and so the shrinker and the recorder.
func describe(t *testing.T, args []string) string {
	text, _ := exec.Command("zksim", append(args, "--json", "--out", t.TempDir())...).Output() // a failing lock exits with 1
	var o outcome
	if err := json.Unmarshal(text, &o); err != nil {
		t.Fatalf("zksim %v: %v", args, err)
	}
	if o.Counterexample == "" {
		return o.String()
	}
	saved, err := os.ReadFile(o.Counterexample)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%v, saved %.4x", o, sha256.Sum256(saved))
}
