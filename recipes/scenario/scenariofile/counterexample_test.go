package scenariofile_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/fuzztest"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
	"github.com/zksim/zksim/reports"
	"github.com/zksim/zksim/sim"
)

const smallJSON = `{
  "version": 1,
  "property": "orphan",
  "scenario": {
    "recipe": ["textbook"],
    "clients": 2
  },
  "seed": 17,
  "faults": [{"kind": "pause", "client": 2, "for": 5000000}],
  "steps": [
    {"time":0,"client":1,"step":"start"},
    {"time":9,"client":1,"step":"serve","session":"0x1f","call":{"op":"create","path":"/a","data":"aGk="},"reply":{"err":"NoNode"}}
  ]
}
`

func readCounterexample(text string) (*scenario.Counterexample, error) {
	return scenariofile.ReadCounterexample("c.json", strings.NewReader(text))
}

func TestReadCounterexample(t *testing.T) {
	s := scenario.Default("textbook")
	s.Clients = 2
	s.MaxFaults, s.Timeout, s.MaxMemory = 0, 0, 0 // these bound a search, not a run
	want := []any{
		history.Orphan, s, new(int64(17)), faults.Plan{{Kind: faults.Pause, Client: 2, For: 5 * time.Millisecond}},
		[]scenario.Step{
			{Client: 1, Kind: scenario.Start},
			{
				Time: 9, Client: 1, Kind: scenario.Serve, Session: 31,
				Call:    &znode.Request{Op: znode.Create, Path: "/a", Data: []byte("hi")},
				Outcome: &scenario.Outcome{Err: znode.NoNode},
			},
		},
	}
	texts := asSaved(t, smallJSON)
	texts["upper case"] = strings.NewReplacer("steps", "Steps", "serve", "SERVE", "orphan", "Orphan").Replace(smallJSON)
	for name, text := range texts {
		c, err := readCounterexample(text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := []any{c.Property, c.Scenario, c.Seed, c.Faults, c.Steps}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestNullSeedIsNoSeed(t *testing.T) {
	if c, err := readCounterexample(strings.Replace(smallJSON, "17", "null", 1)); err != nil || c.Seed != nil {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestReadCounterexampleRefuses(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{smallJSON, " \n", ": the file is empty"},
		{smallJSON, "[]", ":1: expected keys"},
		{smallJSON, "{}", ": steps: there are none"},
		{smallJSON, strings.Repeat("[", 100_000), ":1: not a counterexample in JSON"},
		{"\n  ]\n}\n", "", ":12: not a counterexample in JSON: unexpected end"},
		{"]\n}\n", "]\n}\n{}", ":15: not a counterexample in JSON"},
		{`"version": 1`, `"version": 2, "colour": "red"`, ":2: version: this is a version 2 counterexample"},
		{`"version": 1`, `"version": "1"`, ":2: version: expected a whole number"},
		{`"orphan"`, `"orfan"`, `:3: property: unknown property "orfan"; did you mean "orphan"?`},
		{`["textbook"]`, `"textbook"`, ":5: scenario.recipe: expected a list"},
		{`"clients": 2`, `"clients": null`, ":6: scenario.clients: expected a whole number, and found null"},
		{`"clients": 2`, `"clients": 0`, ":6: scenario.clients: must be from 1 to"},
		{`"seed"`, `"sede"`, `:8: unknown key "sede"; did you mean "seed"?`},
		{`17`, `17, "Seed": 18`, `:8: the key "seed" is given twice`},
		{`17`, `1e99`, ":8: seed: expected a whole number, and found 1e99"},
		{`5000000`, `"5ms"`, ":9: faults[0].for: expected whole nanoseconds"},
		{`"client": 2`, `"client": 3`, ":9: faults[0].client: must be from 1 to 2, not 3"},
		{`"start"`, `"strat"`, `:11: steps[0].step: unknown step "strat"; did you mean "start"?`},
		{`"start"`, `"event"`, `:11: steps[0]: this event step needs "event"`},
		{`0,"client":1`, `0,"client":4`, ":11: steps[0].client: must be from 1 to 3, not 4"},
		{`9,"client":1`, `9,"id":-1,"client":1`, ":12: steps[1].id: must be from 0 to"},
		{`"0x1f"`, `"one"`, `:12: steps[1].session: "one" is not a session id`},
		{`"aGk="`, `"!"`, ":12: steps[1].call.data: illegal base64"},
		{`"create"`, `"craete"`, `:12: steps[1].call.op: unknown operation "craete"; did you mean "create"?`},
		{`"client":1,"step":"serve","session":"0x1f","call":{"op":"create"`, `"step":"serve","call":{"op":"closeSession"`, `:12: steps[1]: this serve step needs "session"`},
		{`"session":"0x1f","call":{"op":"create"`, `"call":{"op":"createSession"`, `:12: steps[1]: this serve step needs "session"`},
		{`"create"`, `"setWatches"`, `:12: steps[1]: this serve step needs "call.watches"`},
		{`"create"`, `"multi","ops":[{"op":"sync"}]`, ":12: steps[1].call.ops: a multi may only"},
		{`"create"`, `"multi"` + strings.Repeat(`,"ops":[{"op":"multi"`, 20) + strings.Repeat("}]", 20), ":12: lists and keys nest"},
	} {
		_, err := readCounterexample(strings.Replace(smallJSON, c.old, c.replacement, 1))
		if err == nil || !strings.HasPrefix(err.Error(), "c.json"+c.want) {
			t.Errorf("%.40q: got %v\nwant c.json%s", c.replacement, err, c.want)
		}
	}
}

// savedRuns are files as the simulator writes them: a short run of each built-in recipe.
func savedRuns(t testing.TB) (files [][]byte) {
	for i, recipe := range locks.All() {
		s := scenario.Default(recipe.Name)
		s.Clients, s.Rounds, s.Seed, s.Seeds = 2, 1, int64(i), 1
		result := searchtest.Search{Scenario: s}.Whole(t)
		text, err := result.Run.Encode()
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, text)
	}
	return files
}

func TestCounterexampleRoundTrip(t *testing.T) {
	for _, text := range savedRuns(t) {
		c, err := readCounterexample(string(text))
		if err != nil {
			t.Fatal(err)
		}
		// What a file leaves out of its scenario comes back as the default.
		c.Scenario.Seed, c.Scenario.Seeds, c.Scenario.Out = 0, 0, ""
		if again, err := c.Encode(); err != nil || !bytes.Equal(again, text) {
			t.Errorf("got %s, %v\nwant %s", again, err, text)
		}
	}
}

// readAndReplay fails if text is refused without a place, or makes a replay panic or return an error.
func readAndReplay(t interface{ Fatal(...any) }, text string) {
	c, err := readCounterexample(text)
	if err != nil {
		if !strings.HasPrefix(err.Error(), "c.json:") {
			t.Fatal("the message does not name the file:", err)
		}
		return
	}
	replay, err := sim.NewReplay(c, locks.All())
	if s := c.Scenario; err != nil || s.Clients*s.Threads*s.Rounds > 100 {
		return // an unknown recipe or workload, or too slow to fuzz
	}
	// An error would blame the simulator for what is wrong with the file.
	result, err := replay.Run()
	if err == nil && result.Verdict == history.Fail {
		_, err = reports.Page(result)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzReadCounterexample(f *testing.F) {
	f.Add(smallJSON)
	for _, text := range savedRuns(f) {
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) { readAndReplay(t, text) })
}

// FuzzEditedFailure starts from shrunk failures, which have faults and changed choices.
func FuzzEditedFailure(f *testing.F) {
	paths, _ := filepath.Glob("../../../cmd/testdata/release/counterexamples/*.json")
	var files []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		files = append(files, string(text))
	}
	for _, recipe := range []string{"tutorial", "go-zookeeper", "curator-mutex"} {
		s := scenario.Default(recipe)
		s.First = true
		simulation, _ := sim.New(s, locks.All())
		result, err := simulation.Search(f.Context())
		if err != nil {
			f.Fatal(err)
		}
		text, _ := result.Run.Encode()
		files = append(files, string(text))
	}
	for file := range uint8(len(files)) {
		f.Add(file, 7*uint16(file), []int64{2, -1, math.MaxInt32, math.MaxInt64}[file%4])
	}
	f.Fuzz(func(t *testing.T, file uint8, nth uint16, value int64) {
		readAndReplay(t, fuzztest.Edit(files[int(file)%len(files)], nth, value))
	})
}

// Changed bytes seldom leave a file that reads. Changed steps mostly do, and so reach the replay.
func TestReplayOfEditedSteps(t *testing.T) {
	files := savedRuns(t)
	rapid.Check(t, func(t *rapid.T) {
		var c struct {
			Property any              `json:"property,omitempty"`
			Scenario json.RawMessage  `json:"scenario"`
			Steps    []map[string]any `json:"steps"`
		}
		decoder := json.NewDecoder(bytes.NewReader(files[rapid.IntRange(0, len(files)-1).Draw(t, "file")]))
		decoder.UseNumber()
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			index := rapid.IntRange(0, len(c.Steps)-1)
			i, other := index.Draw(t, "step"), c.Steps[index.Draw(t, "other")]
			switch rapid.IntRange(0, 2).Draw(t, "edit") {
			case 0:
				c.Steps = slices.Delete(c.Steps, i, i+1)
			case 1:
				c.Steps = slices.Insert(c.Steps, i, maps.Clone(other))
			default:
				key := rapid.SampledFrom(slices.Sorted(maps.Keys(c.Steps[i]))).Draw(t, "key")
				c.Steps[i][key] = other[key]
			}
		}
		text, err := json.Marshal(c)
		if err != nil {
			t.Fatal(err)
		}
		readAndReplay(t, string(text))
	})
}
