package ensemble

import (
	"fmt"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Kind is the type of a message.
type Kind uint8

// The kinds, with the fields of Message that each uses.
const (
	// Between a client and its server.
	Connect      Kind = iota // Call (CreateSession or ResumeSession), Timeout, Zxid last seen
	Connected                // Session, Timeout (0 when the session has expired)
	Request                  // Call; also from a follower to the leader, with Timeout for a new session
	Response                 // Call
	Notification             // Event
	Ping                     // also from the leader to a follower
	Pong                     // from a follower, with Touched

	// Election.
	Vote // From, Role, Round, and the candidate's Leader, Epoch and Zxid

	// Discovery and synchronisation.
	FollowerInfo // From, the accepted Epoch
	LeaderInfo   // the new Epoch
	AckEpoch     // the current Epoch, the last Zxid, Again
	Diff         // Txns
	Trunc        // the Zxid to keep
	Snap         // Txns: the whole history stands for a snapshot of it
	NewLeader    // Epoch
	AckNewLeader
	UpToDate

	// Broadcast.
	Proposal    // Txn
	Ack         // Zxid
	Commit      // Zxid
	Synced      // Call
	Revalidate  // Call, Timeout
	Revalidated // Call, Timeout (0 when the session has expired)

	// Between an observer and the leader.
	ObserverInfo // as FollowerInfo
	Inform       // Txn
)

var kindNames = [...]string{
	"CONNECT", "CONNECTED", "REQUEST", "RESPONSE", "NOTIFICATION", "PING", "PONG", "VOTE",
	"FOLLOWERINFO", "LEADERINFO", "ACKEPOCH", "DIFF", "TRUNC", "SNAP", "NEWLEADER", "ACKNEWLEADER",
	"UPTODATE", "PROPOSAL", "ACK", "COMMIT", "SYNC", "REVALIDATE", "REVALIDATED", "OBSERVERINFO", "INFORM",
}

func (k Kind) String() string { return kindNames[k] }

// Message is anything that one node sends another.
type Message struct {
	Kind         Kind
	From, Leader ID
	Role         Role
	// Again marks an AckEpoch for an epoch accepted before. It cannot count
	// towards a quorum, or two leaders could share the epoch.
	Again        bool
	Round, Epoch uint32
	Zxid         znode.Zxid
	Session      znode.SessionID
	Timeout      time.Duration
	Call         *znode.Call
	Txn          *Txn
	Event        znode.Event
	Txns         []*Txn
	Touched      []znode.SessionID
}

// IsHeartbeat reports whether m is a ping or the answer to one.
func (m *Message) IsHeartbeat() bool { return m.Kind == Ping || m.Kind == Pong }

func (m *Message) String() string { return strings.TrimSpace(m.Kind.String() + " " + m.details()) }

func (m *Message) details() string {
	switch m.Kind {
	case Connect:
		if m.Call.Op == znode.CreateSession {
			return fmt.Sprintf("new session, timeout %v", m.Timeout)
		}
		return fmt.Sprintf("session %v, seen %v", m.Call.Session, m.Zxid)
	case Connected, Revalidated:
		if m.Timeout == 0 {
			return "expired"
		}
		return fmt.Sprintf("session %v, timeout %v", m.Session, m.Timeout)
	case Request:
		return m.Call.String()
	case Response:
		return describeReply(&m.Call.Reply)
	case Notification:
		return m.Event.String()
	case Vote:
		if m.Leader == 0 {
			return fmt.Sprintf("for nobody, round %d %v", m.Round, m.Role)
		}
		return fmt.Sprintf("for %v (epoch %d, zxid %v) round %d %v", m.Leader, m.Epoch, m.Zxid, m.Round, m.Role)
	case FollowerInfo, ObserverInfo, LeaderInfo, NewLeader:
		return fmt.Sprintf("epoch %d", m.Epoch)
	case AckEpoch:
		return fmt.Sprintf("epoch %d, zxid %v", m.Epoch, m.Zxid)
	case Diff, Snap:
		return fmt.Sprintf("%d txns", len(m.Txns))
	case Trunc, Ack, Commit:
		return m.Zxid.String()
	case Proposal, Inform:
		return m.Txn.String()
	case Revalidate:
		return "session " + m.Call.Session.String()
	default:
		return ""
	}
}

func describeReply(reply *znode.Reply) string {
	return strings.TrimSpace(fmt.Sprintf("%v at %v %s", reply.Failure(), reply.Zxid, reply.Path))
}

// Txn is an entry of the log. What it does never changes once proposed.
type Txn struct {
	Zxid znode.Zxid
	// Call is the write, and holds the reply that the leader worked out.
	Call *znode.Call
	// Origin is the server whose client awaits that reply, or 0.
	Origin ID
	// Tree is the result of applying this txn to the log before it. Every server
	// that has this txn would compute the same, so the leader does it once.
	Tree    znode.Tree
	Changes []znode.Event

	timeout   time.Duration // of the session that it creates
	oneChange [1]znode.Event
	// past is set once compaction may drop the txns before this one.
	past *past
}

func (t *Txn) String() string {
	text := fmt.Sprintf("%v %v", t.Zxid, &t.Call.Request)
	if t.Call.Op == znode.CreateSession || t.Call.Op == znode.CloseSession {
		text += " " + t.Call.Session.String()
	}
	if failure := t.Call.Reply.Failure(); failure != znode.OK {
		text += " fails: " + failure.String()
	}
	return text
}

// Hello is a client's handshake.
type Hello struct {
	// Resume returns to Session. Otherwise the session is new, and a replay may
	// use Session to give it the id that it had when it was recorded.
	Resume  bool
	Session znode.SessionID
	Timeout time.Duration
	Seen    znode.Zxid
}

// Message is the handshake. It fills in a new call to go with it.
func (h Hello) Message(call *znode.Call) Message {
	call.Op, call.Session = znode.ResumeSession, h.Session
	if !h.Resume {
		call.Op = znode.CreateSession
	}
	return Message{Kind: Connect, Call: call, Timeout: h.Timeout, Zxid: h.Seen}
}
