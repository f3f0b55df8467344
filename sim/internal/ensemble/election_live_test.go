//go:build live

package ensemble_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/localzk"
	"github.com/zksim/zksim/internal/zk/znode"
)

// reign is a leader and its epoch.
type reign struct {
	leader int
	epoch  uint32
}

var nobody reign

// electionStep is a move, and the reign that it should lead to.
type electionStep struct {
	move move
	ids  []int
	want reign
}

type move string

const (
	start   move = "start"
	kill    move = "kill"    // in the order given, so a leader goes last
	write   move = "write"   // through that server
	reset   move = "reset"   // their links to the other servers
	silence move = "silence" // the same, without a sign
	orphan  move = "orphan"  // silence a leader, and have it log a write
	heal    move = "heal"
)

func (m move) on(ids ...int) electionStep { return electionStep{move: m, ids: ids} }

func (s electionStep) gives(leader int, epoch uint32) electionStep {
	s.want = reign{leader, epoch}
	return s
}

// Every election here is among a bare majority, which must agree on its best member. With a server
// to spare, the winner would depend on who is heard within the final wait.
var elections = []struct {
	name               string
	servers, observers int
	steps              []electionStep
}{
	{"rising ids, a killed leader and a minority", 5, 0, []electionStep{
		start.on(1), start.on(2), start.on(3).gives(3, 1), start.on(4).gives(3, 1), start.on(5).gives(3, 1),
		write.on(1).gives(3, 1),
		kill.on(1, 3).gives(5, 2),
		kill.on(2),
		start.on(1).gives(5, 3),
	}},
	{"falling ids", 5, 0, []electionStep{
		start.on(5), start.on(4), start.on(3).gives(5, 1), start.on(2).gives(5, 1), start.on(1).gives(5, 1),
		// The latecomers took snapshots at zxid 1:0, and s3 is still at 0:0.
		kill.on(4, 5).gives(2, 2),
	}},
	{"mixed ids, and a leader in a silent minority", 5, 0, []electionStep{
		start.on(1), start.on(2), start.on(5).gives(5, 1), start.on(3).gives(5, 1), start.on(4).gives(5, 1),
		write.on(5).gives(5, 1),
		silence.on(4, 5).gives(3, 2),
		heal.on().gives(3, 2),
	}},
	{"a snapshot's zxid outlives a restart", 3, 0, []electionStep{
		start.on(2, 3).gives(3, 1), start.on(1).gives(3, 1),
		kill.on(1, 2, 3),
		start.on(1, 2).gives(1, 2),
	}},
	{"zxid beats id", 3, 0, []electionStep{
		start.on(2, 3).gives(3, 1), start.on(1).gives(3, 1),
		kill.on(2).gives(3, 1),
		write.on(3).gives(3, 1),
		kill.on(1, 3),
		start.on(1, 2).gives(1, 2),
		start.on(3).gives(1, 2),
	}},
	{"epoch beats zxid and id", 3, 0, []electionStep{
		start.on(2, 3).gives(3, 1), write.on(3).gives(3, 1), start.on(1).gives(3, 1),
		orphan.on(3).gives(2, 2),
		kill.on(3, 1, 2), heal.on(),
		start.on(1, 3).gives(1, 3),
	}},
	{"an uncommitted txn counts, and so does an empty epoch", 3, 0, []electionStep{
		start.on(1, 2).gives(2, 1), write.on(2).gives(2, 1), start.on(3).gives(2, 1),
		kill.on(1).gives(2, 1),
		orphan.on(2),
		kill.on(3, 2), heal.on(),
		start.on(2, 3).gives(2, 2),
		// They have the same log, but s2 has been to zxid 2:0.
		reset.on(2), heal.on().gives(2, 3),
	}},
	{"a leader whose links are reset", 3, 0, []electionStep{
		start.on(1, 2).gives(2, 1), write.on(2).gives(2, 1), start.on(3).gives(2, 1),
		reset.on(2).gives(3, 2),
		heal.on().gives(3, 2),
		reset.on(3).gives(2, 3),
		// s3 has been to zxid 2:0, so it takes a snapshot at 3:0.
		heal.on().gives(2, 3),
		kill.on(1).gives(2, 3),
		reset.on(2), heal.on().gives(3, 4),
	}},
	{"observers make no quorum, and never lead", 3, 2, []electionStep{
		start.on(1, 4, 5),
		start.on(2).gives(2, 1), write.on(4).gives(2, 1), start.on(3).gives(2, 1),
		kill.on(5).gives(2, 1), write.on(4).gives(2, 1), start.on(5).gives(2, 1),
		silence.on(5).gives(2, 1), heal.on().gives(2, 1),
		kill.on(2).gives(3, 2),
		// The leader keeps both observers, and still steps down.
		kill.on(1),
		kill.on(4, 5), start.on(2).gives(3, 3),
	}},
	{"one voter and an observer", 1, 1, []electionStep{
		start.on(2), start.on(1).gives(1, 1), write.on(2).gives(1, 1),
		kill.on(1), start.on(1).gives(1, 2),
	}},
}

