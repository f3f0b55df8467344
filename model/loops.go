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
)

// loops is what an automaton knows of the loops in which its client waits.
type loops struct {
	// folded is set once there is one.
	folded bool
	// trials has the kinds of lap that each loop has been through manyLaps of, and counting has the loops that did not stay the same.
	trials   map[site][]string
	counting map[site]bool
}

// site is the stack from which a loop starts its timer.
type site [16]uintptr

// transcript is all that a process is seen to do in some steps.
type transcript struct {
	encoder
	// site is that of its first timer, once sited is set.
	site  site
	sited bool
	// holding makes it matter whether a timer is long, since the lost signal may wait for it.
	holding bool
}

func (t *transcript) noteSite() {
	if !t.sited {
		t.sited = true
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
	a.loops.folded = true
	return lap[0].from, true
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
		if timed = timed || first.firesOwnTimer(); !first.isUneventful() {
			break
		}
		if timed && first.from.looksLike(n.shape) && slices.EqualFunc(lap, before, func(a, b step) bool { return a.input == b.input }) {
			return slices.Clone(lap)
		}
	}
	return nil
}

func (s step) firesOwnTimer() bool {
	return s.input.kind == client.TimerFired && s.from.timers[s.input.timer].kind == client.Exact
}

// isUneventful reports whether a step has an answer or one of the lock's own timers, and shows the workload nothing.
func (s step) isUneventful() bool {
	return (s.firesOwnTimer() || s.input.reply != nil) && len(s.outcome.marks) == 0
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
	later := transcript{site: first.site, sited: true, holding: first.holding}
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
			t.request(&c.Request)
			t.text(c.Own)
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
