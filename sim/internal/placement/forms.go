package placement

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
)

// form is a way to strike a client at a step. A kind of fault has one for each different thing that it can do to that client.
type form struct {
	kind faults.Kind
	// weight is how often it is chosen. Most goes to what changes the client's connection or session, since that is all that a lock can see.
	weight int
	// suits is nil for a form that can strike at any step.
	suits func(step engine.Step, onLeader bool) bool
	// favours, if set, picks out the steps at which it does the most harm.
	favours func(engine.Step) bool
	// fill sets all but the kind and the step, and may add faults of the kinds in helpers.
	fill    func(d *drawing)
	helpers []faults.Kind
}

// drawing is a form being given its details.
type drawing struct {
	*faults.Fault
	shape   faults.Shape
	choices *choice.Stream
	victim  int
	others  faults.Plan
}

const ms = time.Millisecond

var forms = []*form{
	{kind: faults.Expire, weight: 24, favours: isAnswer, fill: hitClient},
	{kind: faults.Drop, weight: 20, favours: leavesInDoubt, fill: hitClient},
	{kind: faults.CrashClient, weight: 1, fill: hitClient},
	{kind: faults.RestartClient, weight: 3, fill: func(d *drawing) {
		d.Client, d.For = d.victim, d.between(0, choice.Pick(d.choices, 20*ms, time.Second, d.shape.Session))
	}},

	// Its calls fail for a while, and its session survives.
	{kind: faults.Outage, weight: 8, favours: leavesInDoubt, fill: func(d *drawing) { d.Client, d.For = d.victim, d.between(d.shape.Session/20, d.shape.Session*2/3) }},
	// It notices the silence only shortly before its session would end.
	{kind: faults.Outage, weight: 1, fill: func(d *drawing) {
		d.Client, d.For, d.Silent = d.victim, d.between(d.shape.Session*2/3, d.shape.Session), true
	}},
	// Its session ends, and it learns that late.
	{kind: faults.Outage, weight: 5, favours: isAtWork, fill: func(d *drawing) { d.Client, d.For, d.Silent = d.victim, d.beyondSession(), d.choices.Chance(50) }},
	{kind: faults.Pause, weight: 5, favours: isAtWork, fill: func(d *drawing) { d.Client, d.For = d.victim, d.beyondSession() }},
	{kind: faults.Pause, weight: 1, fill: func(d *drawing) { d.Client, d.For = d.victim, d.between(ms, d.shape.Session) }},

	// An election, which loses the writes that were under way or commits them late.
	{kind: faults.CrashServer, weight: 2, favours: leavesInDoubt, fill: func(d *drawing) {
		d.Servers, d.For = faults.Servers{choice.Pick(d.choices, faults.Leader, faults.Own)}, d.between(ms, d.shape.Session)
		d.Silent = d.choices.Chance(25)
	}},
	// No session can end without a quorum, so one outlives any timeout, and any number of retries.
	{kind: faults.CrashServer, weight: 8, favours: isContended, fill: func(d *drawing) { d.Servers, d.For = faults.Servers{faults.Majority}, d.beyondSession() }},
	{kind: faults.CrashServer, weight: 2, favours: leavesInDoubt, fill: func(d *drawing) {
		d.Servers, d.For = faults.Servers{faults.AllServers}, d.spanning(20*time.Second, 6*time.Minute)
	}},
	// Its server goes on answering from an old tree. If that is the leader, it also ends sessions that the next one keeps.
	{kind: faults.Partition, weight: 10, suits: onLeader, fill: cutOffOwnServer},
	{kind: faults.Partition, weight: 2, suits: onFollower, fill: cutOffOwnServer},

	// Its write commits only after it has reconnected and looked for the result.
	{kind: faults.SlowDisk, weight: 8, suits: beforeWrite, favours: leavesInDoubt, helpers: []faults.Kind{faults.Drop, faults.Delay}, fill: lateWrite},
	{kind: faults.OvertakenWrite, weight: 7, suits: writesThroughFollower, favours: leavesInDoubt, fill: func(d *drawing) {
		longest := d.shape.Sync * 2 / 3 // or the leader would drop the follower, and the write with it
		d.Client, d.For, d.Silent = d.victim, d.between(longest/20, choice.Pick(d.choices, longest, longest/4)), d.choices.Chance(50)
	}},

	{kind: faults.SlowDisk, weight: 1, fill: func(d *drawing) {
		d.Servers, d.For, d.By = faults.Servers{choice.Pick(d.choices, faults.Own, faults.AllServers)}, d.between(ms, d.shape.Session), d.spanning(10*ms, d.shape.Session)
	}},
	{kind: faults.Delay, weight: 2, fill: func(d *drawing) {
		if d.For, d.By = d.between(ms, d.shape.Session), d.spanning(10*ms, d.shape.Session); d.choices.Chance(50) {
			d.Client = d.victim
		} else {
			d.Servers = faults.Servers{faults.Own}
		}
	}},
	{kind: faults.ClockSkew, weight: 1, fill: func(d *drawing) {
		d.Client, d.For, d.Percent = d.victim, d.beyondSession(), choice.Pick(d.choices, -80, -50, 200)
	}},

	{kind: faults.DeleteNode, weight: 10, fill: hitClient},
	{kind: faults.SequenceLimit, weight: 10, fill: func(*drawing) {}},
	{kind: faults.ForeignNode, weight: 10, fill: func(d *drawing) { d.Name = choice.Pick(d.choices, faults.ForeignNames()...) }},
	{kind: faults.LoseSite, weight: 10, favours: isAtWork, fill: func(d *drawing) {
		d.Site, d.Silent = strconv.FormatInt(1+d.choices.Int64N(int64(d.shape.Sites)), 10), d.choices.Chance(50)
		d.For = choice.Pick(d.choices, d.between(ms, d.shape.Session), min(d.shape.Sync+d.beyondSession(), faults.Longest))
	}},
}

