package verdicts

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/sim/simtest"
)

// A flaw is one from a public bug report, in a small go-zookeeper lock. One of conn and dial builds that lock, or its repaired twin.
type flaw struct {
	name string
	conn func(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker
	dial func(n simtest.Network, fixed bool) (simtest.Locker, error)
	opts []simtest.Option
	// It either breaks a property, or passes with a cost that its twin has less than half of.
	breaks history.Property
	cost   string
}

var flaws = []flaw{
	{name: "watch-leak", conn: leakingWatches, breaks: history.Leak},                                                           // kazoo 9b0a793
	{name: "cached-hold", conn: caching(false), breaks: history.LossNotice},                                                    // mysync 031adad
	{name: "cached-hold-asks-server", conn: caching(true), breaks: history.LossNotice},                                         // the same
	{name: "foreign-child", conn: trustingChildren, opts: all(simtest.Faults(faults.ForeignNode)), breaks: history.Progress},   // kazoo issue 309
	{name: "late-demotion", dial: graceOf(1), breaks: history.LateNotice},                                                      // CURATOR-460
	{name: "same-name", dial: trustingName, breaks: history.Exclusion},                                                         // the ZooKeeper book's example, issue 5
	{name: "deleted-by-hand", conn: ignoringOwnNode, opts: all(simtest.Faults(faults.DeleteNode)), breaks: history.LossNotice}, // CURATOR-49
	{name: "directory-leak", conn: leavingDirectory, cost: "left:"},                                                            // kazoo issue 329
	{name: "resigns-on-blip", dial: graceOf(0), cost: "gave up:"},                                                              // FLINK-10052
	{name: "overruns-limit", conn: overrunning, cost: "overran:"},                                                              // Spring Integration issue 1863
	{name: "overruns-despite-promise", conn: overrunning, opts: all(simtest.NoOverruns()), breaks: history.Deadline},           // the same
}

func TestReportedFlaws(t *testing.T) {
	for _, f := range flaws {
		if testing.Short() && f.cost != "left:" {
			continue
		}
		t.Run(f.name, func(t *testing.T) {
			parallel(t)
			var flawed, repaired report
			t.Run("flawed", func(t *testing.T) {
				flawed = f.check(t, false)
				if f.breaks != "" && !flawed.fails(f.breaks) || f.breaks == "" && !flawed.passes() {
					t.Errorf("want a failure of %q, or a pass if that is empty, and got:\n%s", f.breaks, flawed)
				}
			})
			t.Run("repaired", func(t *testing.T) {
				if repaired = f.check(t, true); !repaired.passes() {
					t.Errorf("want a pass, and got:\n%s", repaired)
				}
			})
			if f.cost != "" && flawed != "" && repaired != "" && !(flawed.perRun(f.cost) > 2*repaired.perRun(f.cost)) {
				t.Errorf("%q should count far more with the flaw:\n%s\nthan without:\n%s", f.cost, flawed, repaired)
			}
		})
	}
}

func (f flaw) check(t *testing.T, fixed bool) report {
	opts := append(slices.Clone(f.opts), simtest.First())
	switch {
	case !fixed && (short.Thorough || f.breaks != ""):
	case f.cost != "": // another row gives this twin its full runs
		opts = append(opts, simtest.Seeds(1, 100))
	case !short.Thorough:
		opts = append(opts, simtest.Seeds(1, 25))
	}
	return apart(t, func() {
		if f.dial != nil {
			simtest.CheckDialer(t, func(n simtest.Network) (simtest.Locker, error) { return f.dial(n, fixed) }, opts...)
		} else {
			simtest.CheckConn(t, func(conn *zk.Conn, events <-chan zk.Event) simtest.Locker { return f.conn(conn, events, fixed) }, opts...)
		}
	})
}

// leakingWatches asks whether the predecessor exists. If it has just gone, that leaves
// a watch for a name that will never come back, until the session ends.
func leakingWatches(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
	q := newQueue(newLink(conn, events, nil))
	if fixed {
		return q
	}
	q.block = func(ctx context.Context, predecessor string) error {
		var there bool
		var changed <-chan zk.Event
		if err := q.retry(ctx, func() (err error) { there, _, changed, err = conn.ExistsW(predecessor); return }); err != nil || !there {
			return err
		}
		return await(ctx, q.link, changed)
	}
	return q
}

// trustingChildren takes every child of the directory for a contender. One that
// belongs to the application has no number, sorts first, and never leaves.
func trustingChildren(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
	q := newQueue(newLink(conn, events, nil))
	if !fixed {
		q.order = byNumber
	}
	return q
}

// graceOf builds a holder that gives up after being disconnected for so many session timeouts. A whole one is too
// long, since the servers began to count earlier. None is safe, but each blip restarts all of the holder's work.
func graceOf(timeouts time.Duration) func(simtest.Network, bool) (simtest.Locker, error) {
	return func(n simtest.Network, fixed bool) (simtest.Locker, error) {
		if fixed {
			return withGrace(n, n.SessionTimeout/4)
		}
		return withGrace(n, timeouts*n.SessionTimeout)
	}
}

// trustingName takes itself for the leader if it finds its own name in the leader's
// node. After a quick restart, the node is its dead predecessor's and soon goes.
func trustingName(n simtest.Network, fixed bool) (simtest.Locker, error) {
	conn, events, err := connect(n)
	if err != nil {
		return nil, err
	}
	s := newSingle(newLink(conn, events, nil), n.Name)
	if !fixed {
		s.ownName = func(context.Context, *zk.Stat) (bool, error) { return true, nil }
	}
	return s, nil
}

// ignoringOwnNode follows its session but not its node, so it goes on after an operator deletes that.
func ignoringOwnNode(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
	g := newGuard()
	if !fixed {
		g.onGone = nil
	}
	g.queue = newQueue(newLink(conn, events, func(state zk.State) {
		if state == zk.StateDisconnected || state == zk.StateExpired {
			g.lose()
		}
	}))
	return g
}

// leavingDirectory never removes its directory. With a lock for each user or job, the tree grows without end.
func leavingDirectory(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
	q := newQueue(newLink(conn, events, nil))
	if !fixed {
		q.tidy = func() {}
	}
	return q
}

// overrunning limits only the wait for a rival. While the servers are out of reach, it stays in its calls however long that takes.
func overrunning(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
	if fixed {
		return &prompt{link: newLink(conn, events, nil)}
	}
	return newQueue(newLink(conn, events, nil))
}
