package live

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// weave puts the cluster's order among the steps of the clients, each entry just
// before the first thing that could have come of it or of any later one. So a
// session ends before a rival's hold exactly if the cluster had shown that by then.
// What comes after the run's end is left out.
func weave(clients []scenario.Step, order []placed, end time.Duration, endZxid znode.Zxid) (steps []scenario.Step) {
	order = slices.DeleteFunc(order, func(p placed) bool { return p.zxid > endZxid })
	known := end
	for i := range slices.Backward(order) {
		if order[i].known != 0 {
			known = min(known, order[i].known)
		}
		order[i].known = known
	}
	greeted := map[*connection]bool{}
	serveUpTo := func(now time.Duration) {
		for ; len(order) > 0 && order[0].known <= now; order = order[1:] {
			p := order[0]
			if p.conn != nil && !greeted[p.conn] && p.entry != p.conn.handshake {
				steps = append(steps, serveStep(placed{p.conn.handshake, p.zxid, p.known}))
			}
			greeted[p.conn] = true
			if p.conn != nil || p.call.Op.IsWrite() {
				steps = append(steps, serveStep(p))
			}
		}
	}
	for _, step := range clients {
		if step.Kind != scenario.Serve && step.Time <= end {
			serveUpTo(step.Time)
			steps = append(steps, step)
		}
	}
	serveUpTo(end)
	return steps
}

func serveStep(p placed) scenario.Step {
	call := p.call
	step := scenario.Step{
		Time: p.known, Kind: scenario.Serve, Client: call.Caller.Client, Conn: call.Caller.Conn, ID: call.Caller.Call,
		Session: call.Session, Call: &call.Request, Zxid: p.zxid,
	}
	if p.conn != nil {
		step.Server = int(p.conn.server)
	}
	if call.Op == znode.SetWatches {
		step.Since = call.Watches.Since
	}
	return step
}
