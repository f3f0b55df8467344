package faults

import (
	"strconv"
	"time"
)

// Source makes the choices of [Draw]. A *rand.Rand from math/rand/v2 is one.
type Source interface {
	// Int64N returns a number in [0, n).
	Int64N(n int64) int64
}

// Draw makes a plan from the allowed kinds. Each plan uses at most three kinds, because faults of many kinds in one run mostly hide
// each other.
func Draw(source Source, allowed []Kind, shape Shape) Plan {
	if len(allowed) == 0 {
		return nil
	}
	d := generator{source, shape}
	var kinds [3]Kind
	for i := range kinds {
		kinds[i] = pick(d, allowed...)
	}
	plan := make(Plan, pick(d, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 6))
	for i := range plan {
		f := &plan[i]
		f.Kind = kinds[d.below(min(i+1, len(kinds)))]
		victim := d.client()
		if i > 0 && d.chance(35) {
			victim = d.follow(f, &plan[i-1], victim)
		} else {
			d.anchor(f, victim)
		}
		d.fill(f, victim)
	}
	return plan
}

type generator struct {
	source Source
	shape  Shape
}

func (d generator) below(n int) int         { return int(d.source.Int64N(int64(max(n, 1)))) }
func (d generator) chance(percent int) bool { return d.below(100) >= 100-percent }
func (d generator) client() int             { return 1 + d.below(d.shape.Clients) }

func pick[T any](d generator, choices ...T) T { return choices[d.below(len(choices))] }

// between draws whole milliseconds, which read well in a story.
func (d generator) between(low, high time.Duration) time.Duration {
	span := d.source.Int64N(max(int64((high-low)/time.Millisecond), 1))
	return low.Truncate(time.Millisecond) + time.Duration(span)*time.Millisecond
}

// length draws a fault's duration: very short, shorter than a session timeout, about as long, or longer.
func (d generator) length() time.Duration {
	session := d.shape.Session
	switch d.below(5) {
	case 0:
		return d.between(time.Millisecond, 200*time.Millisecond)
	case 1:
		return d.between(time.Millisecond+session/20, session*9/10)
	case 2, 3:
		return d.between(session*9/10, session*3/2)
	default:
		return d.between(session*3/2, session*3)
	}
}

// outlasting draws a duration long enough for the other servers to give up on a silent one, and for sessions to expire meanwhile.
func (d generator) outlasting() time.Duration {
	return d.between(d.shape.Sync, min(2*d.shape.Sync+d.shape.Session, Longest))
}

// serverLength is measured against the ensemble's timeout as well as the clients'.
func (d generator) serverLength() time.Duration {
	if d.chance(25) {
		return d.outlasting()
	}
	return d.length()
}

// anchor chooses when a fault strikes. It usually picks a step of a client, because the windows in which locks go wrong are one
// round trip wide, and a random time seldom falls in one.
func (d generator) anchor(f *Fault, victim int) {
	if d.chance(12) {
		f.At = d.between(0, d.shape.Span)
		return
	}
	call := pick(d, AnyCall, AnyCall, AnyCall, Create, Create, Children, Watch, Watch, Delete, Hold)
	step := d.step(victim, call, pick(d, Replied, Before, Committed))
	if d.chance(15) {
		step.Client = d.client()
	}
	if d.chance(15) {
		f.At = d.between(0, pick(d, 10*time.Millisecond, d.shape.Session))
	}
	f.Step = step
}

// step picks one of a client's calls of a kind.
func (d generator) step(client int, call Call, when Phase) *Step {
	step := &Step{Client: client, Call: call, When: when}
	switch rounds := d.shape.Rounds; call {
	case AnyCall:
		step.Nth = 1 + d.below(4+5*rounds)
	case Create:
		step.Nth = 1 + d.below(2+rounds)
	default:
		step.Nth = 1 + d.below(1+d.below(2*rounds))
	}
	return step
}

