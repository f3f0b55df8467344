package jute

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Status is an error code on the wire.
type Status int32

// The statuses with which a server refuses a request, whatever its tree holds but for ACLs.
const (
	MarshallingError Status = -5
	Unimplemented    Status = -6
	NoAuth           Status = -102
	InvalidACL       Status = -114
	AuthFailed       Status = -115
	LocalSession     Status = -120
	NeedsAuth        Status = -124
	QuotaExceeded    Status = -125
	Throttled        Status = -127
)

var refusalNames = map[Status]string{
	Unimplemented: "Unimplemented", NoAuth: "NoAuth", InvalidACL: "InvalidACL", AuthFailed: "AuthFailed",
	MarshallingError: "MarshallingError", NeedsAuth: "SessionClosedRequireAuth", QuotaExceeded: "QuotaExceeded",
	LocalSession: "EphemeralOnLocalSession", Throttled: "ThrottledOp",
}

func (s Status) Error() string { return cmp.Or(refusalNames[s], fmt.Sprintf("error %d", int32(s))) }

var statuses = []Status{
	znode.OK: 0, znode.NoNode: -101, znode.NodeExists: -110, znode.BadVersion: -103, znode.NotEmpty: -111,
	znode.NoChildrenForEphemerals: -108, znode.BadArguments: -8, znode.RuntimeInconsistency: -2, znode.NoWatcher: -121,
	znode.NoAuth: NoAuth, znode.InvalidACL: InvalidACL, znode.Unimplemented: Unimplemented,
	znode.ConnectionLoss: -4, znode.NoServer: -4, znode.SessionExpired: -112, znode.SessionMoved: -118, znode.SocketError: -4,
}

// Reply is any packet of a server's after its Welcome.
type Reply struct {
	Xid int32
	znode.Reply
	// Refusal is such a status, also from inside a multi. If it has no znode.Code, Err is ConnectionLoss.
	Refusal Status
	// Event is set when Xid is XidEvent.
	Event znode.Event
}

// XidOf is the xid with which a packet's body begins, or 0 if it is too short.
func XidOf(body []byte) int32 {
	if len(body) < 4 {
		return 0
	}
	return int32(binary.BigEndian.Uint32(body))
}

// Notification is the packet that tells of an event.
func Notification(event znode.Event) *Reply {
	return &Reply{Xid: XidEvent, Reply: znode.Reply{Zxid: -1}, Event: event}
}

// Append adds the packet to packets. The request that it answers may be nil if the reply has no body.
func (r *Reply) Append(packets []byte, to *Request) []byte {
	return encode(packets, func(c *codec) { r.record(c, to) })
}

// Decode reads a packet's body into a zero Reply.
func (r *Reply) Decode(body []byte, to *Request) error {
	return decode(body, func(c *codec) { r.record(c, to) })
}

func (r *Reply) record(c *codec, to *Request) {
	c.int(&r.Xid)
	c.long((*int64)(&r.Zxid))
	r.status(c, &r.Err)
	switch {
	case r.Err != znode.OK || r.Refusal != 0:
	case r.Xid == XidEvent:
		kind, state := int32(r.Event.Type), int32(zk.StateSyncConnected)
		c.int(&kind)
		c.int(&state)
		c.string(&r.Event.Path)
		if kind < 0 || kind > int32(znode.NodeChildrenChanged) {
			c.fail("it tells of an unknown kind of event")
		} else {
			r.Event.Type = znode.EventType(kind)
		}
	case to == nil:
	case to.Opcode == OpMulti || to.Opcode == OpMultiRead:
		r.multi(c, to)
	default:
		c.result(to.Opcode, &r.Reply)
	}
}

func (r *Reply) status(c *codec, code *znode.Code) {
	status := cmp.Or(statuses[*code], r.Refusal)
	c.int((*int32)(&status))
	if !c.reading {
		return
	}
	i := slices.Index(statuses, status)
	if i < 0 {
		r.Refusal, r.Err = status, znode.ConnectionLoss
	} else if *code = znode.Code(i); code.IsRefusal() {
		r.Refusal = status
	}
}

