package jute

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/protocol"
)

// Opcode is the kind of a request on the wire.
type Opcode int32

// The opcodes that this package can read the body of.
const (
	OpCreate          Opcode = 1
	OpDelete          Opcode = 2
	OpExists          Opcode = 3
	OpGetData         Opcode = 4
	OpSetData         Opcode = 5
	OpGetChildren     Opcode = 8
	OpSync            Opcode = 9
	OpPing            Opcode = 11
	OpGetChildren2    Opcode = 12
	OpCheck           Opcode = 13
	OpMulti           Opcode = 14
	OpCreate2         Opcode = 15
	OpCheckWatches    Opcode = 17
	OpRemoveWatches   Opcode = 18
	OpCreateContainer Opcode = 19
	OpCreateTTL       Opcode = 21
	OpAuth            Opcode = 100
	OpSetWatches      Opcode = 101
	OpSetWatches2     Opcode = 105
	OpClose           Opcode = -11
	opError           Opcode = -1
)

// The reserved xids. Any other xid is a client's count of its calls.
const (
	XidEvent int32 = -1
	XidPing  int32 = -2
	XidAuth  int32 = -4
)

// Op is the operation that an opcode asks for, or NoOp if it has nothing to do with the tree.
func (o Opcode) Op() znode.Op {
	switch o {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		return znode.Create
	case OpGetChildren:
		return znode.GetChildren
	case OpSetWatches2:
		return znode.SetWatches
	}
	for op, usual := range usualOpcodes {
		if usual == o && o != 0 {
			return znode.Op(op)
		}
	}
	return znode.NoOp
}

var usualOpcodes = [...]Opcode{
	znode.Exists: OpExists, znode.GetData: OpGetData, znode.GetChildren: OpGetChildren2, znode.Sync: OpSync,
	znode.SetWatches: OpSetWatches, znode.Create: OpCreate2, znode.Delete: OpDelete, znode.SetData: OpSetData,
	znode.Check: OpCheck, znode.Multi: OpMulti, znode.CloseSession: OpClose,
	znode.CheckWatches: OpCheckWatches, znode.RemoveWatches: OpRemoveWatches,
}

// Form is the part of an operation's encoding that a znode.Request does not hold.
type Form struct {
	Opcode Opcode
	// ACL and TTL belong to a create.
	ACL []zk.ACL
	TTL int64
}

// Request is any packet of a client's after its Hello. An auth has its scheme
// in Path and its secret in Data.
type Request struct {
	Xid int32
	Form
	znode.Request
	// Forms are those of a multi's operations.
	Forms []Form
	// Persistent are the watches of a setWatches2 that fire more than once.
	Persistent []string
}

// NewRequest picks the opcode whose reply says the most, such as create2 for a create. Its creates get the ACL.
func NewRequest(xid int32, operation znode.Request, acl []zk.ACL) *Request {
	r := &Request{Xid: xid, Form: formOf(&operation, acl), Request: operation}
	for i := range r.Ops {
		r.Forms = append(r.Forms, formOf(&r.Ops[i], acl))
	}
	return r
}

func formOf(operation *znode.Request, acl []zk.ACL) Form {
	switch {
	case operation.Op != znode.Create:
		return Form{Opcode: usualOpcodes[operation.Op]}
	case operation.Flags == zk.FlagContainer:
		return Form{Opcode: OpCreateContainer, ACL: acl}
	default:
		return Form{Opcode: OpCreate2, ACL: acl}
	}
}

// Append adds the packet to packets.
func (r *Request) Append(packets []byte) []byte { return encode(packets, r.record) }

// Decode reads a packet's body into a zero Request. Of an opcode that is not
// listed here it reads only the header.
func (r *Request) Decode(body []byte) error { return decode(body, r.record) }

func (r *Request) record(c *codec) {
	c.int(&r.Xid)
	c.int((*int32)(&r.Opcode))
	c.operation(&r.Form, &r.Request)
	switch r.Opcode {
	case OpMulti:
		r.multi(c)
	case OpSetWatches, OpSetWatches2:
		r.watchList(c)
	case OpAuth:
		var unused int32
		c.int(&unused)
		c.string(&r.Path)
		c.bytes(&r.Data)
	}
}

// operation reads or writes the arguments of an operation on one node.
func (c *codec) operation(form *Form, r *znode.Request) {
	if c.reading {
		r.Op = form.Opcode.Op()
	}
	switch r.Op {
	case znode.Create:
		c.string(&r.Path)
		c.bytes(&r.Data)
		list(c, &form.ACL, func(entry *zk.ACL) {
			c.int(&entry.Perms)
			c.string(&entry.Scheme)
			c.string(&entry.ID)
		})
		c.int(&r.Flags)
		if form.Opcode == OpCreateTTL {
			c.long(&form.TTL)
		}
	case znode.SetData:
		c.string(&r.Path)
		c.bytes(&r.Data)
		c.int(&r.Version)
	case znode.Delete, znode.Check:
		c.string(&r.Path)
		c.int(&r.Version)
	case znode.Exists, znode.GetData, znode.GetChildren:
		c.string(&r.Path)
		c.bool(&r.Watch)
	case znode.Sync:
		c.string(&r.Path)
	case znode.CheckWatches, znode.RemoveWatches:
		c.string(&r.Path)
		c.int(&r.Flags)
	}
}

func (r *Request) multi(c *codec) {
	for i := 0; ; i++ {
		header := lastPart
		if i < len(r.Forms) {
			header = partHeader{opcode: r.Forms[i].Opcode, status: null}
		}
		if !c.part(&header) {
			return
		}
		if c.reading {
			r.Forms, r.Ops = append(r.Forms, Form{Opcode: header.opcode}), append(r.Ops, znode.Request{})
		}
		if !header.opcode.Op().Has(protocol.InMulti) {
			c.fail("a multi may only create, delete, setData and check")
		}
		c.operation(&r.Forms[i], &r.Ops[i])
	}
}

// partHeader comes before each part of a multi or its reply, and after the last.
type partHeader struct {
	opcode Opcode
	done   bool
	status Status
}

var lastPart = partHeader{opError, true, null}

func (c *codec) part(h *partHeader) (more bool) {
	c.int((*int32)(&h.opcode))
	c.bool(&h.done)
	c.int((*int32)(&h.status))
	return !h.done && c.err == nil
}

func (r *Request) watchList(c *codec) {
	if c.reading {
		r.Watches = &znode.WatchList{}
	}
	c.long((*int64)(&r.Watches.Since))
	c.strings(&r.Watches.Data)
	c.strings(&r.Watches.Exist)
	c.strings(&r.Watches.Child)
	if r.Opcode == OpSetWatches2 {
		var recursive []string
		c.strings(&r.Persistent)
		c.strings(&recursive)
		if c.reading {
			r.Persistent = append(r.Persistent, recursive...)
		}
	}
}