// follow makes f strike with the fault before it, or while the system recovers from that.
func (d generator) follow(f, earlier *Fault, victim int) int {
	f.Step = earlier.Step
	f.At = min(earlier.At+d.between(0, pick(d, 0, 20*time.Millisecond, 2*time.Second, earlier.For+time.Second)), Longest)
	if earlier.Client != 0 && d.chance(60) {
		return earlier.Client
	}
	return victim
}

func (d generator) fill(f *Fault, victim int) {
	switch f.Kind {
	case Expire, Drop, CrashClient, DeleteNode:
		f.Client = victim
	case RestartClient:
		f.Client, f.For = victim, d.between(0, pick(d, 20*time.Millisecond, time.Second, d.shape.Session))
	case ForeignNode:
		f.Name = pick(d, ForeignNames()...)
	case Outage:
		f.Client, f.For, f.Silent = victim, d.length(), d.chance(50)
	case Pause:
		f.Client, f.For = victim, d.length()
	case CrashServer:
		f.Servers = Servers{pick(d, Leader, Leader, d.one(f), d.one(f), Majority, AllServers)}
		f.For, f.Silent = d.serverLength(), d.chance(25)
	case Partition:
		d.split(f, victim)
	case Delay:
		d.node(f, victim)
		f.For, f.By = d.length(), d.slowness()
	case SlowDisk:
		f.Servers = Servers{pick(d, Leader, d.one(f), Majority, AllServers)}
		f.For, f.By = d.serverLength(), d.slowness()
	case ClockSkew:
		d.node(f, victim)
		f.For, f.Percent = d.length(), pick(d, 10, -10, 50, -50, 200, -80)
	case OvertakenWrite:
		d.overtake(f, victim)
	case LoseSite:
		f.Site, f.For, f.Silent = strconv.Itoa(1+d.below(d.shape.Sites)), d.serverLength(), d.chance(50)
	}
}

func (d generator) slowness() time.Duration {
	return d.between(time.Millisecond, pick(d, 20*time.Millisecond, 500*time.Millisecond, d.shape.Session))
}

func (d generator) server() Server { return Server(strconv.Itoa(1 + d.below(d.shape.Servers))) }

// one picks a single server, often the one that the anchoring client is using.
func (d generator) one(f *Fault) Server {
	if f.Step != nil && d.chance(50) {
		return Own
	}
	return d.server()
}

func (d generator) node(f *Fault, victim int) {
	if d.chance(40) {
		f.Client = victim
	} else {
		f.Servers = Servers{pick(d, Leader, d.one(f))}
	}
}

func (d generator) split(f *Fault, victim int) {
	if d.chance(30) {
		f.Client = victim
	}
	// Only a leader that does not know that it is cut off goes on acting while the others replace it.
	if d.chance(50) {
		f.Servers, f.For, f.Silent = Servers{Leader}, d.outlasting(), true
		return
	}
	f.Servers = Servers{pick(d, Leader, d.one(f))}
	for range d.below((d.shape.Servers + 1) / 2) {
		f.Servers = append(f.Servers, d.server())
	}
	if d.chance(25) {
		f.Against = Servers{pick(d, Leader, d.server())}
	}
	f.For, f.Silent = d.serverLength(), d.chance(60)
	f.OneWay = f.Silent && d.chance(30)
}

// overtake aims at one of the victim's writes. It holds that up for long enough to let the
// victim recover, but seldom for so long that the leader drops the follower, and the write with it.
func (d generator) overtake(f *Fault, victim int) {
	if d.chance(80) {
		f.Step, f.At = d.step(victim, pick(d, Create, Create, Create, Delete, Delete, AnyCall), Before), 0
	}
	longest := min(d.shape.Sync*2/3, Longest)
	f.Client, f.For, f.Silent = victim, d.between(longest/20, pick(d, longest, longest/4))+time.Millisecond, d.chance(50)
}

// ForeignNames are those that a search gives a foreign node. They sort before and after most
// contenders' names, and are shorter and longer than a sequence number.
func ForeignNames() []string {
	return []string{"settings", "CONFIG", "application-metadata", ".keep-this-directory"}
}
