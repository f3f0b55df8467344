package cmd_test

import (
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"
)

func TestExploreKeepsWithinAUlimit(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's addresses alone exceed the limit")
	}
	c := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -v 2000000 && exec zksim explore fenced --clients 5 --max-memory 2GB --timeout 300ms")
	output, _ := c.CombinedOutput()
	// How much is left depends on how many threads have started.
	if !regexp.MustCompile(`ulimit -v leaves (too little memory|room for a --max-memory of only \d+ MiB\nINCONCLUSIVE)`).Match(output) {
		t.Errorf("got %.500s", output)
	}
}
