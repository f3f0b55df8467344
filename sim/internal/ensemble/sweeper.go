package ensemble

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// sweepPace is the time that the sweeper takes for each container. ZooKeeper removes at most 10,000 a minute.
const sweepPace = time.Minute / 10_000

// sweeper is the leader's thread that removes empty containers, and nodes that have outlived their TTL. It lists them first, and then
// removes them one by one, so it also removes a node that has been made anew in between.
type sweeper struct {
	leader *leader
	timer  loop.Timer
	// since is when its first period began.
	since  time.Duration
	listed []string
	// last is the zxid of its latest removal.
	last znode.Zxid
}

func (w *sweeper) start(l *leader) {
	clock := &l.server.Node.Clock
	w.leader, w.since = l, clock.Now()
	w.timer.Init(clock, w.step)
	w.schedule()
}

// schedule wakes the sweeper at its next period. It sleeps through the periods in which nothing has changed.
func (w *sweeper) schedule() {
	s := w.leader.server
	if period := s.e.config.ContainerSweep; period > 0 && !w.timer.Armed() {
		w.timer.Reset(period - (s.Node.Clock.Now()-w.since)%period)
	}
}

func (w *sweeper) step() {
	l := w.leader
	switch {
	case len(w.listed) > 0:
		l.propose(&znode.Call{Request: znode.Request{Op: znode.SweepContainer, Path: w.listed[0], Version: znode.AnyVersion}}, 0, 0)
		w.listed, w.last = w.listed[1:], l.proposed
	case w.last <= l.server.zxid: // or a period that is shorter than a commit would remove one container twice
		s := l.server
		if w.listed = s.tree.Sweepable(); s.e.config.AllowsTTL { // such a node needs no change to become due
			w.listed = append(w.listed, s.tree.Outlived(s.date().Milliseconds())...)
		} else if len(w.listed) == 0 {
			return
		}
	}
	if len(w.listed) > 0 {
		w.timer.Reset(sweepPace)
	} else {
		w.schedule()
	}
}
