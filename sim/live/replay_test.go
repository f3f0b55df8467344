package live_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/sim/live"
)

// replayServers is an ensemble, and a Cluster that uses it as it would a user's.
type replayServers struct {
	*localzk.Ensemble
	cluster *live.Cluster
}

func startReplayServers(t *testing.T, config localzk.Config) replayServers {
	local := zktest.Ensemble(t, config)
	var hosts live.Hosts
	for id := 1; id <= config.Servers; id++ {
		hosts.Addresses = append(hosts.Addresses, local.Address(id))
	}
	cluster, err := live.Connect(t.Context(), hosts, "")
	if err != nil {
		t.Fatal(err)
	}
	return replayServers{local, cluster}
}

// savedReplay saves a run, reads it back, and applies the edits.
func savedReplay(t *testing.T, s searchtest.Search, run *scenario.Run, edits ...func(*scenario.Counterexample)) *live.Replay {
	t.Helper()
	text, err := run.Encode()
	if err != nil {
		t.Fatal(err)
	}
	saved, err := scenariofile.ReadCounterexample("saved.json", bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		edit(saved)
	}
	replay, err := live.NewReplay(saved, s.Catalog())
	if err != nil {
		t.Fatal(err)
	}
	return replay
}

func (r replayServers) follow(t *testing.T, replay *live.Replay) *scenario.Result {
	t.Helper()
	result, err := replay.Run(t.Context(), r.cluster)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (r replayServers) mustReproduce(t *testing.T, s searchtest.Search, run *scenario.Run, attempts int) {
	t.Helper()
	replay := savedReplay(t, s, run)
	replay.Attempts = attempts
	result, want := r.follow(t, replay), history.Fail
	if run.Property == "" {
		want = history.Pass
	}
	if result.Verdict != want || result.Reproduced != attempts || result.Attempts != attempts || result.Run.Summary != run.Summary {
		t.Errorf("%s in %d of %d attempts: %s%s\nwant %s: %s",
			result.Verdict, result.Reproduced, result.Attempts, result.Reason, result.Run.Summary, want, run.Summary)
	}
}

func (r replayServers) mustNotReproduce(t *testing.T, replay *live.Replay, reason string) {
	t.Helper()
	result := r.follow(t, replay)
	if result.Verdict != history.Inconclusive || result.Reproduced != 0 || !strings.Contains(result.Reason, reason) {
		t.Errorf("%s in %d attempts: %s; want %q", result.Verdict, result.Reproduced, result.Reason, reason)
	}
}

func TestAFailureFromThreeServersReproducesOnOne(t *testing.T) {
	servers := startReplayServers(t, localzk.Config{Servers: 1})
	s := searchtest.Of("tutorial", "", "")
	run := s.Shrunk(t).Run
	servers.mustReproduce(t, s, run, live.DefaultAttempts)
	servers.mustNotReproduce(t, savedReplay(t, s, run, func(c *scenario.Counterexample) { c.Scenario.Recipes[0] = "textbook" }), "diverges at step")
}
