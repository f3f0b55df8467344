package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// maxIdleTurns is how many turns each client gets, with nobody acquiring or
// releasing, before the run counts as a livelock.
const maxIdleTurns = 500

// lastTurns of those take no time, so that tries which are under way end. Until it does, a try could be using an orphan.
const lastTurns = 20

// pace is how long a turn takes, after so many idle ones. At first it is short, so that timers keep
// their order and a random back-off can part rivals. It grows, so that a long sleep ends while others poll.
func pace(idle int) time.Duration { return time.Microsecond << (idle / 16) }

// runOn lets the clients run with no faults once the steps are over. Without
// it, any run that was cut short would pass for a hang.
func (r *Replayer) runOn() error {
	for idle := 0; idle < maxIdleTurns; idle++ {
		progress := r.progress
		busy, err := r.takeTurns()
		next, waiting := r.nextDue()
		if err == nil && (!busy && !waiting || idle > maxIdleTurns/2) {
			var swept bool
			swept, err = r.sweep()
			busy = busy || swept
		}
		switch {
		case err != nil || !busy && !waiting:
			return err
		case idle >= maxIdleTurns-lastTurns:
		case busy:
			r.now += pace(idle)
		default:
			r.now = max(r.now, next)
		}
		if r.progress != progress {
			idle = 0
		}
	}
	return nil
}

// checkRecovered fails if a client has yet to get over a fault. No turn would help it to, so it would seem to hang.
func (r *Replayer) checkRecovered() error {
	for id := 1; id <= len(r.hosts); id++ {
		h, p := &r.hosts[id-1], r.harness.Process(id)
		switch {
		case p == nil || p.Handle().Dead():
		case p.Handle().State() != zk.StateHasSession:
			return fmt.Errorf("the steps end while %s is disconnected", r.config.Name(id))
		case !r.harness.Judge.Unfinished(id) && !r.config.Spec().KeepsWatching:
		case r.newest[p.Handle().Session()] == nil:
			return fmt.Errorf("the steps end before %s hears of its session's end", r.config.Name(id))
		case h.conns[h.lastConn] != nil && h.conns[h.lastConn].lacksWatches:
			return fmt.Errorf("the steps end before %s has set its watches again", r.config.Name(id))
		}
	}
	return nil
}

// takeOver starts making the clients' draws, and ends the sessions that they have left.
func (r *Replayer) takeOver() error {
	random := rand.New(rand.NewPCG(1, 1))
	improvise := func(kind client.DrawKind, n int64) int64 {
		if kind == client.DrawClock {
			return int64(client.CalendarStart + r.now)
		}
		return random.Int64N(n)
	}
	current := map[znode.SessionID]bool{}
	for i := range r.hosts {
		r.hosts[i].improvise = improvise
		if p := r.harness.Process(i + 1); p != nil && !p.Handle().Dead() {
			current[p.Handle().Session()] = true
		}
	}
	for _, session := range slices.Sorted(maps.Keys(r.newest)) {
		if !current[session] {
			end := scenario.Step{Session: session, Call: &znode.Request{Op: znode.CloseSession}}
			if err := r.serve(&end); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Replayer) takeTurns() (busy bool, err error) {
	for id := 1; id <= len(r.hosts); id++ {
		moved, err := r.takeTurn(id)
		if err != nil {
			return false, err
		}
		busy = busy || moved
	}
	return busy, nil
}

// takeTurn gives a client an event, or else a reply, or else a timer that is due.
func (r *Replayer) takeTurn(id int) (moved bool, err error) {
	h, p := &r.hosts[id-1], r.harness.Process(id)
	if p == nil {
		return false, nil
	}
	var in client.Input
	// An event that overtook the reply which sets its watch would be lost.
	replying := len(p.Calls()) > 0 && h.served[p.Calls()[0].Caller.Call] != nil
	if conn := h.conns[h.lastConn]; conn != nil && !p.Handle().Dead() && !replying {
		in.Kind = client.Notified
		in.Event, moved = conn.NextEvent()
	}
	switch timer, pending := r.nextTimer(id); {
	case moved:
	case len(p.Calls()) > 0:
		call := p.Calls()[0]
		in = client.Input{Kind: client.Replied, ID: call.Caller.Call}
		if !replying {
			step := scenario.Step{Client: id, ID: in.ID, Conn: h.lastConn, Session: p.Handle().Session(), Call: &call.Request}
			if err := r.serve(&step); err != nil {
				return false, err
			}
		}
		in.Reply = r.stamps.restore(h.served[in.ID], nil)
	case pending && h.due[timer] <= r.now:
		in = client.Input{Kind: client.TimerFired, ID: timer}
	default:
		return false, nil
	}
	r.harness.Feed(id, h.lastConn, &in)
	return true, nil
}

// nextTimer is the first of a client's timers to be due. It is never an acquire's limit, since giving up would hide a hang.
func (r *Replayer) nextTimer(id int) (timer int, pending bool) {
	if p, due := r.harness.Process(id), r.hosts[id-1].due; p != nil {
		for _, t := range p.Timers() {
			if t.Kind != client.Patience && (!pending || due[t.ID] < due[timer]) {
				timer, pending = t.ID, true
			}
		}
	}
	return timer, pending
}

func (r *Replayer) nextDue() (next time.Duration, waiting bool) {
	for i := range r.hosts {
		if timer, pending := r.nextTimer(i + 1); pending && (!waiting || r.hosts[i].due[timer] < next) {
			next, waiting = r.hosts[i].due[timer], true
		}
	}
	return next, waiting
}

// sweep removes the empty containers, if some client could be waiting for that.
func (r *Replayer) sweep() (swept bool, err error) {
	unfinished := false
	for id := 1; id <= len(r.hosts); id++ {
		unfinished = unfinished || r.harness.Judge.Unfinished(id)
	}
	if !unfinished {
		return false, nil
	}
	empty := r.tree.Sweepable()
	for _, path := range empty {
		err = cmp.Or(err, r.serve(&scenario.Step{Call: &znode.Request{Op: znode.SweepContainer, Path: path, Version: znode.AnyVersion}}))
	}
	return len(empty) > 0, err
}
