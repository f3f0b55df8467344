package realzk

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// merge puts what the cluster did among the clients' events, each call just before the first event that could have come
// of it or of any later call. So a session ends before a rival's hold exactly if the cluster had shown that by then.
// What comes after the run's end is left out.
func merge(clients []event.Event, order []placed, end time.Duration, endZxid znode.Zxid) (merged []event.Event) {
	order = slices.DeleteFunc(order, func(p placed) bool { return p.zxid > endZxid })
	known := end
	for i := range slices.Backward(order) {
		if order[i].known != 0 {
			known = min(known, order[i].known)
		}
		order[i].known = known
	}
	tree, greeted := znode.Empty(), map[*connection]bool{}
	add := func(p placed) {
		call, changes, server := *p.call, []znode.Event(nil), 0
		// A reply that was lost, or that zksim's own session never asked for, comes from the tree. A refusal stands, since it may be the leader's race.
		if refused := p.answered != 0 && call.Reply.Failure() != znode.OK; call.Op.IsWrite() && !refused {
			tree, call.Reply, changes = tree.Write(&call.Request, znode.Stamp{Session: call.Session}, nil)
		}
		if call.Reply.Zxid = p.zxid; p.conn != nil {
			server = int(p.conn.server)
		}
		e := event.OfServer(&call, server, changes)
		e.Time = p.known
		merged = append(merged, e)
	}
	addUpTo := func(now time.Duration) {
		for ; len(order) > 0 && order[0].known <= now; order = order[1:] {
			p := order[0]
			if p.conn != nil && !greeted[p.conn] && p.entry != p.conn.handshake {
				add(placed{p.conn.handshake, p.zxid, p.known})
			}
			if greeted[p.conn] = true; p.conn != nil || p.call.Op.IsWrite() {
				add(p)
			}
		}
	}
	for _, e := range clients {
		if e.Kind != event.Committed && e.Time <= end {
			addUpTo(e.Time)
			merged = append(merged, e)
		}
	}
	addUpTo(end)
	return merged
}
