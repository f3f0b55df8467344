package faults_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/zksim/zksim/faults"
)

func TestNormalizeRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"client: 1":                        `: a fault needs "kind"`,
		"kind: dorp":                       `.kind: unknown fault "dorp"; did you mean "drop"?`,
		"kind: all":                        `.kind: unknown fault "all"`,
		"kind: drop":                       `: drop needs "client"`,
		"kind: drop, client: -1":           ".client: must be from 1 to 2, not -1",
		"kind: drop, client: 1, for: 1s":   ".for: does not apply to drop",
		"kind: drop, client: 1, at: -1s":   ".at: must be from 0s to 24h",
		"kind: pause, client: 1, for: 25h": ".for: must be from 0s to 24h",
		"kind: delay, for: 1s, by: 1s":     `: delay needs either "client" or "servers"`,
		"kind: delay, for: 1s, by: 1s, client: 1, servers: 1": `: delay needs either "client" or "servers"`,
		"kind: clock-skew, client: 1, for: 1s, percent: -100": ".percent: must be from -90 to 1000",
		"kind: partition, servers: 1, for: 1s, one-way: true": `.one-way: needs "silent: true"`,
		"kind: partition, servers: 1, against: 4, for: 1s":    ".against: there is no server 4 among 3",
		"kind: crash-server, servers: laeder, for: 1s":        `.servers: unknown server "laeder"; did you mean "leader"?`,
		"kind: crash-server, servers: own, for: 1s":           `.servers: "own" needs a step`,
		"kind: sequence-limit, step: {call: hold}":            `.step: needs "client"`,
		"kind: drop, client: 1, step: {nth: 2}":               `.step: needs "call"`,
		"kind: drop, client: 1, step: {call: craete}":         `.step.call: unknown call "craete"; did you mean "create"?`,
		"kind: drop, client: 1, step: {call: any, nth: -1}":   ".step.nth: must be from 1 to",
		"kind: drop, client: 1, step: {call: any, when: now}": `.step.when: unknown phase "now"; choose from`,
	} {
		var plan faults.Plan
		if err := yaml.Unmarshal([]byte("[{kind: sequence-limit}, {"+text+"}]"), &plan); err != nil {
			t.Fatal(err)
		}
		if err := plan.Normalize(3, 2); err == nil || !strings.HasPrefix(err.Error(), "[1]"+want) {
			t.Errorf("%s: got %v\nwant [1]%s", text, err, want)
		}
	}
}

func TestSet(t *testing.T) {
	ordinary := slices.DeleteFunc(faults.Kinds(), func(k faults.Kind) bool {
		return k == faults.DeleteNode || k == faults.ForeignNode || k == faults.SequenceLimit || k == faults.LoseSite
	})
	for _, c := range []struct{ set, kinds, named faults.Set }{
		{set: faults.Set{"None"}},
		{set: faults.Set{"ALL"}, kinds: ordinary},
		{faults.Set{"drop", "Expire", "drop"}, faults.Set{"expire", "drop"}, faults.Set{"expire", "drop"}},
		{faults.Set{"all", "delete-node"}, slices.Concat(ordinary, faults.Set{"delete-node"}), faults.Set{"delete-node"}},
	} {
		if err := c.set.Normalize(); err != nil || !slices.Equal(c.set.Kinds(), c.kinds) || !slices.Equal(c.set.Named(), c.named) {
			t.Errorf("%v allows %v and names %v, %v", c.set, c.set.Kinds(), c.set.Named(), err)
		}
	}
}

func TestNormalizingACloneLeavesThePlan(t *testing.T) {
	plan := faults.Plan{{
		Kind: faults.Partition, Servers: faults.Servers{"Leader"}, Against: faults.Servers{"Follower"},
		Step: &faults.Step{Client: 1, Call: faults.Create}, For: time.Second,
	}}
	if err := plan.Clone().Normalize(3, 3); err != nil {
		t.Fatal(err)
	}
	if f := plan[0]; f.Servers[0] != "Leader" || f.Against[0] != "Follower" || f.Step.Nth != 0 {
		t.Errorf("the plan has become %+v, at %+v", f, f.Step)
	}
}
