package director

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// maxIdleTurns is how many turns each client gets, with nobody acquiring or
// releasing, before the run counts as a livelock.
const maxIdleTurns = 500

// runOn lets the clients run with no faults once the steps are over. Without
// it, any run that was cut short would pass for a hang.
func (d *Director) runOn() error {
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
		switch p := d.stage.Process(i + 1); {
		case p == nil || p.Handle().Dead():
		case p.Handle().State() != zk.StateHasSession:
			return fmt.Errorf("the steps end while %s is disconnected", d.cast.Name(i+1))
		default:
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

	for idle, busy := 0, true; busy && idle < maxIdleTurns; idle++ {
		progress := d.progress
		busy = false
		for id := 1; id <= len(d.actors); id++ {
			moved, err := d.takeTurn(id)
			if err != nil {
				return err
			}
			busy = busy || moved
		}
		if d.progress != progress {
			idle = 0
		}
	}
	return nil
}

// takeTurn gives a client an event, or else a reply, or else its oldest timer.
func (d *Director) takeTurn(id int) (moved bool, err error) {
	a, p := &d.actors[id-1], d.stage.Process(id)
	if p == nil {
		return false, nil
	}
	var in client.Input
	if conn := a.conns[a.lastConn]; conn != nil && !p.Handle().Dead() {
		in.Kind = client.Notified
		in.Event, moved = conn.NextEvent()
	}
	// Giving up would hide a hang.
	timers := slices.DeleteFunc(slices.Clone(p.Timers()), func(t *client.Timer) bool { return t.Kind == client.Patience })
	switch {
	case moved:
	case len(p.Calls()) > 0:
		call := p.Calls()[0]
		in = client.Input{Kind: client.Replied, ID: call.Caller.Call}
		if a.served[in.ID] == nil {
			session := p.Handle().Session()
			step := scenario.Step{Client: id, ID: in.ID, Conn: a.lastConn, Session: session, Call: &call.Request}
			if err := d.serve(&step); err != nil {
				return false, err
			}
		}
		in.Reply = d.stamps.restore(a.served[in.ID], nil)
	case len(timers) > 0:
		timer := timers[0]
		in = client.Input{Kind: client.TimerFired, ID: timer.ID}
		d.now += min(max(timer.Duration, 0), time.Hour)
	default:
		return false, nil
	}
	d.stage.Feed(id, a.lastConn, &in)
	return true, nil
}
