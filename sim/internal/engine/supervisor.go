package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/sim/internal/loop"
)

// patience is how long the clients may get nowhere: a time, and a number of sessions.
// A recipe's timer of at least longSleep is waited for, until the clients have got
// nowhere for maxSleep. Shorter ones must fit in the allowance, so that a livelock is soon over.
type patience struct{ base, sessions, longSleep time.Duration }

const maxSleep = 2 * time.Hour

func (r *Run) patience() patience {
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
	// slept is when a client was last seen in a long sleep, and ungreeted when
	// one last gave up waiting for a handshake.
	slept, ungreeted time.Duration
	// redial is when the last of kazoo's pauses between laps ends. They grow with an outage, and are no hang.
	redial time.Duration
	// limited is when an acquire last reached its deadline or was cancelled.
	limited time.Duration

	eased, quiet, over bool
	// cutShort is set if a Meter has ended the run, with the clients still at work.
	cutShort bool
	// stranded is set if the run ends because clients cannot connect, which no recipe can help.
	stranded bool
	// stalled is set if the ensemble never recovers from the faults.
	stalled error
}

func (r *Run) supervise() {
	r.clock = loop.NewClock(&r.Loop, 0)
	r.timer.Init(&r.clock, r.inspect)
	r.timer.Reset(r.regime.session)
	r.unsettle()
}

// unsettle restarts every allowance of time.
func (r *Run) unsettle() { r.settled = max(r.settled, r.Loop.Now()) }

// Calm reports whether no fault is due or has yet to heal.
func (r *Run) Calm() bool { return r.injector.unsettled == 0 }

// Review asks for an inspection once the current event is over.
func (r *Run) Review() { r.timer.Hasten(0) }

func (r *Run) inspect() {
	r.timer.Reset(r.regime.session)
	if idle := r.since(r.progressed); idle > r.patience().longSleep && idle < maxSleep && r.sleeping() {
		r.slept = r.Loop.Now()
	}
	switch {
	case r.over || !r.Calm():
	case r.servers.Leading() == 0:
		r.awaitEnsemble("no leader is elected")
	case !r.quiet:
		r.awaitRounds()
	case r.Stage.Finished():
		if r.finished == 0 {
			r.finished = r.Loop.Now()
		}
		// A node that is still there may be on its way out.
		r.over = r.Stage.Tidy() && !r.servers.Untidy()
		if !r.over {
			r.giveUpIf(r.since(max(r.finished, r.redial)) >= 2*r.regime.session && !r.calling() || r.overdue())
		}
	default:
		r.giveUpIf(r.overdue() || r.asleep())
	}
}

// awaitRounds never meets a hang with the quiet phase, whose acquires might happen to end it.
func (r *Run) awaitRounds() {
	switch overdue := r.overdue(); {
	case r.Stage.RoundsDone() || overdue && r.Meter != nil: // a spare never does its rounds
		r.beginQuiet()
	case overdue && !r.eased:
		r.ease()
	case overdue && r.since(r.limited) < r.allowance(): // no hang: they get through their rounds by timing out
		r.beginQuiet()
	default:
		r.giveUpIf(overdue || r.asleep())
	}
}

// ease restarts the allowance, and holds up no more calls for long. One that is held up may still take its time.
func (r *Run) ease() {
	r.eased, r.settled = true, r.Loop.Now()
	if r.regime.gap.longPercent > 0 {
		r.settled, r.regime.gap.longPercent = r.settled+r.regime.gap.long, 0
	}
}

// since is the time that has passed, undisturbed, since a moment.
func (r *Run) since(moment time.Duration) time.Duration { return r.Loop.Now() - max(moment, r.settled) }

// giveUpIf ends a run that is going nowhere, unless the ensemble still owes it an expiry.
func (r *Run) giveUpIf(hopeless bool) {
	switch {
	case !hopeless:
	case r.overdue() && r.since(max(r.ungreeted, r.redial)) < r.allowance()/2:
		r.stranded, r.over = true, true
	case r.Stage.HasDyingSession():
		r.awaitEnsemble("an abandoned session does not expire")
	default:
		r.over = true
	}
}

// awaitEnsemble allows for the longest pause between votes, and for several
// elections that each fail only after initLimit.
func (r *Run) awaitEnsemble(complaint string) {
	timing := &r.Config.Timing
	if r.fruitless() > r.allowance()+10*time.Minute+50*time.Duration(timing.InitLimit+timing.SyncLimit)*timing.Tick {
		r.stalled, r.over = errors.New(complaint+" once the faults are over"), true
	}
}

// overdue reports whether the clients have had far longer than any back-off, and got nowhere.
func (r *Run) overdue() bool { return r.fruitless() > r.allowance() }

// fruitless is how long the clients have been awake and got nowhere.
func (r *Run) fruitless() time.Duration { return r.since(max(r.progressed, r.slept)) }

func (r *Run) allowance() time.Duration {
	p := r.patience()
	return p.base + p.sessions*r.regime.session + 2*r.regime.work.longest() + r.regime.think.longest()
}

// calling reports whether some client is waiting for a reply.
func (r *Run) calling() bool {
	for id := 1; id <= len(r.hosts); id++ {
		if p := r.Stage.Process(id); p != nil && len(p.Calls()) > 0 {
			return true
		}
	}
	return false
}

// sleeping reports whether some client is waiting for a long timer of its recipe's, or to redial.
func (r *Run) sleeping() bool {
	if r.Loop.Now() < r.redial {
		return true
	}
	for id := 1; id <= len(r.hosts); id++ {
		if p := r.Stage.Process(id); p != nil && slices.ContainsFunc(p.Timers(), func(t *client.Timer) bool {
			return t.Kind == client.Exact && t.Duration >= r.patience().longSleep && p.Wakes(t)
		}) {
			return true
		}
	}
	return false
}

// asleep reports whether nothing is left that could wake a client. A guest may have timers that are out of sight.
func (r *Run) asleep() bool {
	if r.since(r.active) < 2*r.regime.session {
		return false
	}
	for id := 1; id <= len(r.hosts); id++ {
		if p := r.Stage.Process(id); p != nil {
			if state := r.hosts[id-1].library.Link().State; !p.Idle() || p.Guest != nil || state != Connected && state != Stopped {
				return false
			}
		}
	}
	return !r.servers.Sweeping()
}

// beginQuiet starts the phase in which every client that lives, and a fresh one,
// must acquire and release.
func (r *Run) beginQuiet() {
	r.quiet = true
	r.ease()
	for i := range r.Config.Clients {
		if h := &r.hosts[i]; h.library != nil { // a spare may not have started
			h.Feed(client.Input{Kind: client.Quiet})
			h.Flush()
		}
	}
	fresh := &r.hosts[r.Config.Clients]
	fresh.start(r, r.Config.Fresh())
	fresh.Feed(client.Input{Kind: client.Quiet})
	fresh.Flush()
}
