package replay

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// serve has the cluster carry out a step, and checks that it answers as before.
func (r *Replayer) serve(step *scenario.Step) error {
	// A server may get round to a connection after its client has gone on to a later one.
	// Resuming on it here would take the session from that one, which it did not do then.
	abandoned := step.Client != 0 && !step.Call.Op.IsWrite() && step.Conn < r.hosts[step.Client-1].lastConn
	if abandoned && step.Call.Op == znode.ResumeSession {
		return nil
	}
	if step.Call.Op == znode.CloseSession {
		r.collect(false)
		defer r.collect(true)
	}
	answer, err := r.send(step)
	if err != nil && abandoned {
		return nil // if the client heard the answer, that step diverges
	} else if err != nil {
		return fmt.Errorf("%v: %w", step.Call, err)
	}
	call := answer.Call
	if got := record.OutcomeOf(call); step.Outcome != nil && !got.Equal(step.Outcome) {
		return fmt.Errorf("the ensemble answers %v with %v, not %v", step.Call, got, step.Outcome)
	}
	call.Caller = znode.Caller{Client: step.Client, Conn: step.Conn, Call: step.ID}
	if step.Client != 0 && step.ID != 0 {
		h := &r.hosts[step.Client-1]
		h.served[step.ID] = call
		if step.ID <= len(h.calls) {
			call.Caller.Acquire = h.calls[step.ID-1].Caller.Acquire
		}
	}
	if call.Op.IsWrite() {
		if call.Reply.Failure() == znode.OK {
			r.tree, _, _ = r.tree.Write(step.Call, znode.Stamp{Session: step.Session}, nil)
			r.races.Follow(call.Op, answer.Changes, r.tree)
		}
		r.stamps.pair(step.Zxid, call.Reply.Zxid)
	}
	r.harness.Events.Emit(event.OfServer(call, step.Server, answer.Changes))
	return nil
}

func (r *Replayer) collect(together bool) {
	for _, in := range r.inboxes {
		in.collect(together)
	}
}

func (r *Replayer) send(step *scenario.Step) (Answer, error) {
	request := *step.Call
	if step.Client == 0 {
		if !request.Op.IsWrite() || request.Op == znode.CreateSession {
			return Answer{}, errors.New("needs a client")
		}
		if request.Op == znode.CloseSession {
			delete(r.newest, step.Session)
		}
		return r.write(step, func(request znode.Request) (Answer, error) { return r.cluster.Interfere(request, step.Session) })
	}

	h := &r.hosts[step.Client-1]
	conn := h.conns[step.Conn]
	switch {
	case request.Op == znode.CreateSession || request.Op == znode.ResumeSession:
		conn, answer, err := r.cluster.Connect(max(step.Server, 1), step.Session, request.Op == znode.ResumeSession)
		if err == nil {
			p := r.harness.Process(step.Client)
			in := &inbox{Conn: conn, lacksWatches: request.Op == znode.ResumeSession && p != nil && p.Handle().WatchList() != nil}
			h.conns[step.Conn], h.lastConn = in, max(h.lastConn, step.Conn)
			r.newest[step.Session], r.inboxes = in, append(r.inboxes, in)
		}
		return answer, err
	case request.Op == znode.SetWatches:
		watches := *request.Watches
		watches.Since = r.stamps.here(step.Since)
		request.Watches = &watches
		if conn != nil {
			conn.lacksWatches = false
		}
	case request.Op.IsWrite():
		// A read may be sent before the client asks, as a lagging server's answer
		// comes from the past. A write may not.
		if err := h.checkCall(step); err != nil {
			return Answer{}, fmt.Errorf("%s %w", r.config.Name(step.Client), err)
		}
		conn = r.newest[step.Session]
		if number, wrapped := wrappedNumber(step.Unguarded()); wrapped && conn != nil {
			return r.createWrapped(conn, request, number)
		}
	}
	if conn == nil {
		return Answer{}, errors.New("its connection was never opened, or its session has ended")
	}
	if request.Op.IsWrite() {
		return r.write(step, conn.Do)
	}
	return conn.Do(request)
}

// write makes a step's write. If the leader refused it for its timing, which writes that go one at a time
// cannot repeat, a write that always fails takes its place in the commit order.
func (r *Replayer) write(step *scenario.Step, do func(znode.Request) (Answer, error)) (Answer, error) {
	refusal, refused := r.refusal(step)
	if !refused {
		return do(*step.Call)
	}
	answer, err := do(znode.Request{Op: znode.Delete, Path: "/", Version: impossibleVersion})
	if err == nil {
		refusal.Zxid = answer.Call.Reply.Zxid
		answer.Call = &znode.Call{Request: *step.Call, Reply: refusal, Session: answer.Call.Session}
	}
	return answer, err
}

const impossibleVersion = -2

// refusal is the reply to a write that the cluster might carry out, though the step's leader did not or could not.
func (r *Replayer) refusal(step *scenario.Step) (reply znode.Reply, refused bool) {
	recorded := znode.OK
	if step.Outcome != nil {
		recorded = step.Outcome.Err
	}
	switch sweep := step.Call.Op == znode.SweepContainer; {
	case sweep && recorded != znode.OK: // no client can tell why a sweep has failed
		return znode.Reply{Err: recorded}, true
	case sweep && !slices.Contains(r.races.Sweepable(r.tree), step.Call.Path):
		_, reply, _ = r.tree.Write(step.Call, znode.Stamp{}, nil)
		return znode.Reply{Err: cmp.Or(reply.Err, znode.BadVersion)}, true
	case recorded == znode.NotEmpty:
		return r.races.Refusal(r.tree, step.Call, step.Session)
	default:
		return reply, false
	}
}

// wrappedNumber is the sequence number that a create got, if that was negative.
func wrappedNumber(step scenario.Step) (number int32, wrapped bool) {
	if step.Outcome == nil || step.Call.Op != znode.Create {
		return 0, false
	}
	n, err := strconv.ParseInt(strings.TrimPrefix(step.Outcome.Path, step.Call.Path), 10, 32)
	return int32(n), err == nil && n < 0
}

// createWrapped moves the counter for one create. The number only wraps while
// creates overlap in the leader's pipeline, and here they go one at a time.
func (r *Replayer) createWrapped(conn Conn, request znode.Request, number int32) (Answer, error) {
	dir, _ := znode.Split(request.Unguarded().Path)
	_, before := r.cluster.Interfere(znode.Request{Op: znode.SetCounter, Path: dir, Version: number}, 0)
	answer, err := conn.Do(request)
	_, after := r.cluster.Interfere(znode.Request{Op: znode.SetCounter, Path: dir, Version: math.MaxInt32}, 0)
	return answer, cmp.Or(before, err, after)
}
