// Package wired joins real clients to the simulated network, by translating
// between ZooKeeper's packets and the network's messages.
package wired

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/jute"
	"github.com/zksim/zksim/internal/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
)

// Socket is the way to a client. Its methods must not block, nor keep their argument.
type Socket interface {
	Deliver(packets []byte)
	// HangUp ends the stream, after what has been delivered.
	HangUp()
}

// Tap follows a line.
type Tap interface {
	// Sending is told of each call, the handshake included, and says how long to hold
	// it back. Later calls wait behind it, but pings do not.
	Sending(*Line, *znode.Call) time.Duration
	// Received is told of each message once the socket has it.
	Received(*Line, *ensemble.Message)
	// Ended is told once, whichever end has closed the line.
	Ended(*Line)
}

// Line is one connection of a real client. It belongs to the loop.
type Line struct {
	End    *ensemble.End
	Server ensemble.ID
	// Session is set once a server has accepted the handshake.
	Session znode.SessionID

	socket         Socket
	tap            Tap
	greeted, ended bool
	// waiting are the requests that have no reply yet, oldest first.
	waiting []waiting
	buffer  []byte
	// held are the calls that wait for release.
	held    []ensemble.Message
	release loop.Timer
}

type waiting struct {
	request *jute.Request
	// refusal, if set, is the answer. It has to wait for the replies before it.
	refusal jute.Status
}

// Dial opens a line from a client's machine.
func Dial(net *ensemble.Network, from, to *ensemble.Node, server ensemble.ID, socket Socket, tap Tap) *Line {
	l := &Line{Server: server, socket: socket, tap: tap}
	l.End = net.Dial(from, to, l)
	l.release.Init(&from.Clock, l.sendHeld)
	return l
}

// Packet takes the body of a packet of the client's, or nil at the end of its stream.
func (l *Line) Packet(body []byte) {
	switch {
	case l.ended:
	case body == nil:
		l.Closed()
	case !l.greeted:
		l.greet(body)
	default:
		l.request(body)
	}
}

func (l *Line) greet(body []byte) {
	l.greeted = true
	var hello jute.Hello
	switch err := hello.Decode(body); {
	case err != nil:
		l.Closed()
	case hello.Session != 0 && !bytes.Equal(hello.Password, password(hello.Session)):
		l.Receive(&ensemble.Message{Kind: ensemble.Connected})
	default:
		greeting := ensemble.Hello{Resume: hello.Session != 0, Session: hello.Session, Timeout: hello.Timeout, Seen: hello.Seen}
		l.send(greeting.Message(znode.Caller{}))
	}
}

// password keeps a client from taking over a session by mistake. It is no secret.
func password(session znode.SessionID) []byte {
	sum := sha256.Sum256([]byte(session.String()))
	return sum[:16]
}

func (l *Line) request(body []byte) {
	request := &jute.Request{}
	if request.Decode(body) != nil || l.Session == 0 {
		l.Closed()
		return
	}
	if request.Opcode == jute.OpPing {
		l.End.Send(ensemble.Message{Kind: ensemble.Ping})
		return
	}
	refusal := refuse(request)
	if l.waiting = append(l.waiting, waiting{request, refusal}); refusal == 0 {
		l.send(ensemble.Message{Kind: ensemble.Request, Call: &znode.Call{Request: request.Request}})
	} else if len(l.waiting) == 1 {
		l.deliver(l.appendRefusals(l.buffer))
	}
}

func (l *Line) send(m ensemble.Message) {
	delay := l.tap.Sending(l, m.Call)
	if delay == 0 && len(l.held) == 0 {
		l.End.Send(m)
	} else if l.held = append(l.held, m); len(l.held) == 1 {
		l.release.Reset(delay)
	}
}

func (l *Line) sendHeld() {
	for _, m := range l.held {
		l.End.Send(m)
	}
	l.held = l.held[:0]
}

// refuse gives the error for a request that the ensemble would not honour in full, or 0.
func refuse(r *jute.Request) jute.Status {
	if r.Op == znode.NoOp || r.Op == znode.Check || len(r.Persistent) > 0 {
		return jute.Unimplemented
	}
	for i := range r.Ops {
		if refusal := refuseCreate(&r.Forms[i], &r.Ops[i]); refusal != 0 {
			return refusal
		}
	}
	return refuseCreate(&r.Form, &r.Request)
}

func refuseCreate(form *jute.Form, r *znode.Request) jute.Status {
	switch {
	case r.Op != znode.Create:
		return 0
	case form.Opcode == jute.OpCreateTTL: // as a server does unless extended types are enabled
		return jute.Unimplemented
	case !slices.Contains(form.ACL, zk.ACL{Perms: zk.PermAll, Scheme: "world", ID: "anyone"}):
		return jute.InvalidACL
	default:
		return 0
	}
}

func (l *Line) appendRefusals(packets []byte) []byte {
	for ; len(l.waiting) > 0 && l.waiting[0].refusal != 0; l.waiting = slices.Delete(l.waiting, 0, 1) {
		reply := jute.Reply{Xid: l.waiting[0].request.Xid, Refusal: l.waiting[0].refusal}
		packets = reply.Append(packets, nil)
	}
	return packets
}

func (l *Line) deliver(packets []byte) {
	l.socket.Deliver(packets)
	l.buffer = packets[:0]
}

// Receive implements network.Handler.
func (l *Line) Receive(m *ensemble.Message) {
	expired := m.Kind == ensemble.Connected && m.Timeout == 0
	switch {
	case expired:
		l.deliver((&jute.Welcome{Password: make([]byte, 16)}).Append(l.buffer))
	case m.Kind == ensemble.Connected:
		l.Session = m.Session
		l.deliver((&jute.Welcome{Timeout: m.Timeout, Session: m.Session, Password: password(m.Session)}).Append(l.buffer))
	case m.Kind == ensemble.Notification:
		l.deliver(jute.Notification(m.Event).Append(l.buffer, nil))
	case m.Kind == ensemble.Pong:
		l.deliver((&jute.Reply{Xid: jute.XidPing}).Append(l.buffer, nil))
	default:
		request := l.waiting[0].request
		l.waiting = slices.Delete(l.waiting, 0, 1)
		reply := jute.Reply{Xid: request.Xid, Reply: m.Call.Reply}
		l.deliver(l.appendRefusals(reply.Append(l.buffer, request)))
	}
	if l.tap.Received(l, m); expired {
		l.Closed()
	}
}

// Closed ends the line, at both ends.
func (l *Line) Closed() {
	if !l.ended {
		l.ended = true
		l.End.Close()
		l.socket.HangUp()
		l.tap.Ended(l)
	}
}

// Ended reports whether the line has been closed.
func (l *Line) Ended() bool { return l.ended }
