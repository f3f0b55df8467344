package ensemble

import (
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Witness checks, at the client's end, what one session is shown: that it never
// reads backwards, and that a watch fires before the data that it announces.
type Witness struct {
	monitor *monitor
	// Seen is the zxid of the session's last reply.
	Seen znode.Zxid
	// watches are set on the current connection, and have not fired.
	watches []znode.Watch
	// fired are the events that came while a setWatches was unanswered.
	fired     []znode.Event
	restoring bool
}

// Reset starts on a new session, and keeps the memory of the last.
func (w *Witness) Reset(e *Ensemble) {
	*w = Witness{monitor: &e.monitor, watches: w.watches[:0], fired: w.fired[:0]}
}

// Reconnected starts a new connection. Restoring says whether the client will send setWatches on it.
func (w *Witness) Reconnected(restoring bool) {
	w.watches, w.fired, w.restoring = w.watches[:0], w.fired[:0], restoring
}

// Notified records a watch event.
func (w *Witness) Notified(event znode.Event) {
	w.watches = slices.DeleteFunc(w.watches, func(watch znode.Watch) bool { return watch.Hears(event) })
	if w.restoring {
		w.fired = append(w.fired, event)
	}
}

// Replied records and checks a reply.
func (w *Witness) Replied(call *znode.Call) {
	zxid := call.Reply.Zxid
	if zxid < w.Seen {
		w.monitor.breach("session %v reads backwards, from %v to %v", call.Session, w.Seen, zxid)
	}
	if len(w.watches) > 0 {
		w.checkNoneMissed(zxid)
	}
	w.Seen = zxid
	if watch, set := znode.WatchSetBy(&call.Request, call.Reply.Err); set {
		w.watches = append(w.watches, watch)
	}
	if call.Op == znode.SetWatches && call.Reply.Err == znode.OK {
		w.restoring = false
		for watch := range call.Watches.All() {
			if !slices.ContainsFunc(w.fired, watch.Hears) {
				w.watches = append(w.watches, watch)
			}
		}
	}
}

func (w *Witness) checkNoneMissed(zxid znode.Zxid) {
	log := w.monitor.committed
	for i := len(log) - 1; i >= 0 && log[i].Zxid > w.Seen; i-- {
		if log[i].Zxid > zxid {
			continue
		}
		for _, change := range log[i].Changes {
			for _, watch := range w.watches {
				if watch.FiredBy(change) {
					w.monitor.breach("a reply at %v came before the event %v of %v", zxid, change, log[i].Zxid)
				}
			}
		}
	}
}
