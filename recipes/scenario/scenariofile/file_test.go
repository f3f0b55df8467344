package scenariofile_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

const fullYAML = `version: 1
recipe: [fenced, textbook]
workload: hold
servers: 5
clients: 4
threads: 2
rounds: 7
faults: expire, drop
property: exclusion
timing:
  tick: 1s
  init-limit: 8
  sync-limit: 4
  session: 6s
  container-sweep: 1m30s
  hold: 20ms
  think: 1.5s
network: {delay: 200us, jitter: 1ms}
disk: {delay: 2ms}
seed: 0
seeds: 50
workers: 3
max-faults: 0
timeout: 30s
max-memory: 512
out: résultats
plan:
  - kind: partition
    servers: [leader, 2]
    against: 3
    step: {client: 2, call: create, nth: 3, when: committed}
    at: 5ms
    for: 9s
    silent: true
    one-way: true
  - {kind: clock-skew, client: 1, for: 1s, percent: -50}
`

var full = scenario.Scenario{
	Recipes: scenario.Names{"fenced", "textbook"}, Workload: "hold", Servers: 5, Clients: 4, Threads: 2, Rounds: 7,
	Faults: faults.Set{faults.Expire, faults.Drop}, Property: history.Exclusion,
	Timing: scenario.Timing{
		Tick: time.Second, InitLimit: 8, SyncLimit: 4, Session: 6 * time.Second,
		ContainerSweep: 90 * time.Second, Hold: 20 * time.Millisecond, Think: 1500 * time.Millisecond,
	},
	Network: scenario.Latency{Delay: 200 * time.Microsecond, Jitter: time.Millisecond},
	Disk:    scenario.Latency{Delay: 2 * time.Millisecond},
	Seeds:   50, Workers: 3, Timeout: 30 * time.Second, MaxMemory: 512, Out: "résultats",
	Plan: faults.Plan{
		{
			Kind: faults.Partition, Servers: faults.Servers{faults.Leader, "2"}, Against: faults.Servers{"3"},
			Step: &faults.Step{Client: 2, Call: faults.Create, Nth: 3, When: faults.Committed},
			At:   5 * time.Millisecond, For: 9 * time.Second, Silent: true, OneWay: true,
		},
		{Kind: faults.ClockSkew, Client: 1, For: time.Second, Percent: -50},
	},
}

// load reads and normalizes a scenario, as a command does.
func load(text string) (scenario.Scenario, error) {
	file, err := scenariofile.Read("s.yaml", strings.NewReader(text))
	if err != nil {
		return scenario.Scenario{}, err
	}
	if err := file.Normalize(); err != nil {
		return scenario.Scenario{}, file.Locate(err)
	}
	return file.Scenario, nil
}

// asSaved is text as various editors and shells would save it.
func asSaved(t *testing.T, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{
		"clean": text, "CRLF": crlf, "BOM": "\ufeff" + text, "UTF-16": utf16,
		"blank lines":      "\n" + strings.ReplaceAll(text, "\n", " \n\n"),
		"no final newline": strings.TrimSpace(text),
	}
}

func TestReadEverySetting(t *testing.T) {
	texts := asSaved(t, fullYAML)
	texts["no-break spaces"] = strings.ReplaceAll(fullYAML, " ", "\u00a0")
	texts["markers"] = "%YAML 1.2\n---\n# a comment\n" + fullYAML + "...\n"
	texts["upper case"] = strings.NewReplacer(
		"FENCED", "fenced", "TEXTBOOK", "textbook", ": HOLD", ": hold", "RÉSULTATS", "résultats", // looked up later
	).Replace(strings.ToUpper(fullYAML))
	for name, text := range texts {
		if got, err := load(text); err != nil || !reflect.DeepEqual(got, full) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, full)
		}
	}
}

