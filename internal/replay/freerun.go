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
func (d *Replayer) runOn() error {
	for idle := 0; idle < maxIdleTurns; idle++ {
		progress := d.progress
		busy, err := d.takeTurns()
		next, waiting := d.nextDue()
		if err == nil && (!busy && !waiting || idle > maxIdleTurns/2) {
			var swept bool
			swept, err = d.sweep()
			busy = busy || swept
		}
		switch {
		case err != nil || !busy && !waiting:
			return err
		case idle >= maxIdleTurns-lastTurns:
		case busy:
			d.now += pace(idle)
		default:
			d.now = max(d.now, next)
		}
		if d.progress != progress {
			idle = 0
		}
	}
	return nil
}

// checkRecovered fails if a client has yet to get over a fault. No turn would help it to, so it would seem to hang.
func (d *Replayer) checkRecovered() error {
	for id := 1; id <= len(d.actors); id++ {
		a, p := &d.actors[id-1], d.stage.Process(id)
		switch {
		case p == nil || p.Handle().Dead():
		case p.Handle().State() != zk.StateHasSession:
			return fmt.Errorf("the steps end while %s is disconnected", d.config.Name(id))
		case !d.stage.Unfinished(id) && d.config.TakesLocks():
		case d.newest[p.Handle().Session()] == nil:
			return fmt.Errorf("the steps end before %s hears of its session's end", d.config.Name(id))
		case a.conns[a.lastConn] != nil && a.conns[a.lastConn].lacksWatches:
			return fmt.Errorf("the steps end before %s has set its watches again", d.config.Name(id))
		}
	}
	return nil
}

// takeOver starts making the clients' draws, and ends the sessions that they have left.
func (d *Replayer) takeOver() error {
	random := rand.New(rand.NewPCG(1, 1))
	improvise := func(kind client.DrawKind, n int64) int64 {
		if kind == client.DrawClock {
			return int64(client.CalendarStart + d.now)
		}
		return random.Int64N(n)
	}
	current := map[znode.SessionID]bool{}
	for i := range d.actors {
		d.actors[i].improvise = improvise
		if p := d.stage.Process(i + 1); p != nil && !p.Handle().Dead() {
			current[p.Handle().Session()] = true
		}
	}
	for _, session := range slices.Sorted(maps.Keys(d.newest)) {
		if !current[session] {
			end := scenario.Step{Session: session, Call: &znode.Request{Op: znode.CloseSession}}
			if err := d.serve(&end); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Replayer) takeTurns() (busy bool, err error) {
	for id := 1; id <= len(d.actors); id++ {
		moved, err := d.takeTurn(id)
		if err != nil {
			return false, err
		}
		busy = busy || moved
	}
	return busy, nil
}

// takeTurn gives a client an event, or else a reply, or else a timer that is due.
func (d *Replayer) takeTurn(id int) (moved bool, err error) {
	a, p := &d.actors[id-1], d.stage.Process(id)
	if p == nil {
		return false, nil
	}
	var in client.Input
	// An event that overtook the reply which sets its watch would be lost.
	replying := len(p.Calls()) > 0 && a.served[p.Calls()[0].Caller.Call] != nil
	if conn := a.conns[a.lastConn]; conn != nil && !p.Handle().Dead() && !replying {
		in.Kind = client.Notified
		in.Event, moved = conn.NextEvent()
	}
	switch timer, pending := d.nextTimer(id); {
	case moved:
	case len(p.Calls()) > 0:
		call := p.Calls()[0]
		in = client.Input{Kind: client.Replied, ID: call.Caller.Call}
		if !replying {
			step := scenario.Step{Client: id, ID: in.ID, Conn: a.lastConn, Session: p.Handle().Session(), Call: &call.Request}
			if err := d.serve(&step); err != nil {
				return false, err
			}
		}
		in.Reply = d.stamps.restore(a.served[in.ID], nil)
	case pending && a.due[timer] <= d.now:
		in = client.Input{Kind: client.TimerFired, ID: timer}
	default:
		return false, nil
	}
	d.stage.Feed(id, a.lastConn, &in)
	return true, nil
}

// nextTimer is the first of a client's timers to be due. It is never an acquire's limit, since giving up would hide a hang.
func (d *Replayer) nextTimer(id int) (timer int, pending bool) {
	if p, due := d.stage.Process(id), d.actors[id-1].due; p != nil {
		for _, t := range p.Timers() {
			if t.Kind != client.Patience && (!pending || due[t.ID] < due[timer]) {
				timer, pending = t.ID, true
			}
		}
	}
	return timer, pending
}

func (d *Replayer) nextDue() (next time.Duration, waiting bool) {
	for i := range d.actors {
		if timer, pending := d.nextTimer(i + 1); pending && (!waiting || d.actors[i].due[timer] < next) {
			next, waiting = d.actors[i].due[timer], true
		}
	}
	return next, waiting
}

// sweep removes the empty containers, if some client could be waiting for that.
func (d *Replayer) sweep() (swept bool, err error) {
	unfinished := false
	for id := 1; id <= len(d.actors); id++ {
		unfinished = unfinished || d.stage.Unfinished(id)
	}
	if !unfinished {
		return false, nil
	}
	empty := d.tree.Sweepable()
	for _, path := range empty {
		err = cmp.Or(err, d.serve(&scenario.Step{Call: &znode.Request{Op: znode.SweepContainer, Path: path, Version: znode.AnyVersion}}))
	}
	return len(empty) > 0, err
}
