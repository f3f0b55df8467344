package story_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

type steps = []scenario.Step

// served is a call of a client whose session has the client's number.
func served(client int, call znode.Request, outcome scenario.Outcome) scenario.Step {
	return scenario.Step{Kind: scenario.Serve, Client: client, Session: znode.SessionID(client), Call: &call, Outcome: &outcome}
}

func replied(step scenario.Step) scenario.Step {
	step.Kind = scenario.Reply
	return step
}

func by(process string, step scenario.Step) scenario.Step {
	step.Process = process
	return step
}

func acquired(kind, err string) scenario.Step {
	return scenario.Step{Kind: scenario.Did, Client: 1, Did: &scenario.HistoryEvent{Process: "c1", F: history.Acquire, Type: kind, Error: err}}
}

func TestStories(t *testing.T) {
	var (
		ok     scenario.Outcome
		create = znode.Request{Op: znode.Create, Path: "/l/a", Flags: zk.FlagEphemeral}
		remove = znode.Request{Op: znode.Delete, Path: "/l/a"}
		multi  = func(op znode.Request) znode.Request {
			return znode.Request{Op: znode.Multi, Ops: []znode.Request{{Op: znode.SetData, Path: "/l"}, op}}
		}
		opening = steps{
			served(1, znode.Request{Op: znode.CreateSession}, ok), {Kind: scenario.Connected, Client: 1, Session: 1},
		}
		created = served(1, create, scenario.Outcome{Path: "/l/a"})
		expiry  = scenario.Step{Kind: scenario.Serve, Session: 1, Call: &znode.Request{Op: znode.CloseSession}, Outcome: &ok}
		sync    = served(1, znode.Request{Op: znode.Sync, Path: "/l"}, ok)
		read    = served(1, znode.Request{Op: znode.GetData, Path: "/l/a"}, ok)
		list    = served(1, znode.Request{Op: znode.GetChildren, Path: "/l"}, ok)
		mkdir   = func(client int, code znode.Code) scenario.Step {
			return served(client, znode.Request{Op: znode.Create, Path: "/l"}, scenario.Outcome{Err: code, Path: "/l"})
		}
		deadline = scenario.Step{Kind: scenario.Timer, Client: 1, Text: "reaches its deadline"}
	)
	for name, test := range map[string]struct {
		steps steps
		want  string
	}{
		"a multi makes a node": {steps{served(1, multi(create), scenario.Outcome{Children: []string{"/l/a"}}), expiry}, `
			c1 commits a multi (set /l, create /l/a)
			!! c1's session expires; a is deleted`},
		"a multi deletes a node": {steps{created, served(2, multi(remove), ok), expiry}, `
			c1 creates /l/a
			c2 commits a multi (set /l, delete c1's a)
			!! c1's session expires`},
		"a node that has only its number for a name": {steps{served(1, znode.Request{Op: znode.Create, Path: "/l/"}, scenario.Outcome{Err: znode.NoNode})}, `
			c1 cannot create /l/ (NoNode)`},
		"the create of such a node loses its connection": {steps{{
			Kind: scenario.Reply, Client: 1, Call: &znode.Request{Op: znode.Create, Path: "/l/"}, Outcome: &scenario.Outcome{Err: znode.ConnectionLoss},
		}}, `
			c1 gets ConnectionLoss from create /l/`},
		"a multi fails": {steps{served(1, multi(create), scenario.Outcome{Err: znode.NoNode})}, `
			c1 cannot commit a multi (set /l, create /l/a): NoNode`},
		"whose node": {steps{created, served(2, remove, ok), created, served(1, remove, ok)}, `
			c1 creates /l/a
			c2 deletes c1's a
			c1 creates /l/a
			c1 deletes a`},
		"threads": {steps{by("c1.2", created), by("c1.1", served(1, remove, ok))}, `
			c1.2 creates /l/a
			c1.1 deletes c1.2's a`},
		"sync": {steps{sync, replied(sync), created, acquired("ok", "")}, `
			c1 syncs with the leader
			c1 creates /l/a
			c1 holds the lock`},
		"a deadline that is heeded at once": {steps{deadline, acquired("fail", "timed out")}, `
			c1 fails to acquire: timed out`},
		"a deadline that is not": {steps{deadline, created, acquired("ok", "")}, `
			c1 reaches its deadline
			c1 creates /l/a
			c1 holds the lock`},
		"directories are set up in silence": {steps{mkdir(1, znode.OK), mkdir(2, znode.NodeExists), created, replied(created), served(2, remove, ok), sync, replied(sync)}, `
			c1 creates /l/a
			c2 deletes c1's a
			c1 syncs with the leader`},
		"a rival's create that causes an error": {steps{mkdir(2, znode.OK), served(2, create, scenario.Outcome{Path: "/l/a"}), replied(created),
			mkdir(1, znode.NodeExists), acquired("fail", "exists"), sync, replied(sync)}, `
			c2 creates /l
			c2 creates /l/a
			c1 cannot create /l (NodeExists)
			c1 fails to acquire: exists
			c1 syncs with the leader`},
		"a directory that has been deleted": {steps{created, replied(created), served(2, znode.Request{Op: znode.Delete, Path: "/l"}, ok),
			served(1, create, scenario.Outcome{Err: znode.NoNode}), mkdir(1, znode.OK), created, acquired("ok", "")}, `
			c1 creates /l/a
			c2 deletes /l
			c1 cannot create /l/a (NoNode)
			c1 creates /l
			c1 creates /l/a
			c1 holds the lock`},
		"reads of nodes, and an empty listing": {steps{read, replied(read), list, replied(list), created, acquired("ok", "")}, `
			c1 reads a
			c1 lists []
			c1 creates /l/a
			c1 holds the lock`},
		"a stall": {steps{{Kind: scenario.Note, Client: 1, Text: "stalls for 3s"}, created}, `
			c1 stalls for 3s
			c1 creates /l/a`},
	} {
		t.Run(name, func(t *testing.T) {
			all := append(steps(nil), opening...)
			for i, step := range test.steps {
				step.Time = time.Duration(i) * time.Second
				all = append(all, step)
			}
			var got strings.Builder
			for _, line := range story.Lines(all) {
				got.WriteString("\n" + line.Who + " " + line.Text)
			}
			if want := strings.ReplaceAll(test.want, "\t", ""); got.String() != want {
				t.Errorf("got:%s\nwant:%s", &got, want)
			}
		})
	}
}

