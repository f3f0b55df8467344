package unmodified

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// visit is one run with guests in it.
type visit struct {
	check *Check
	run   *engine.Run
	engine.Servers
	pace   pace
	guests []*guest
	// ctx is behind every context that a lock is given.
	ctx context.Context
	// granted is the longest session timeout, and longest the longest packet, that any guest has had.
	granted time.Duration
	longest int
	// wrote is set once a guest has sent a write, and refused once the servers have turned down a kind of request.
	wrote, refused bool
	// err is a misuse of the check.
	err error
}

// pace is how the loop and the guests' goroutines share a clock, and how they reach each other.
type pace interface {
	// post has the loop run f. It may be called from any goroutine.
	post(f func())
	// stir comes before the loop does anything that a goroutine can notice.
	stir()
	// run runs the loop until done, which is also called after each batch of posts.
	run(done func() bool)
	endpoint(*guest) (Endpoint, error)
	// close has the guests leave, and cuts them off for good.
	close()
}

// play runs one seed to its verdict, and then sends the guests away.
func (v *visit) play(config *runconfig.Config, seed int64, detail engine.Detail, newPace func() pace) (engine.Report, error) {
	var cancel context.CancelFunc
	v.ctx, cancel = context.WithCancel(context.Background())
	r := v.run
	r.NewLibrary = v.newLibrary
	r.Prepare(config, seed, detail)
	v.Servers = r.Boot()
	v.pace = newPace()
	r.Begin(v, r.Plan())
	v.runUntil(func() bool { return r.Over() || v.err != nil })
	report, err := r.Conclude()

	r.Stage.Close()
	v.pace.stir()
	cancel()
	v.finishCalls()
	for _, g := range v.guests {
		close(g.jobs)
	}
	v.pace.close()
	return report, cmp.Or(v.err, err)
}

func (v *visit) newLibrary(host *engine.Host) engine.Library {
	if v.run.Config.Recipe(host.ID).Name != v.check.Recipe.Name {
		return nil
	}
	g := &guest{visit: v, host: host, ring: host.Ring(nil)}
	g.jobs = make(chan func(), 1)
	go g.work()
	g.thaw.Init(&host.Node.Clock, g.catchUp)
	v.guests = append(v.guests, g)
	return g
}

// Rewired implements engine.Servers. It tells the guests' dialers, which cannot ask the loop.
func (v *visit) Rewired() {
	v.pace.stir()
	for _, g := range v.guests {
		var refusing uint32
		for _, id := range g.ring {
			node := v.Node(id)
			if v.run.Net.Refuses(&g.host.Node, node) || v.Role(id) == ensemble.Down && !v.run.Net.Holds(node, &g.host.Node) {
				refusing |= 1 << id
			}
		}
		g.refusing.Store(refusing)
	}
}

// runUntil takes the guests in a fixed order, whichever of their goroutines was first.
func (v *visit) runUntil(done func() bool) {
	v.pace.run(func() bool {
		for _, g := range v.guests {
			if len(g.backlog) > 0 {
				g.catchUp()
			}
		}
		return done()
	})
}

// finishCalls lets the calls that are still under way, such as a crashed client's, come
// to an end. Go cannot end a goroutine, and one that retries might spin on a closed connection.
func (v *visit) finishCalls() {
	busy := func() bool { return slices.ContainsFunc(v.guests, func(g *guest) bool { return g.busy }) }
	if !busy() || v.run.RealTime {
		return
	}
	for _, g := range v.guests {
		g.crashed.Store(false)
		v.Expire(g.link.Session)
	}
	deadline := v.run.Loop.Now() + time.Minute
	v.runUntil(func() bool { return !busy() || v.run.Loop.Now() > deadline })
}