func TestReadKeepsDefaults(t *testing.T) {
	want := scenario.Default("a", "b", "c", "d")
	want.Timing.Session = 5 * time.Second
	got, err := load("recipe: a,b,c,d\ntiming: {session: 5s}")
	if err != nil || !reflect.DeepEqual(got, want) || got.Clients != 4 {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestReadSpellings(t *testing.T) {
	for _, c := range []struct{ text, plain string }{
		{"seed: 010", "seed: 10"},
		{"seeds: 1_000", "seeds: 1000"},
		{`clients: "4"`, "clients: 4"},
		{"clients: !!int 4", "clients: 4"},
		{"out: 007", `out: "007"`},
		{"out: >\n  here", "out: here"},
		{"faults:\n  - Drop\n  - expire", "faults: drop,expire"},
		{"clients: &n 2\nrounds: *n", "clients: 2\nrounds: 2"},
		{"network: &slow {delay: 9ms}\ndisk: *slow", "network: {delay: 9ms}\ndisk: {delay: 9ms}"},
		{"plan: [{kind: drop, client: 1, at: 0}]", "plan: [{kind: drop, client: 1}]"},
		{
			"plan: [&a {kind: drop, client: 1, step: {call: hold}}, {client: 2, <<: *a}]",
			"plan: [{kind: drop, client: 1, step: {call: hold}}, {kind: drop, client: 2, step: {call: hold}}]",
		},
	} {
		got, err1 := load("recipe: x\n" + c.text)
		want, err2 := load("recipe: x\n" + c.plain)
		if err1 != nil || err2 != nil || !reflect.DeepEqual(got, want) || reflect.DeepEqual(got, scenario.Default("x")) {
			t.Errorf("%q: got %+v, %v\nwant %+v, %v", c.text, got, err1, want, err2)
		}
	}
}

// badScenarios maps a file to the start of its message, after the file's name.
var badScenarios = map[string]string{
	"":                        ": the file is empty",
	"# recipe: x":             ": the file is empty",
	"clients: 3":              ": recipe: name a recipe",
	"r\x00e\x00":              ": this is not text",
	"fenced":                  `:1: a scenario is lines of "key: value"`,
	"recipe:x":                `:1: a scenario is lines of "key: value"`,
	"recipe: [x":              ":1: bad YAML: ",
	"recipe: x\n\tclients: 2": ":2: bad YAML: indent with spaces",
	"recipe: x\n---\nseed: 1": ":3: a second document",
	"recipe: caf\xe9":         `:1: recipe: "caf�" is not UTF-8`,

	"colour: red\nVersion: 2": ":2: version: this is a version 2 scenario",
	"version: 0":              ":1: version: there is no version 0",
	"version: 1.5":            ":1: version: expected a whole number",

	"recipe: x\nclinets: 2":           `:2: unknown key "clinets"; did you mean "clients"?`,
	"timing:\n  init_limit: 2":        `:2: timing: unknown key "init_limit"; did you mean "init-limit"?`,
	"session: 6s":                     `:1: unknown key "session"; it belongs under "timing"`,
	"plan:\n- call: create":           `:2: plan[0]: unknown key "call"; it belongs under "step"`,
	"recipe: x\n1: 2":                 `:2: unknown key "1"`,
	"clients: 2\n\nClients: 3":        `:3: the key "clients" is given twice`,
	"clients: *n":                     ":1: clients: no anchor &n",
	"plan: &p [*p]":                   ":1: plan[0]: no anchor &p",
	"seed: &n 2\ntiming:\n  hold: *n": `:3: timing.hold: "2" is not a duration`,

	"faults:":            ":1: faults: has no value",
	"faults: []":         `:1: faults: the list is empty; write "none"`,
	"faults:\n- a\n- ~":  ":3: faults[1]: has no value",
	"clients: null":      ":1: clients: has no value",
	`out: ""`:            ":1: out: is empty",
	"plan: []":           ":1: plan: the list is empty",
	"timing: {hold: 0s}": ":1: timing.hold: cannot be zero",

	"clients: 2.5":                `:1: clients: expected a whole number, and found "2.5"`,
	"clients: [1]":                ":1: clients: expected a whole number, and found a list",
	"seeds: 99999999999999999999": ":1: seeds: 99999999999999999999 is far out of range",
	"timing: 3":                   ":1: timing: expected keys",
	"timing: {tick: 2000}":        `:1: timing.tick: "2000" is not a duration`,
	"plan: {kind: drop}":          ":1: plan: expected a list, and found keys",
	"plan: [{silent: yes}]":       ":1: plan[0].silent: expected true or false",
	"property: orfan":             `:1: property: unknown property "orfan"; did you mean "orphan"?`,

	"recipe: x\nservers: 16":                        ":2: servers: must be from 1 to 15, not 16",
	"recipe: x\nfaults: dorp":                       `:2: faults: unknown fault "dorp"; did you mean "drop"?`,
	"recipe: x\nnetwork: {delay: 1s}":               ":2: network.delay: with its jitter must be at most a quarter",
	"recipe: x\ndisk: {jitter: 1ms}":                ":2: disk.jitter: needs a delay",
	"recipe: x\nplan:\n- kind: pause\n  client: 1":  `:3: plan[0]: pause needs "for"`,
	"recipe: x\nplan:\n- kind: expire\n  client: 4": ":4: plan[0].client: must be from 1 to 3, not 4",
}

func TestReadRefuses(t *testing.T) {
	for text, want := range badScenarios {
		if _, err := load(text); err == nil || !strings.HasPrefix(err.Error(), "s.yaml"+want) {
			t.Errorf("%q: got %v\nwant s.yaml%s", text, err, want)
		}
	}
}

func TestReadLimits(t *testing.T) {
	for want, text := range map[string]string{
		": a scenario may be at most 1 MiB":               strings.Repeat("#", 1<<20+1),
		": a scenario may have at most 50000 YAML tokens": strings.Repeat("k: 1\n", 20_000),
		":1: lists and keys nest more than":               "plan: " + strings.Repeat("[", 10_000),
		":2: lists and keys nest more than":               "plan:\n" + strings.Repeat("- ", 10_000),
		":1: faults: a list may have at most 1000 items":  "faults:\n" + strings.Repeat("- drop\n", 1001),
	} {
		if _, err := load(text); err == nil || !strings.HasPrefix(err.Error(), "s.yaml"+want) {
			t.Errorf("got %v, want s.yaml%s", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fullYAML)
	f.Add("recipe: !!str x\nout: |\n  o\nplan: [&a {kind: drop, client: 1}, {<<: *a, at: 0}]")
	for text := range badScenarios {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := load(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml:") {
				t.Fatalf("%q does not name the file", err)
			}
			return
		}
		// Whatever can be run can be saved and read again.
		saved, err := (&scenario.Counterexample{Scenario: s, Steps: []scenario.Step{{Client: 1, Kind: scenario.Start}}}).Encode()
		if err == nil {
			_, err = readCounterexample(string(saved))
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	text := "recipe: x\nplan: [&a {kind: crash-server, for: 1s, servers: [1" + strings.Repeat(",1", 999) + "]}" + strings.Repeat(",*a", 60) + "]"
	if _, err := load(text); err == nil || !strings.Contains(err.Error(), "aliases make this more than 50000 values") {
		t.Errorf("got %v", err)
	}
}
