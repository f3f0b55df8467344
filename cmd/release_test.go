package cmd_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/historyfile"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

// The files in this folder were written by the first release, but for scenario.yaml, which it
// ran to make passed-shard-*.json. Never regenerate them: users have such files stored.
const release = "testdata/release/"

func open[T any](t *testing.T, path string, read func(string, io.Reader) (T, error)) (parsed T, text []byte) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		parsed, err = read(path, bytes.NewReader(text))
	}
	if err != nil {
		t.Fatal(err)
	}
	return parsed, text
}

func readObject(_ string, r io.Reader) (object map[string]any, err error) {
	err = json.NewDecoder(r).Decode(&object)
	return object, err
}

// expectKeys runs zksim, and compares some keys of its JSON output with those of a saved file.
func expectKeys(t *testing.T, path string, keys []string, args ...string) {
	t.Helper()
	zksim := exec.Command("zksim", append(args, "--json", "--out", t.TempDir())...)
	zksim.Stderr = t.Output()
	text, _ := zksim.Output() // a failing lock exits with 1
	got, err := readObject("", bytes.NewReader(text))
	if err != nil {
		t.Fatalf("zksim %v: %v", args, err)
	}
	want, _ := open(t, path, readObject)
	for _, key := range keys {
		if want[key] == nil || !reflect.DeepEqual(got[key], want[key]) {
			t.Errorf("zksim %v: %s is %v, want %v (%v)", args, key, got[key], want[key], got["reason"])
		}
	}
}

func TestTheReleasesCounterexamplesReplay(t *testing.T) {
	paths, _ := filepath.Glob(release + "counterexamples/*.json")
	if len(paths) == 0 {
		t.Fatal("there are none")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			saved, text := open(t, path, scenariofile.ReadCounterexample)
			want, _ := readObject("", bytes.NewReader(text))
			again, _ := saved.Encode()
			if got, _ := readObject("", bytes.NewReader(again)); !reflect.DeepEqual(got["steps"], want["steps"]) {
				t.Errorf("reading has changed the steps:\n%s", again)
			}
			keys := []string{"property", "summary"}
			if len(saved.Faults) == 0 && strings.HasSuffix(saved.Summary, "though the faults are over") {
				keys = keys[:1] // the release said so even of a run that had none
			}
			expectKeys(t, path, keys, "replay", path)
			expectKeys(t, path, keys, "replay", path, "--steps")
		})
	}
}

func TestTheReleasesShardsMerge(t *testing.T) {
	for set, keys := range map[string][]string{
		"passed": {"verdict", "runs", "holds", "messages", "faults", "digest"},
		"failed": {"verdict", "runs", "property", "summary", "seed", "shrunk"},
	} {
		expectKeys(t, release+set+"-merged.json", keys, "merge", release+set+"-shard-1.json", release+set+"-shard-2.json")
	}
}

func TestTheReleasesScenarioMeansTheSame(t *testing.T) {
	file, _ := open(t, release+"scenario.yaml", scenariofile.Read)
	parts, _ := open(t, release+"passed-shard-1.json", scenariofile.ReadParts)
	got, want := file.Scenario, parts[0].Scenario
	// A shard leaves out the settings that have no bearing on its runs.
	got.Out, got.MaxFaults, got.Timeout, got.MaxMemory = want.Out, want.MaxFaults, want.Timeout, want.MaxMemory
	if err := got.Normalize(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v:\n got %+v\nwant %+v", err, got, want)
	}
}

func TestTheReleasesHistoryIsJudgedTheSame(t *testing.T) {
	const path = release + "history.jsonl"
	expectKeys(t, release+"history-checked.json", []string{"verdict", "property", "summary", "events", "holds", "evidence"}, "check", path)

	events, text := open(t, path, historyfile.Read)
	var again bytes.Buffer
	if err := history.Write(&again, events); err != nil || !bytes.Equal(again.Bytes(), text) {
		t.Errorf("%v: it is written back as\n%s", err, &again)
	}
}
