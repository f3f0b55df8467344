package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// redialLimit is how long a client is given to dial the stalled follower. Some never do.
const redialLimit = 5 * time.Second

// overtaking is an overtaken-write in progress. It stalls the client's next write at a follower, and keeps the
// client away from that follower but for one handshake, which is what lets the write commit (see ensemble.Stall).
// The handshake comes last, so that the client sees a second break, or under Silent first, so that it sees nothing more.
//
// The client is steered only by which servers refuse it, so any client library can be given this fault.
type overtaking struct {
	strike
	fault *ArmedFault
	// stall is nil until the write has come.
	stall   *ensemble.Stall
	session znode.SessionID
	cut     *ensemble.Cut
	// afterHandshake is set while the client is being led to the follower.
	afterHandshake func()
	// due is set once the fault's For has passed.
	due bool
}

// awaitWrite starts an overtaken-write, which has struck only once it has caught a write.
func (in *injector) awaitWrite(f *ArmedFault) {
	w := in.world
	longest := *f.Fault // what the run is told, so that the fault counts as in force until the client is back
	longest.For += redialLimit
	o := &overtaking{strike: strike{world: w, Fault: &longest}, fault: f}
	f.pending++
	in.awaiting, w.ensemble.Intercept = append(in.awaiting, o), in.intercept
	w.Loop.After(f.For, o.onDue)
}

func (in *injector) intercept(call *znode.Call, follower ensemble.ID) *ensemble.Stall {
	i := slices.IndexFunc(in.awaiting, func(o *overtaking) bool { return o.Client == call.Caller.Client })
	if i < 0 || call.Caller.Call == 0 {
		return nil
	}
	o := in.awaiting[i]
	if o.victim = in.world.Clients.Target(o.Client); o.victim == nil {
		return nil
	}
	in.awaiting = slices.Delete(in.awaiting, i, i+1)
	o.stall, o.session, o.picked = &ensemble.Stall{OnHandshake: o.onHandshake}, call.Session, []ensemble.ID{follower}
	in.world.Loop.After(0, func() { o.begin(call.Unguarded().Op) })
	return o.stall
}

func (o *overtaking) begin(op znode.Op) {
	o.fault.Struck = true
	o.announce(event.Struck, o.sentence("%[2]s's %[3]v is held up between %[1]v and the leader, and its connection drops", op))
	if !o.Silent {
		o.keepAway()
		return
	}
	if o.victim.Alive() && o.victim.Link().State == Connected {
		o.victim.Drop(false)
	}
	o.leadBack(func() {
		o.announce(event.Healed, o.sentence("a handshake of %[2]s's is held up at %[1]v too"))
		o.keepAway()
	})
}

func (o *overtaking) onDue() {
	o.due = true
	switch in := &o.world.injector; {
	case o.stall == nil:
		in.awaiting = slices.DeleteFunc(in.awaiting, func(other *overtaking) bool { return other == o })
		in.settle(o.fault)
	case o.fault.Struck && o.afterHandshake == nil:
		o.finish()
	}
}

// keepAway leaves the client to the other servers until the fault is due to end.
func (o *overtaking) keepAway() {
	if o.refuse(func(id ensemble.ID) bool { return id == o.picked[0] }); o.due {
		o.finish()
	}
}

// leadBack leaves the client only the follower to dial.
func (o *overtaking) leadBack(then func()) {
	o.afterHandshake = then
	o.refuse(func(id ensemble.ID) bool { return id != o.picked[0] })
	o.world.Loop.After(redialLimit, o.proceed)
}

func (o *overtaking) onHandshake(session znode.SessionID) {
	if session == o.session && o.afterHandshake != nil {
		o.world.Loop.After(0, o.proceed)
	}
}

func (o *overtaking) proceed() {
	if then := o.afterHandshake; then != nil {
		o.afterHandshake = nil
		then()
	}
}

func (o *overtaking) finish() {
	if o.Silent {
		o.release()
		return
	}
	o.announce(event.Healed, o.sentence("%[2]s can reach only %[1]v"))
	o.leadBack(o.release)
}

func (o *overtaking) release() {
	o.refuse(func(ensemble.ID) bool { return false })
	o.announce(event.Healed, o.sentence("what was held up at %[1]v goes on"))
	o.stall.End()
	o.world.settle(o.fault)
}

// refuse makes some servers, and no longer those of the last call, reset the client's connections.
func (o *overtaking) refuse(refuses func(ensemble.ID) bool) {
	w := o.world
	if o.cut != nil {
		w.Net.Heal(o.cut)
	}
	o.cut = &ensemble.Cut{From: []*ensemble.Node{o.victim.Host()}}
	for id := ensemble.ID(1); int(id) <= w.Servers.Size(); id++ {
		if refuses(id) {
			o.cut.To = append(o.cut.To, w.Servers.Node(id))
		}
	}
	if o.cut.To != nil {
		w.Net.Sever(o.cut)
	}
	w.Events.Emit(event.Event{Kind: event.Rewired})
}

// sentence formats a line of the story, with the follower and the client as the first arguments.
func (o *overtaking) sentence(format string, args ...any) string {
	if !o.world.Events.Narrated {
		return ""
	}
	return fmt.Sprintf(format, append([]any{o.picked[0], o.victim.Host().Name}, args...)...)
}
