package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
)

// Longest bounds every duration in a plan.
const Longest = 24 * time.Hour

// needs says which fields a kind requires, and which more it allows.
type needs struct {
	required, optional []string
	// oneVictim requires either a client or servers.
	oneVictim bool
}

var kindNeeds = map[Kind]needs{
	Expire:         {required: []string{"client"}},
	Drop:           {required: []string{"client"}},
	Outage:         {required: []string{"client", "for"}, optional: []string{"silent"}},
	Pause:          {required: []string{"client", "for"}},
	CrashClient:    {required: []string{"client"}},
	RestartClient:  {required: []string{"client"}, optional: []string{"for"}},
	CrashServer:    {required: []string{"servers", "for"}, optional: []string{"silent"}},
	Partition:      {required: []string{"servers", "for"}, optional: []string{"against", "client", "silent", "one-way"}},
	Delay:          {required: []string{"for", "by"}, optional: []string{"client", "servers"}, oneVictim: true},
	SlowDisk:       {required: []string{"servers", "for", "by"}},
	ClockSkew:      {required: []string{"for", "percent"}, optional: []string{"client", "servers"}, oneVictim: true},
	OvertakenWrite: {required: []string{"client", "for"}, optional: []string{"silent"}},
	DeleteNode:     {required: []string{"client"}},
	ForeignNode:    {optional: []string{"name"}},
	SequenceLimit:  {},
	LoseSite:       {required: []string{"site", "for"}, optional: []string{"silent"}},
}

// Normalize checks the plan for runs of that many servers, observers included, and clients, and
// fills in its defaults.
func (p Plan) Normalize(servers, clients int) error {
	for i := range p {
		if err := p[i].normalize(servers, clients); err != nil {
			return field.In(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (f *Fault) normalize(servers, clients int) error {
	if f.Kind == "" {
		return errors.New(`a fault needs "kind"`)
	}
	if err := names.Normalize(&f.Kind, "fault", Kinds()); err != nil {
		return field.In("kind", err)
	}
	return cmp.Or(
		f.checkFields(),
		field.Within("client", cmp.Or(f.Client, 1), 1, clients),
		field.Within("at", f.At, 0, Longest),
		field.Within("for", f.For, 0, Longest),
		field.Within("by", f.By, 0, Longest),
		field.Within("percent", f.Percent, -90, 1000),
		field.In("servers", f.Servers.normalize(servers, f.Step != nil)),
		field.In("against", f.Against.normalize(servers, f.Step != nil)),
		field.In("step", f.Step.normalize(f.Client, clients)),
	)
}

func (f *Fault) checkFields() error {
	needs := kindNeeds[f.Kind]
	for _, given := range []struct {
		name string
		set  bool
	}{
		{"client", f.Client != 0}, {"servers", len(f.Servers) > 0}, {"against", len(f.Against) > 0},
		{"for", f.For != 0}, {"by", f.By != 0}, {"percent", f.Percent != 0},
		{"silent", f.Silent}, {"one-way", f.OneWay}, {"name", f.Name != ""}, {"site", f.Site != ""},
	} {
		required := slices.Contains(needs.required, given.name)
		if required && !given.set {
			return fmt.Errorf("%s needs %q", f.Kind, given.name)
		}
		if given.set && !required && !slices.Contains(needs.optional, given.name) {
			return field.Errorf(given.name, "does not apply to %s", f.Kind)
		}
	}
	if needs.oneVictim && (f.Client != 0) == (len(f.Servers) > 0) {
		return fmt.Errorf(`%s needs either "client" or "servers"`, f.Kind)
	}
	if strings.ContainsFunc(f.Name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) || f.Name == "." || f.Name == ".." {
		return field.Errorf("name", "%q is not the name of a node", f.Name)
	}
	if f.OneWay && !f.Silent {
		return field.Errorf("one-way", `needs "silent: true", since a reset breaks both ways`)
	}
	return nil
}

func (s Servers) normalize(servers int, hasStep bool) error {
	for i := range s {
		if id, err := strconv.Atoi(string(s[i])); err == nil {
			if id < 1 || id > servers {
				return fmt.Errorf("there is no server %d among %d", id, servers)
			}
		} else if err := names.Normalize(&s[i], "server", []Server{Leader, Follower, Observer, Own, Majority, AllServers}); err != nil {
			return fmt.Errorf("%w (a myid will do too)", err)
		}
		if s[i] == Own && !hasStep {
			return fmt.Errorf("%q needs a step, to say whose", Own)
		}
	}
	return nil
}

func (s *Step) normalize(victim, clients int) error {
	if s == nil {
		return nil
	}
	s.Client, s.Nth, s.When = cmp.Or(s.Client, victim), cmp.Or(s.Nth, 1), cmp.Or(s.When, Replied)
	if s.Client == 0 {
		return errors.New(`needs "client", to say whose step it is`)
	}
	if s.Call == "" {
		return errors.New(`needs "call", such as create, watch or hold`)
	}
	calls := []Call{AnyCall, Create, Delete, SetData, Multi, Exists, Get, Children, Sync, Watch, Hold}
	return cmp.Or(
		field.Within("client", s.Client, 1, clients),
		field.Within("nth", s.Nth, 1, 1<<30),
		field.In("call", names.Normalize(&s.Call, "call", calls)),
		field.In("when", names.Normalize(&s.When, "phase", []Phase{Before, Committed, Replied})),
	)
}
