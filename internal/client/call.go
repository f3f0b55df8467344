package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Call is one request of a process.
type Call struct {
	znode.Call
	// Refusal is a real server's error that has no znode.Code, such as zk.ErrNoAuth.
	// A host sets it, and then feeds any code that is not Answered.
	Refusal error
	// Rule and Own are set when the recipe will see only what the rule makes of a listing.
	Rule recipes.Rule
	Own  string

	process *Process `state:"-"`
	acquire *Acquire
	// reply is nil when no server answered.
	reply *znode.Reply
	err   znode.Code
	done  bool
	// watch is set if the call left one. Usually it is ownWatch, which saves an allocation.
	watch    *watch
	ownWatch watch
}

// Fired reports whether the call is over. An engine need not send one that is.
func (c *Call) Fired() bool { return c.done }

// Read implements recipes.Stat.
func (c *Call) Read() zk.Stat {
	if c.reply == nil || c.reply.Node == nil {
		return zk.Stat{}
	}
	stat, looks := c.reply.Node.Stat(), &c.process.Looks
	if looks.Stats&(1<<c.Op) == 0 {
		c.process.emit(event.StatRead, c)
	}
	looks.Identity, looks.Stats = true, looks.Stats|1<<c.Op
	looks.ParentStats = looks.ParentStats || stat.Cversion != 0
	return stat
}

// Version implements recipes.Stat.
func (c *Call) Version() int32 {
	if c.reply == nil || c.reply.Node == nil {
		return 0
	}
	c.process.Looks.Versions |= 1 << c.Op
	return c.reply.Node.Stat().Version
}

func (p *Process) newCall(request *znode.Request, acquire *Acquire) *Call {
	p.lastCall++
	call := p.pool.calls.New()
	call.process, call.acquire = p, acquire
	call.Request, call.Caller = *request, znode.Caller{Client: p.id, Call: p.lastCall}
	if acquire != nil {
		call.Caller.Acquire, acquire.lastCall = acquire.ID, call
	}
	p.calls = append(p.calls, call)
	p.emit(event.Called, call)
	return call
}

// finish ends a call. The reply is nil if no server answered.
func (p *Process) finish(call *Call, reply *znode.Reply, err znode.Code) {
	p.calls = slab.Without(p.calls, slices.Index(p.calls, call))
	call.done, call.reply, call.err = true, reply, err
	if reply == nil {
		return
	}
	call.err = reply.Err
	h := p.handle
	if watch, set := znode.WatchSetBy(&call.Request, reply.Err); set {
		call.watch = h.listen(watch, call)
	}
	if call.acquire != nil && reply.Err.Answered() {
		call.acquire.Answered(h.session)
	}
}

// do makes a call under the profile's retry policy. The call is nil unless a
// server answered it.
func (h *Handle) do(request *znode.Request) (*Call, error) { return h.doThrough(request, nil, "") }

func (h *Handle) doThrough(request *znode.Request, rule recipes.Rule, own string) (call *Call, err error) {
	if !valid(request) {
		h.p.enter()
		h.p.refuse(request, "InvalidPath")
		return nil, zk.ErrInvalidPath
	}
	if !h.p.Profile.Retries || h.p.thread().retrying {
		return h.try(request, rule, own)
	}
	err = h.Retry(func() (err error) {
		call, err = h.try(request, rule, own)
		return err
	})
	return call, err
}

// refuse tells the story of a call that fails before it is queued.
func (p *Process) refuse(request *znode.Request, why string) {
	if p.Events == nil || !p.Events.Narrated || p.stopped {
		return
	}
	call := request.Unguarded()
	e := event.Event{Kind: event.Unsent, Client: p.id}
	e.Text = fmt.Sprintf("gets %s from %s (never sent)", why, strings.TrimSpace(call.Op.String()+" "+call.Path))
	if acquire := p.thread().acquire(); acquire != nil {
		e.Acquire.ID = acquire.ID
	}
	p.Events.Emit(e)
}

func valid(request *znode.Request) bool {
	for i := range request.Ops {
		if !valid(&request.Ops[i]) {
			return false
		}
	}
	return request.Op == znode.Multi || znode.ValidPath(request.Path, request.Sequential())
}

func (h *Handle) try(request *znode.Request, rule recipes.Rule, own string) (*Call, error) {
	p := h.p
	t := p.thread()
	if h.dead {
		p.refuse(request, "SessionExpired")
		return nil, zk.ErrSessionExpired
	}
	call := p.newCall(request, t.acquire())
	call.Rule, call.Own, call.Caller.Lingering = rule, own, t.startedIn != nil && t.startedIn != call.acquire
	p.host.Send(call)
	if err := p.block(recipes.Limit{Cancel: t.interrupt}, call); err != nil {
		return nil, err
	}
	if !call.err.Answered() {
		return nil, cmp.Or(call.Refusal, call.err.Err())
	}
	return call, call.err.Err()
}

// Retry implements recipes.Client. As in Curator, nested loops share one count.
func (h *Handle) Retry(f func() error) error {
	if !h.p.Profile.Retries {
		return f()
	}
	t := h.p.thread()
	if h.state != zk.StateHasSession {
		patience := h.p.StartTimer(Supervision, curatorConnectionTimeout)
		err := h.AwaitSession(recipes.Limit{Deadline: patience, Cancel: t.interrupt})
		patience.Stop()
		if errors.Is(err, recipes.ErrCancelled) { // after a timeout it goes on regardless
			return err
		}
	}
	if !t.retrying {
		t.retrying, t.retries = true, 0
		defer func() { t.retrying = false }()
	}
	for {
		err := f()
		if !recipes.IsTransient(err) {
			return err
		}
		t.retries++
		if !CuratorBackoff(h, t.retries-1, t.interrupt) {
			return err
		}
	}
}

// Interruptibly implements recipes.Client.
func (h *Handle) Interruptibly(cancel recipes.Signal, f func() error) error {
	t := h.p.thread()
	outer := t.interrupt
	t.interrupt = cancel
	defer func() { t.interrupt = outer }()
	return f()
}