func TestElectionsMatchZooKeeper(t *testing.T) {
	for _, scenario := range elections {
		t.Run(scenario.name, func(t *testing.T) {
			actual := electorate{side: newRealSide(t, scenario.servers, scenario.observers), voters: scenario.servers}
			simulated := electorate{side: newSimulatedSide(t, scenario.servers, scenario.observers), voters: scenario.servers}
			for i, step := range scenario.steps {
				where := fmt.Sprintf("step %d, %s %v", i+1, step.move, step.ids)
				inZooKeeper := actual.play(t, where+", on ZooKeeper", step)
				inSimulator := simulated.play(t, where+", in the simulator", step)
				if inZooKeeper != step.want || inSimulator != step.want {
					t.Fatalf("%s: ZooKeeper has %+v and the simulator %+v, want %+v", where, inZooKeeper, inSimulator, step.want)
				}
			}
		})
	}
}

// electorate plays steps on one side. It knows who is up and who is cut off, but not who should win.
type electorate struct {
	side
	voters     int
	up, cutOff []int
}

func (e *electorate) play(t *testing.T, where string, step electionStep) reign {
	switch step.move {
	case start:
		e.up = append(e.up, step.ids...)
		for _, id := range step.ids {
			e.start(id)
		}
	case kill:
		e.up = slices.DeleteFunc(e.up, func(id int) bool { return slices.Contains(step.ids, id) })
		for _, id := range step.ids {
			e.kill(id)
		}
	case write:
		e.write(step.ids[0], true)
	case reset, silence, orphan:
		e.cutOff = step.ids
		e.cut(step.ids, step.move != reset)
		if step.move == orphan {
			e.write(step.ids[0], false)
		}
	case heal:
		e.cutOff = nil
		e.heal()
	}
	return e.settle(t, where)
}

// settle waits until the ensemble has been at rest for longer than an election's final wait.
func (e *electorate) settle(t *testing.T, where string) reign {
	const poll, rest, limit = 50 * time.Millisecond, 300 * time.Millisecond, 2 * time.Minute
	var previous reign
	var rested time.Duration
	statuses := map[int]localzk.Status{}
	for waited := time.Duration(0); waited < limit; waited += poll {
		e.pass(poll)
		clear(statuses)
		for _, id := range e.up {
			statuses[id] = e.status(id)
		}
		current, atRest := e.judge(statuses)
		if rested += poll; !atRest || current != previous {
			previous, rested = current, 0
		}
		if rested >= rest {
			return current
		}
	}
	t.Fatalf("%s: never came to rest: %+v", where, statuses)
	return nobody
}

// judge finds the ensemble at rest when a majority that can talk, if there is one, all serve under
// one of their number and have its writes, and nobody else serves. Only minorities are cut off.
// Observers do not count towards the majority, but serve along with it.
func (e *electorate) judge(statuses map[int]localzk.Status) (current reign, atRest bool) {
	majority := slices.DeleteFunc(slices.Clone(e.up), func(id int) bool { return slices.Contains(e.cutOff, id) })
	observes := func(id int) bool { return id > e.voters }
	if len(slices.DeleteFunc(slices.Clone(majority), observes)) <= e.voters/2 {
		majority = nil
	}
	leaders := slices.DeleteFunc(slices.Clone(majority), func(id int) bool { return statuses[id].Mode != localzk.Leading })
	if majority != nil {
		if len(leaders) != 1 {
			return nobody, false
		}
		current = reign{leaders[0], znode.Zxid(statuses[leaders[0]].Zxid).Epoch()}
	}
	latest := statuses[current.leader].Zxid
	written := znode.Zxid(latest) != znode.FirstZxid(current.epoch)
	for id, status := range statuses {
		serves := status.Mode >= localzk.Following
		if status.Mode == localzk.Down || serves != slices.Contains(majority, id) || serves && written && status.Zxid != latest {
			return nobody, false
		}
		if serves && observes(id) != (status.Mode == localzk.Observing) {
			return nobody, false
		}
	}
	return current, true
}
