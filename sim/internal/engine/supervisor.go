package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// patience is how long the clients may go without acquiring or releasing before the run counts as a hang:
// base, plus that many session timeouts. Time spent in a recipe's timer of at least longSleep is not
// counted, up to maxSleep. Shorter timers must fit in the allowance, so that a livelock is soon found.
type patience struct{ base, sessions, longSleep time.Duration }

const maxSleep = 2 * time.Hour

func (r *Run) patience() patience {
	if r.Real != nil { // its GivesUp then decides
		return patience{time.Second, 1, 0}
	}
	if r.RealTime {
		return patience{10 * time.Second, 2, 3 * time.Second}
	}
	return patience{3 * time.Minute, 10, 30 * time.Second}
}

// supervisor decides when the faults are over, and when the run is.
type supervisor struct {
	clock loop.Clock
	timer loop.Timer
	// progressed is when a client last acquired or released; settled when a
	// fault last healed or a leader was last elected; active when anything last
	// reached a client or was committed; finished when the last client ended.
	progressed, settled, active, finished time.Duration
	// slept is when a client was last seen in a long sleep or a drawn-out hold will end, and handshakeFailed when
	// one last gave up waiting for a handshake.
	slept, handshakeFailed time.Duration
	// redial is when the last of kazoo's pauses between laps ends. They grow with an outage, and are no hang.
	redial time.Duration
	// limited is when an acquire last reached its deadline or was cancelled.
	limited time.Duration
	// firstDying is the first session whose expiry a hopeless run has waited for.
	firstDying znode.SessionID

	struck, eased, quiet, over bool
	// stoodStill is set once the judge has been told that nothing would wake a waiter.
	stoodStill bool
	// cutShort is set by CutShort.
	cutShort bool
	// unreachable is set if the run ends because clients cannot connect, which no recipe can help.
	unreachable bool
	// stalled is set if the ensemble never recovers from the faults.
	stalled error
}

func (r *Run) supervise() {
	r.clock = loop.NewClock(&r.Loop, 0)
	r.timer.Init(&r.clock, r.inspect)
	r.timer.Reset(r.timings.session)
	r.restartAllowances()
	r.onChange, r.eased = r.faultChanged, r.Real != nil
}

func (r *Run) faultChanged() {
	r.restartAllowances()
	r.Review()
}

// restartAllowances starts every allowance of time afresh.
func (r *Run) restartAllowances() { r.settled = max(r.settled, r.Loop.Now()) }

// Review asks for an inspection once the current event is over.
func (r *Run) Review() { r.timer.Hasten(0) }

func (r *Run) inspect() {
	interval := r.timings.session
	if r.Real != nil {
		interval /= 4
	}
	r.timer.Reset(interval)
	if idle := r.since(r.progressed); idle > r.patience().longSleep && idle < maxSleep && r.sleeping() {
		r.slept = r.Loop.Now()
	}
	switch {
	case r.over || !r.Calm():
	case r.Servers.Leading() == 0:
		r.awaitEnsemble("no leader is elected")
	case !r.quiet:
		r.awaitRounds()
	case r.Harness.Judge.Finished():
		if r.finished == 0 {
			r.finished = r.Loop.Now()
		}
		// A node that is still there may be on its way out.
		r.over = r.Harness.Judge.Tidy() && !r.Servers.Untidy()
		if !r.over {
			r.giveUpIf(r.since(max(r.finished, r.redial)) >= 2*r.timings.session && !r.anyLiving(func(m *Machine) bool { return m.client.Calling() }) || r.overdue())
		}
	default:
		r.giveUpIf(r.overdue() || r.asleep())
	}
}

// awaitRounds does not start the quiet phase while the clients hang, since its new acquires might happen to wake them.
func (r *Run) awaitRounds() {
	switch overdue := r.overdue(); {
	case r.Harness.Judge.RoundsDone(r.lingering.withoutNode) || overdue && r.Steady: // its rounds have no end
		r.beginQuiet()
	case overdue && !r.eased:
		r.ease()
	case overdue && r.since(r.limited) < r.allowance(): // no hang: they get through their rounds by timing out
		r.beginQuiet()
	default:
		r.giveUpIf(overdue || r.asleep())
	}
}

