//go:build live

package cmd_test

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/testkit/zktest/libraries"
)

// The saved run loses every server for three sessions. Its failure is a race between two redials, so it may take a few tries.
func TestLiveCuratorsTwoLeadersComeBackOnRealServers(t *testing.T) {
	zktest.Need(t)
	classPath := libraries.CuratorClassPath(t)
	var output []byte
	for range 8 {
		test := exec.CommandContext(t.Context(), "zksim", "test", "../examples/curator-latch/Candidate.java", "--classpath", classPath,
			"--replay", "testdata/two-leaders.json", "--local", "3", "--repeats", "1", "--out", t.TempDir(), "--json")
		test.Stderr = t.Output()
		output, _ = test.Output() // its exit code is checked below
		var result struct {
			ID                   string
			Reproduced, Attempts int
			Faults               map[string]int
		}
		if err := json.Unmarshal(output, &result); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		if test.ProcessState.ExitCode() == 1 {
			if result.ID != "exclusion/node-of-earlier-session" || result.Reproduced != 1 || result.Attempts != 1 || result.Faults["crash-server"] != 1 {
				t.Errorf("got %s", output)
			}
			return
		}
	}
	t.Errorf("it never came back: %s", output)
}