func TestRetriesLeaveRoomForWhatLedToThem(t *testing.T) {
	all := steps{served(1, znode.Request{Op: znode.Delete, Path: "/l/first"}, scenario.Outcome{})}
	for i := range 200 {
		create := znode.Request{Op: znode.Create, Path: fmt.Sprintf("/l/%04x%028x-", i, 0), Flags: zk.FlagEphemeralSequential}
		step := served(1+i*i%7%2, create, scenario.Outcome{Err: znode.NoAuth})
		step.Time = time.Duration(i) * time.Second
		all = append(all, step)
	}
	lines := story.Lines(all)
	if len(lines) > 10 || !strings.HasPrefix(lines[0].Text, "deletes") || !strings.Contains(lines[len(lines)-1].Text, "00c7") {
		t.Errorf("got %v", lines)
	}
}

func TestALongStoryKeepsTheDetailOfItsEnd(t *testing.T) {
	var all steps
	for i := range 40 {
		name := fmt.Sprint("n", i)
		list := served(1, znode.Request{Op: znode.GetChildren, Path: "/l"}, scenario.Outcome{Children: []string{name}})
		list.ID = i
		all = append(all, list, replied(list), served(2, znode.Request{Op: znode.Delete, Path: "/l/" + name}, scenario.Outcome{}))
	}
	lines := story.Lines(all)
	if len(lines) > story.MostLines || !slices.ContainsFunc(lines, func(p story.Phrase) bool { return p.Text == "lists [n35]" }) {
		t.Errorf("got %v", lines)
	}
}
