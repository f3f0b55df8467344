// Package remote joins real clients, which speak bytes, to the simulated network, by translating
// between ZooKeeper's packets and the network's messages.
package remote

import (
	"bytes"
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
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

// throttled is a Socket that can leave a client's packets unread.
type throttled interface{ Pause(bool) }

// framing is a Socket that cuts its own stream into packets. Garbled says why it has stopped doing so, unless the stream just ended.
type framing interface{ Garbled() error }

// window is how many requests a line may have outstanding before its socket is paused.
const window = 128

// Line is one connection of a real client. It belongs to the loop.
type Line struct {
	End    *ensemble.End
	Server ensemble.ID
	// Session is set once a server has accepted the handshake.
	Session znode.SessionID
	// Xid is the client's own number for its latest request.
	Xid int32
	// Refused is set once a request has asked for something that the ensemble does not have.
	Refused bool
	// OnRefusal, if set, is told of each packet that the line turns down, in the rest of a sentence that begins with the client's name.
	OnRefusal func(text string)

	// These belong to a Client. resuming is the session that the handshake named, and unanswered are the numbered calls.
	number     int
	timeout    time.Duration
	resuming   znode.SessionID
	unanswered []*znode.Call
	// confirming is set inside ConfirmPacket, and writing is the numbered call that the packet has turned out to be.
	confirming bool
	writing    *znode.Call

	socket Socket
	tap    Tap
	clock  *loop.Clock
	logins *znode.Logins
	// doomed is set by a request after which a server reads no more.
	greeted, doomed, ended bool
	// unread are the packets that wait for the handshake's answer, or for a frozen client to thaw.
	unread          [][]byte
	thawing, paused bool
	// waiting are the requests that have no reply yet, oldest first.
	waiting []waiting
	pings   int
	// decoded and buffer are the memory of the latest request and of the latest replies.
	decoded jute.Request
	buffer  []byte
	// held are the calls that wait for release.
	held    []ensemble.Message
	release loop.Timer
}

type waiting struct {
	request jute.Request
	// refusal, if it has a status, is the answer. It has to wait for the replies before it.
	refusal refusal
}

// Dial opens a line from a client's machine.
func Dial(net *ensemble.Network, from, to *ensemble.Node, server ensemble.ID, socket Socket, tap Tap) *Line {
	l := &Line{Server: server, socket: socket, tap: tap, clock: &from.Clock}
	l.End = net.Dial(from, to, l)
	l.release.Init(&from.Clock, l.sendHeld)
	return l
}

// Packet takes the body of a packet of the client's, which it may keep, or nil at the end of its stream.
func (l *Line) Packet(body []byte) {
	if !l.ended {
		l.unread = append(l.unread, body)
		l.read()
	}
}

// ConfirmPacket is Packet for a client that is still in its write. It reports whether the write succeeds. It does not
// if the connection has ended, be it by a fault that this very packet has brought on, and the line is then closed.
func (l *Line) ConfirmPacket(body []byte) bool {
	l.confirming = true
	l.Packet(body)
	if l.End.Ended() {
		l.Closed()
	}
	l.confirming, l.writing = false, nil
	return !l.ended
}

// Fire goes on reading once a frozen client has thawed.
func (l *Line) Fire() {
	l.thawing = false
	l.read()
}

// read handles the packets that need wait no longer.
func (l *Line) read() {
	for len(l.unread) > 0 && !l.thawing {
		body := l.unread[0]
		l.thawing = l.clock.Postpone(l)
		if l.thawing || body != nil && l.greeted && l.Session == 0 {
			break
		}
		l.unread = slices.Delete(l.unread, 0, 1)
		switch {
		case body == nil:
			l.endOfStream()
		case !l.greeted:
			l.greet(body)
		case !l.doomed:
			l.request(body)
		}
	}
	full := !l.ended && (len(l.unread) > 0 || len(l.waiting)+l.pings >= window)
	if socket, ok := l.socket.(throttled); ok && full != l.paused {
		l.paused = full
		socket.Pause(full)
	}
}

func (l *Line) endOfStream() {
	if socket, ok := l.socket.(framing); ok && socket.Garbled() != nil {
		l.reject(socket.Garbled())
	}
	l.Closed()
}

// reject closes the line at a packet that cannot be read.
func (l *Line) reject(garbled error) {
	l.tell("sends what is " + garbled.Error() + "; its connection is closed")
	l.Closed()
}

func (l *Line) tell(refusal string) {
	if l.OnRefusal != nil {
		l.OnRefusal(refusal)
	}
}

func (l *Line) greet(body []byte) {
	l.greeted = true
	var hello jute.Hello
	if err := hello.Decode(body); err != nil {
		l.reject(err)
		return
	}
	if hello.Session != 0 && !bytes.Equal(hello.Password, password(hello.Session)) {
		hello.Session |= math.MinInt64 // no server has given out such an id
	}
	greeting := ensemble.Hello{Resume: hello.Session != 0, Session: hello.Session, Timeout: hello.Timeout, Seen: hello.Seen}
	l.send(greeting.Message(&znode.Call{}))
}

// password keeps a client from taking over a session by mistake. It is no secret.
func password(session znode.SessionID) []byte {
	sum := sha256.Sum256([]byte(session.String()))
	return sum[:16]
}

func (l *Line) request(body []byte) {
	request := &l.decoded
	*request = jute.Request{}
	if err := request.Decode(body); err != nil {
		l.reject(err)
		return
	}
	if request.Opcode == jute.OpPing {
		l.pings++
		l.End.Send(ensemble.Message{Kind: ensemble.Ping})
		return
	}
	refusal := refuse(request)
	if l.Xid = request.Xid; request.Opcode == jute.OpAuth && refusal.status == 0 {
		l.logIn(request)
		return
	}
	l.waiting, l.doomed = append(l.waiting, waiting{*request, refusal}), refusal.hangUp
	if refusal.status == 0 {
		l.send(ensemble.Message{Kind: ensemble.Request, Call: &znode.Call{Request: request.Request, Logins: l.logins}})
		return
	}
	l.Refused = true
	if l.tell(refusal.String()); len(l.waiting) == 1 {
		l.deliver(l.appendRefusals(l.buffer))
		l.closeIfDoomed()
	}
}

// logIn answers at once, as a server does: a login belongs to the connection, and waits for no earlier request.
func (l *Line) logIn(request *jute.Request) {
	if request.Path == "digest" {
		l.logins = l.logins.With(string(request.Data))
	}
	l.deliver((&jute.Reply{Xid: request.Xid}).Append(l.buffer, nil))
}

func (l *Line) send(m ensemble.Message) {
	delay := l.tap.Sending(l, m.Call)
	if delay == 0 && len(l.held) == 0 {
		l.End.Send(m)
		return
	}
	l.held = append(l.held, m)
	if len(l.held) == 1 {
		l.release.Reset(delay)
	}
}

func (l *Line) sendHeld() {
	for _, m := range l.held {
		l.End.Send(m)
	}
	l.held = l.held[:0]
}

func (l *Line) appendRefusals(packets []byte) []byte {
	for ; len(l.waiting) > 0 && l.waiting[0].refusal.status != 0; l.waiting = slices.Delete(l.waiting, 0, 1) {
		first := &l.waiting[0]
		packets = (&jute.Reply{Xid: first.request.Xid, Refusal: first.refusal.status}).Append(packets, nil)
	}
	return packets
}

func (l *Line) closeIfDoomed() {
	if l.doomed && len(l.waiting) == 0 {
		l.Closed()
	}
}

func (l *Line) deliver(packets []byte) {
	if l.confirming && l.End.Ended() {
		return // the write is about to fail, and no server answers what it has not been sent
	}
	l.socket.Deliver(packets)
	if cap(packets) <= backlogLimit {
		l.buffer = packets[:0]
	}
}

// Receive implements network.Handler.
func (l *Line) Receive(m *ensemble.Message) {
	switch {
	case m.Kind == ensemble.Connected && m.Timeout == 0:
		l.doomed = true
		l.deliver((&jute.Welcome{Password: make([]byte, 16)}).Append(l.buffer))
	case m.Kind == ensemble.Connected:
		l.Session = m.Session
		l.deliver((&jute.Welcome{Timeout: m.Timeout, Session: m.Session, Password: password(m.Session)}).Append(l.buffer))
	case m.Kind == ensemble.Notification:
		l.deliver(jute.Notification(m.Event).Append(l.buffer, nil))
	case m.Kind == ensemble.Pong:
		l.pings--
		l.deliver((&jute.Reply{Xid: jute.XidPing}).Append(l.buffer, nil))
	default:
		request := &l.waiting[0].request
		packets := (&jute.Reply{Xid: request.Xid, Reply: m.Call.Reply}).Append(l.buffer, request)
		l.waiting = slices.Delete(l.waiting, 0, 1)
		l.deliver(l.appendRefusals(packets))
	}
	l.tap.Received(l, m)
	l.closeIfDoomed()
	l.read()
}

// Closed ends the line, at both ends.
func (l *Line) Closed() {
	if !l.ended {
		l.ended, l.unread = true, nil
		l.End.Close()
		l.socket.HangUp()
		l.tap.Ended(l)
	}
}

// Ended reports whether the line has been closed.
func (l *Line) Ended() bool { return l.ended }