func hitClient(d *drawing) { d.Client = d.victim }

func cutOffOwnServer(d *drawing) {
	d.Servers, d.For, d.Silent = faults.Servers{faults.Own}, d.between(d.shape.Sync, 2*d.shape.Sync+d.shape.Session), true
}

func lateWrite(d *drawing) {
	late, arrived := d.between(100*ms, min(d.shape.Session*2/3, 4*time.Second)), d.between(ms, 40*ms)
	d.Servers, d.For, d.By = faults.Servers{faults.AllServers}, arrived, late
	d.others = faults.Plan{{Kind: faults.Drop, Client: d.victim, At: arrived}}
	if d.choices.Chance(75) { // so that its next call lands after the write, and after a rival's reaction to that
		d.others = append(d.others, faults.Fault{Kind: faults.Delay, Client: d.victim, At: arrived, For: 2 * late, By: d.between(late/10, late/3)})
	}
}

// isAnswer holds just after a client has learnt something, on which it is about to act.
func isAnswer(s engine.Step) bool { return s.Phase == faults.Replied }

// leavesInDoubt holds while a client cannot know whether its write has been made.
func leavesInDoubt(s engine.Step) bool { return s.Op.IsWrite() && s.Phase != faults.Replied }

// isContended holds while one client has the lock and another wants it.
func isContended(s engine.Step) bool { return s.Contended || isAtWork(s) }

func isAtWork(s engine.Step) bool { return s.Op == znode.NoOp && s.Phase == faults.Replied }

func onLeader(_ engine.Step, leads bool) bool   { return leads }
func onFollower(_ engine.Step, leads bool) bool { return !leads }

func writesThroughFollower(s engine.Step, leads bool) bool { return beforeWrite(s, leads) && !leads }

func beforeWrite(s engine.Step, _ bool) bool { return s.Op.IsWrite() && s.Phase == faults.Before }

// between draws whole milliseconds, which read well in a story.
func (d *drawing) between(low, high time.Duration) time.Duration {
	return min((low+d.choices.Within(max(high-low, 1))).Truncate(ms)+ms, faults.Longest)
}

// spanning draws each order of magnitude equally often.
func (d *drawing) spanning(low, high time.Duration) time.Duration {
	low <<= d.choices.Int64N(int64(math.Log2(max(float64(high/low), 2))))
	return d.between(low, 2*low)
}

func (d *drawing) beyondSession() time.Duration {
	return d.between(d.shape.Session*3/2, d.shape.Session*5/2)
}

// allowedForms lists those that need only the given kinds.
func allowedForms(kinds []faults.Kind, servers int) []*form {
	return slices.DeleteFunc(slices.Clone(forms), func(f *form) bool {
		needsPeers := f.kind == faults.Partition || f.kind == faults.OvertakenWrite
		return needsPeers && servers == 1 || !slices.Contains(kinds, f.kind) ||
			slices.ContainsFunc(f.helpers, func(k faults.Kind) bool { return !slices.Contains(kinds, k) })
	})
}

func (f *form) fits(step engine.Step, onLeader bool) bool {
	return f.suits == nil || f.suits(step, onLeader)
}

// isAlone reports whether the form is one fault of a kind.
func (f *form) isAlone(kind faults.Kind) bool { return f.kind == kind && len(f.helpers) == 0 }

// pick chooses one of some things in proportion to its weight, or returns nil if all are 0.
func pick[T any](choices *choice.Stream, among []*T, weight func(*T) int) *T {
	total := 0
	for _, each := range among {
		total += weight(each)
	}
	drawn := int(choices.Int64N(int64(total)))
	for _, each := range among {
		if drawn -= weight(each); drawn < 0 {
			return each
		}
	}
	return nil
}

// appeal is how much a form is drawn to a site. Steps that come often count for more, but less than in proportion.
func (f *form) appeal(s *site) int {
	if !f.fits(s.step, true) && !f.fits(s.step, false) {
		return 0
	}
	appeal := int(math.Sqrt(float64(len(s.occurrences))))
	if s.recurs { // making the lock's directory has many steps, at which little is at stake
		appeal *= 3
	}
	if f.favours != nil && f.favours(s.step) {
		appeal *= 5
		if isAtWork(s.step) { // there is only one such step, beside many calls
			appeal *= 3
		}
	}
	return appeal
}

// at gives the faults that strike in this form at a moment.
func (f *form) at(m *engine.Moment, shape faults.Shape, choices *choice.Stream) faults.Plan {
	d := drawing{Fault: &faults.Fault{Kind: f.kind}, shape: shape, choices: choices, victim: m.Anchor.Client}
	f.fill(&d)
	plan := append(faults.Plan{*d.Fault}, d.others...)
	for i := range plan {
		plan[i].Step = new(m.Anchor)
		if isAtWork(m.Step) {
			plan[i].At += time.Microsecond // the holder has begun its work
		}
	}
	return plan
}
