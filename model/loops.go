package model

import (
	"bytes"
	"runtime"
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
)

// A client that polls can go round its loop any number of times while it waits, and its local variables are out of sight.
// So the search follows such a loop until a lap repeats the one before it, and tries the laps after that only along single paths.

const (
	// longestLap is the most inputs in a lap.
	longestLap = 24
	// A loop goes round manyLaps times for each of the first thoroughTrials kinds of lap that it has, and otherwise fewLaps times.
	manyLaps, fewLaps, thoroughTrials = 2000, 12, 16
	// exitLaps are added to each loop on the way to something that the workload sees, once for each kind of way.
	exitLaps = 100
)

// loops is what an automaton knows of the loops in which its client waits.
type loops struct {
	// laps has, for each node that a loop comes back to, the steps of one lap.
	laps map[uint32][]step
	// trials has the kinds of lap that each loop has been through manyLaps of, and counting has the loops that did not stay the same.
	trials   map[site][]string
	counting map[site]bool
	exits    map[string]bool
}

// site is the stack from which a loop starts its timer.
type site [16]uintptr

// transcript is all that a process is seen to do in some steps.
type transcript struct {
	encoder
	site site
	// holding makes it matter whether a timer is long, since the lost signal may wait for it.
	holding bool
}

func (t *transcript) noteSite() {
	if t.site[0] == 0 {
		runtime.Callers(0, t.site[:])
	}
}

func (t *transcript) noteMark(mark *event.Event) {
	t.number(uint64(mark.Kind))
	t.number(uint64(mark.Acquire.Token))
	t.flag(mark.TimedOut)
	t.flag(mark.Err == "") // its text may well count the laps
}

// foldLoop returns the node that a new step has come round to, if there is one.
func (a *automaton) foldLoop(last step) (head node, folded bool) {
	lap := a.repeatedLap(last)
	if lap == nil || !a.goesRound(lap) {
		return head, false
	}
	head = lap[0].from
	a.loops.laps[head.id] = lap
	return head, true
}

// repeatedLap looks for two laps with the same inputs that end with a step, and returns the second.
// A lap has only answers and the lock's own timers, so the handling of errors is never folded.
func (a *automaton) repeatedLap(last step) []step {
	n := last.to
	if a.assumed.falseLoops || len(n.calls) > 0 || n.failure != nil || n.timerOf(client.Exact) < 0 {
		return nil
	}
	path, timed := append(a.pathTo(nil, last.from), last), false
	for length := 1; length <= min(longestLap, len(path)/2); length++ {
		lap, before := path[len(path)-length:], path[len(path)-2*length:len(path)-length]
		first := lap[0]
		own := first.input.kind == client.TimerFired && first.from.timers[first.input.timer].kind == client.Exact
		if timed = timed || own; !own && first.input.reply == nil || len(first.outcome.marks) > 0 {
			break
		}
		if timed && first.from.looksLike(n.shape) && slices.EqualFunc(lap, before, func(a, b step) bool { return a.input == b.input }) {
			return slices.Clone(lap)
		}
	}
	return nil
}

func (n *shape) looksLike(other *shape) bool {
	sameTimer := func(a, b timer) bool { return a == b || a.kind == b.kind && a.wakes == b.wakes && !n.isHolding() }
	return n.trace == other.trace && len(n.calls) == len(other.calls) && slices.EqualFunc(n.timers, other.timers, sameTimer) &&
		n.watches == other.watches && slices.Equal(n.awaited, other.awaited) && slices.Equal(n.acquires, other.acquires)
}

func (p *progress) isHolding() bool {
	return slices.ContainsFunc(p.acquires, func(a judge.Acquire) bool { return a.State == judge.Holding })
}