// multi reads or writes every result or, if one write failed, an error in the place of each.
func (r *Reply) multi(c *codec, to *Request) {
	failed := to.Op == znode.Multi && r.Failure() != znode.OK
	for i := 0; ; i++ {
		header := lastPart
		switch {
		case i >= len(r.Results):
		case failed || r.Results[i].Err != znode.OK:
			header = partHeader{opcode: opError, status: statuses[r.Results[i].Err]}
		case to.Ops[i].Op != znode.Create:
			header = partHeader{opcode: to.Forms[i].Opcode}
		case to.Ops[i].Flags == zk.FlagContainer || to.Ops[i].HasTTL():
			header = partHeader{opcode: OpCreate2}
		default:
			header = partHeader{opcode: OpCreate}
		}
		if !c.part(&header) {
			break
		}
		if c.reading {
			r.Results = append(r.Results, znode.Reply{})
		}
		if header.opcode == opError {
			r.status(c, &r.Results[i].Err)
		} else {
			c.result(header.opcode, &r.Results[i])
		}
	}
	if len(r.Results) != len(to.Ops) {
		c.fail("it does not answer each operation of a multi")
	}
}

// result reads or writes the body of a successful operation's reply.
func (c *codec) result(opcode Opcode, r *znode.Reply) {
	var (
		stat  zk.Stat
		data  []byte
		names []string
		acl   []zk.ACL
	)
	if !c.reading && r.Node != nil {
		stat, data, acl = r.Node.Stat(), r.Node.Data(), r.Node.ACL()
	}
	switch opcode {
	case OpCreate, OpSync:
		c.string(&r.Path)
		return
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		c.string(&r.Path)
	case OpGetData:
		c.bytes(&data)
	case OpGetChildren, OpGetChildren2:
		if !c.reading {
			names = r.Node.AppendChildren(nil)
		}
		c.strings(&names)
	case OpGetACL:
		c.acl(&acl)
	case OpExists, OpSetData, OpSetACL:
	default:
		c.resultWithoutNode(opcode, r)
		return
	}
	if opcode != OpGetChildren {
		c.stat(&stat)
	}
	if c.reading && c.err == nil {
		if r.Node = znode.Observed(&stat, data, names); acl != nil {
			r.Node = r.Node.WithACL(acl, stat.Aversion)
		}
	}
}

func (c *codec) resultWithoutNode(opcode Opcode, r *znode.Reply) {
	switch opcode {
	case OpGetAllChildrenNumber:
		c.int(&r.Count)
	case OpAddWatch:
		c.int(new(int32)) // a status, which is always 0
	case OpGetEphemerals:
		list(c, &r.Results, func(node *znode.Reply) { c.string(&node.Path) })
	case OpWhoAmI:
		list(c, &r.Results, func(login *znode.Reply) {
			scheme, user, _ := strings.Cut(login.Path, ":")
			c.string(&scheme)
			if c.string(&user); c.reading {
				login.Path = scheme + ":" + user
			}
		})
	default:
	}
}

func (c *codec) stat(s *zk.Stat) {
	for _, v := range [...]*int64{&s.Czxid, &s.Mzxid, &s.Ctime, &s.Mtime} {
		c.long(v)
	}
	for _, v := range [...]*int32{&s.Version, &s.Cversion, &s.Aversion} {
		c.int(v)
	}
	c.long(&s.EphemeralOwner)
	c.int(&s.DataLength)
	c.int(&s.NumChildren)
	c.long(&s.Pzxid)
	const absurd = 1 << 26
	if c.reading && (uint32(s.DataLength) > absurd || uint32(s.NumChildren) > absurd) {
		c.fail("a size in its stat is out of range")
	}
}