// ease gives slow clients a second chance: it restarts the allowance, and stalls no more calls. One that is stalled now still takes its time.
func (r *Run) ease() {
	r.eased, r.settled = true, r.Loop.Now()
	if r.timings.gap.longPercent > 0 {
		r.settled, r.timings.gap.longPercent = r.settled+r.timings.gap.long, 0
	}
}

// since is the time that has passed, undisturbed, since a moment.
func (r *Run) since(moment time.Duration) time.Duration { return r.Loop.Now() - max(moment, r.settled) }

// giveUpIf ends a run that is going nowhere, unless the ensemble still owes it an expiry.
func (r *Run) giveUpIf(hopeless bool) {
	switch {
	case !hopeless:
		r.firstDying = 0
	case r.overdue() && r.since(max(r.handshakeFailed, r.redial)) < r.allowance()/2:
		r.unreachable, r.over = true, true
	case r.hasDyingSession():
		r.firstDying = cmp.Or(r.firstDying, r.dyingSession())
		r.awaitEnsemble("an abandoned session does not expire")
		if r.stalled != nil && r.dyingSession() != r.firstDying { // they do, but a client abandons each new one
			r.stalled, r.unreachable = nil, true
		}
	default:
		r.over = r.Real == nil || r.Real.GivesUp(r.withoutProgress())
	}
}

// awaitEnsemble allows for the longest pause between votes, and for several
// elections that each fail only after initLimit.
func (r *Run) awaitEnsemble(complaint string) {
	timing := &r.Config.Timing
	if r.withoutProgress() > r.allowance()+10*time.Minute+50*time.Duration(timing.InitLimit+timing.SyncLimit)*timing.Tick {
		r.stalled, r.over = errors.New(complaint+" once the faults are over"), true
	}
}

// overdue reports whether the clients have had far longer than any back-off, and got nowhere.
func (r *Run) overdue() bool { return r.withoutProgress() > r.allowance() }

// withoutProgress is how long the clients have been awake, and have neither acquired nor released.
func (r *Run) withoutProgress() time.Duration { return r.since(max(r.progressed, r.slept)) }

func (r *Run) allowance() time.Duration {
	p := r.patience()
	return p.base + p.sessions*r.timings.session + 2*r.timings.work.longest() + r.timings.think.longest()
}

func (r *Run) anyLiving(is func(*Machine) bool) bool {
	for i := range r.machines {
		if m := r.machines[i]; m.client != nil && m.Alive() && is(m) {
			return true
		}
	}
	return false
}

// hasDyingSession reports whether a session that no client uses has yet to expire.
func (r *Run) hasDyingSession() bool { return r.dyingSession() != 0 }

func (r *Run) dyingSession() znode.SessionID {
	for id, session := range r.Harness.Judge.OpenSessions() {
		if m := r.machines[id-1]; !m.Alive() || !m.client.Uses(session) {
			return session
		}
	}
	return 0
}

// sleeping reports whether some client is waiting for a long timer of its recipe's, or to redial.
func (r *Run) sleeping() bool {
	return r.Loop.Now() < r.redial || r.anyLiving(func(m *Machine) bool {
		return slices.ContainsFunc(m.Scheduler().Timers(), func(t *client.Timer) bool {
			return t.Kind == client.Exact && t.Duration >= r.patience().longSleep && m.Scheduler().Wakes(t)
		})
	})
}

// asleep reports whether nothing is left that could wake a client.
func (r *Run) asleep() bool {
	return r.since(r.active) >= 2*r.timings.session && !r.anyLiving(func(m *Machine) bool { return !m.client.Asleep() }) && !r.Servers.Sweeping()
}

// beginQuiet starts the phase in which every client that lives, and a fresh one, must acquire and release.
func (r *Run) beginQuiet() {
	r.quiet, r.disarmed = true, true
	r.ease()
	for i := range r.machines {
		if i == r.Config.Clients {
			r.StartClient(r.Config.Fresh())
		}
		if m := r.machines[i]; m.client != nil { // a spare may not have started
			m.Feed(client.Input{Kind: client.Quiet})
			m.Flush()
		}
	}
}