// goesRound reports whether a lap leaves all that can be seen of the process as it was, and whether later laps then do just the same.
func (a *automaton) goesRound(lap []step) bool {
	head := lap[0].from
	x := a.processAt(head)
	defer x.end()
	x.process.OnCheckpoint = nil
	before, first := x.visibleState(), &transcript{holding: head.isHolding()}
	if !x.transcribe(first, lap) || !bytes.Equal(before, x.visibleState()) || a.loops.counting[first.site] {
		return false
	}
	var kind encoder
	for _, s := range lap {
		kind.number(uint64(s.input.id))
	}
	laps, trials := fewLaps, a.loops.trials[first.site]
	if len(trials) < thoroughTrials && !slices.Contains(trials, string(kind.key)) {
		laps = manyLaps
	}
	later := transcript{site: first.site, holding: first.holding}
	for i := range laps {
		if later.key = later.key[:0]; !x.transcribe(&later, lap) || !bytes.Equal(first.key, later.key) {
			a.loops.counting[first.site] = i >= fewLaps
			return false
		}
	}
	if laps == manyLaps {
		a.loops.trials[first.site] = append(trials, string(kind.key))
	}
	return true
}

func (x *execution) visibleState() []byte {
	var e encoder
	state, _ := x.process.Checkpoint()
	x.encodeProcess(&e, &state)
	return e.key
}

// transcribe gives the process the inputs of some steps. It reports false if the process cannot take them.
func (x *execution) transcribe(t *transcript, steps []step) bool {
	x.limits.spend(3 * stepWork * len(steps))
	x.transcript = t
	defer func() { x.transcript = nil }()
	p := x.process
	for _, s := range steps {
		if in := s.input; p.Failure != nil || in.kind == client.Replied && len(p.Calls()) == 0 || in.kind == client.TimerFired && in.timer >= len(p.Timers()) {
			return false
		}
		timers := x.unpolledTimers()
		x.known = s.outcome.draws
		if x.give(s.input); len(x.known) > 0 {
			return false
		}
		for _, timer := range timers {
			t.flag(timer.Polled)
		}
		t.flag(p.Failure == nil)
		t.number(uint64(len(p.Calls())))
		for _, c := range p.Calls() {
			t.number(uint64(x.call(c).id))
		}
		t.number(uint64(len(p.Timers())))
		for i, wakes := range p.Wakers() {
			t.number(uint64(p.Timers()[i].Kind))
			t.flag(wakes)
			t.flag(t.holding && x.isLong(p.Timers()[i]))
		}
	}
	return true
}

// checkExit sees whether the way to a step would be the same if its loops had gone round many more times. If not, loops are not folded.
func (a *automaton) checkExit(last step) {
	if len(a.loops.laps) == 0 {
		return
	}
	path := append(a.pathTo(nil, last.from), last)
	var kind encoder
	for _, s := range path {
		if lap := a.loops.laps[s.from.id]; lap != nil {
			kind.key = append(kind.key[:0], byte(len(lap)))
		}
		if in := s.input; kind.key != nil {
			kind.numbers(int(in.kind), in.timer, int(in.err), int(in.event.Type), len(s.to.calls), len(s.to.timers))
		}
	}
	if kind.key == nil || a.loops.exits[string(kind.key)] {
		return
	}
	a.loops.exits[string(kind.key)] = true
	if !bytes.Equal(a.transcriptOf(path, 0), a.transcriptOf(path, exitLaps)) {
		a.found.falseLoops = true
	}
}

// transcriptOf plays a path, and goes round each loop on the way some more times. It returns nil if it cannot.
func (a *automaton) transcriptOf(path []step, laps int) []byte {
	x := a.begin(path[0].from.life)
	defer x.end()
	var kept, dropped transcript
	for i, s := range path {
		for range laps {
			if lap := a.loops.laps[s.from.id]; lap == nil {
				break
			} else if dropped.key = dropped.key[:0]; !x.transcribe(&dropped, lap) {
				return nil
			}
		}
		if !x.transcribe(&kept, path[i:i+1]) {
			return nil
		}
	}
	return kept.key
}
