package realzk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/zkraw"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// gateway is the far end of one client's connection. It takes a server's place on the simulated
// network, passes everything on to the real server, and records it in the journal.
type gateway struct {
	trial  *Trial
	end    *ensemble.End
	server ensemble.ID
	// conn, record and password are nil until the server has accepted the handshake.
	conn     *zkraw.Conn
	record   *connection
	password []byte
	cancel   context.CancelFunc
	closed   bool
	// logins are those that the real server has been sent.
	logins *znode.Logins
	// pending are the calls that have no reply yet. A nil entry is the closeSession that expire has sent.
	pending []*entry
}

// Receive implements network.Handler. It ignores errors in writing, since relay meets the same failure when it reads.
func (g *gateway) Receive(m *ensemble.Message) {
	switch t := g.trial; {
	case m.Kind == ensemble.Ping:
		_ = g.conn.Ping()
	case t.frozen():
		held := *m
		g.hold(func() { g.Receive(&held) })
	case m.Kind == ensemble.Connect:
		hello := jute.Hello{Seen: m.Zxid, Timeout: m.Timeout, Session: m.Call.Session}
		if earlier := t.servers.newest[hello.Session]; earlier != nil {
			hello.Password = earlier.password
		}
		handshake := &entry{call: m.Call, sent: t.run.Now()}
		var ctx context.Context
		ctx, g.cancel = context.WithCancel(t.ctx)
		t.workers.Go(func() { g.relay(ctx, hello, handshake) })
	default:
		m.Call.Session = g.record.handshake.call.Session
		g.pending = append(g.pending, t.journal.add(m.Call, g.record, t.run.Now()))
		for _, secret := range m.Call.Logins.SecretsSince(g.logins) {
			_ = g.conn.SendLogin(secret)
		}
		g.logins = m.Call.Logins
		_ = g.conn.Send(m.Call.Request)
	}
}

// Closed implements network.Handler.
func (g *gateway) Closed() {
	if g.cancel != nil {
		g.cancel()
	}
	if slices.Contains(g.pending, nil) {
		g.trial.run.Retract(faults.Expire)
	}
	g.conn, g.pending, g.closed = nil, nil, true
	g.end.Close()
}

// hold puts something off until the run has been judged.
func (g *gateway) hold(f func()) {
	g.trial.held = append(g.trial.held, func() {
		if !g.closed {
			f()
		}
	})
}

// relay has a goroutine of its own, and lasts as long as the real connection.
func (g *gateway) relay(ctx context.Context, hello jute.Hello, handshake *entry) {
	t := g.trial
	post := func(f func()) {
		t.post(func() {
			if ctx.Err() == nil {
				f()
			}
		})
	}
	defer post(g.Closed)
	conn, err := t.cluster.dial(ctx, t.area, g.server, hello)
	if err != nil {
		post(func() { g.handshakeFailed(err) })
		return
	}
	context.AfterFunc(ctx, conn.Close)
	var createdAt znode.Reply
	if hello.Session == 0 {
		if createdAt, err = conn.Do(newSentinel(conn.Session)); err != nil || createdAt.Failure() != znode.OK {
			post(func() { t.abortIfRefused(err) })
			return
		}
	}
	post(func() { g.welcome(conn, handshake, createdAt.Zxid) })
	for {
		reply, err := conn.Receive()
		if err != nil {
			return
		}
		post(func() { g.fromServer(reply) })
	}
}

func (g *gateway) handshakeFailed(err error) {
	switch t := g.trial; {
	case errors.Is(err, zkraw.ErrExpired):
		g.end.Send(ensemble.Message{Kind: ensemble.Connected})
	case t.run.Calm() && !errors.Is(err, errSilent):
		t.turnedAway++
	}
}

func (g *gateway) welcome(conn *zkraw.Conn, handshake *entry, createdAt znode.Zxid) {
	t := g.trial
	if t.frozen() {
		g.Closed()
		return
	}
	handshake.call.Session, handshake.call.Reply.Zxid, handshake.answered = conn.Session, createdAt, t.run.Now()
	g.conn, g.record, g.password = conn, t.journal.connect(handshake, g.server), conn.Password
	t.servers.newest[conn.Session] = g
	if handshake.call.Op == znode.CreateSession {
		t.run.Events.Emit(event.OfServer(handshake.call, int(g.server), nil))
	}
	g.end.Send(ensemble.Message{Kind: ensemble.Connected, Session: conn.Session, Timeout: conn.Timeout})
}

func (g *gateway) fromServer(reply *jute.Reply) {
	switch t := g.trial; {
	case reply.Xid == jute.XidPing:
		g.end.Send(ensemble.Message{Kind: ensemble.Pong})
	case t.frozen():
		g.hold(func() { g.fromServer(reply) })
	case reply.Xid == jute.XidEvent:
		g.record.events = append(g.record.events, notice{reply.Event, t.run.Now()})
		g.end.Send(ensemble.Message{Kind: ensemble.Notification, Event: reply.Event})
	case reply.Xid > 0:
		g.answer(reply, t.run.Now())
	}
}

func (g *gateway) answer(reply *jute.Reply, now time.Duration) {
	asked := g.pending[0]
	switch g.pending = g.pending[1:]; {
	case asked == nil:
		g.Closed() // as a server does when a session expires
	case reply.Refusal != 0 && (g.trial.cluster.local == nil || !reply.Err.Answered()): // only servers of our own have no ACLs but the run's
		g.trial.abortIfRefused(reply.Refusal)
	default:
		asked.call.Reply, asked.answered, asked.eventsBefore = reply.Reply, now, len(g.record.events)
		g.trial.tellWrites()
		g.trial.run.Reach(asked.call, faults.Committed)
		g.end.Send(ensemble.Message{Kind: ensemble.Response, Call: asked.call})
	}
}

// expire closes the session without telling its client, to which that looks like an expiry.
func (g *gateway) expire() bool {
	if g == nil || g.conn == nil || slices.Contains(g.pending, nil) {
		return false
	}
	g.pending = append(g.pending, nil)
	_ = g.conn.Send(znode.Request{Op: znode.CloseSession})
	return true
}

func (t *Trial) abortIfRefused(err error) {
	if _, refused := errors.AsType[jute.Status](err); refused {
		t.Abort(fmt.Errorf("the cluster refuses a call: %w", err))
	}
}
