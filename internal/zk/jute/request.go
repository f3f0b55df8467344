package jute

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Opcode is the kind of a request on the wire.
type Opcode int32

// The opcodes that this package can read the body of.
const (
	OpCreate               Opcode = 1
	OpDelete               Opcode = 2
	OpExists               Opcode = 3
	OpGetData              Opcode = 4
	OpSetData              Opcode = 5
	OpGetACL               Opcode = 6
	OpSetACL               Opcode = 7
	OpGetChildren          Opcode = 8
	OpSync                 Opcode = 9
	OpPing                 Opcode = 11
	OpGetChildren2         Opcode = 12
	OpCheck                Opcode = 13
	OpMulti                Opcode = 14
	OpCreate2              Opcode = 15
	OpCheckWatches         Opcode = 17
	OpRemoveWatches        Opcode = 18
	OpCreateContainer      Opcode = 19
	OpCreateTTL            Opcode = 21
	OpMultiRead            Opcode = 22
	OpAuth                 Opcode = 100
	OpSetWatches           Opcode = 101
	OpGetEphemerals        Opcode = 103
	OpGetAllChildrenNumber Opcode = 104
	OpSetWatches2          Opcode = 105
	OpAddWatch             Opcode = 106
	OpWhoAmI               Opcode = 107
	OpClose                Opcode = -11
	opError                Opcode = -1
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
	znode.CheckWatches: OpCheckWatches, znode.RemoveWatches: OpRemoveWatches, znode.AddWatch: OpAddWatch,
	znode.GetACL: OpGetACL, znode.SetACL: OpSetACL, znode.GetEphemerals: OpGetEphemerals, znode.GetAllChildrenNumber: OpGetAllChildrenNumber,
	znode.MultiRead: OpMultiRead, znode.WhoAmI: OpWhoAmI,
}

// Form is the part of an operation's encoding that a znode.Request does not hold.
type Form struct {
	Opcode Opcode
	// ACL belongs to a create or a setACL, and TTL to a create. A request that has been read has them in its Terms too.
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
}

// NewRequest picks the opcode whose reply says the most, such as create2 for a create. Its creates get the ACL, unless they have Terms.
func NewRequest(xid int32, operation znode.Request, acl []zk.ACL) *Request {
	r := &Request{Xid: xid, Form: formOf(&operation, acl), Request: operation}
	for i := range r.Ops {
		form := formOf(&r.Ops[i], acl)
		if form.Opcode == OpGetChildren2 { // which a multiRead does not take
			form.Opcode = OpGetChildren
		}
		r.Forms = append(r.Forms, form)
	}
	return r
}

func formOf(operation *znode.Request, acl []zk.ACL) Form {
	form := Form{Opcode: usualOpcodes[operation.Op]}
	if operation.Op == znode.Create || operation.Op == znode.SetACL {
		if form.ACL = acl; operation.Terms != nil {
			form.ACL, form.TTL = operation.Terms.ACL, operation.Terms.TTL
		}
	}
	switch watches := operation.Watches; {
	case operation.Op == znode.Create && operation.Flags == zk.FlagContainer:
		form.Opcode = OpCreateContainer
	case operation.Op == znode.Create && operation.HasTTL():
		form.Opcode = OpCreateTTL
	case watches != nil && len(watches.Persistent)+len(watches.Recursive) > 0:
		form.Opcode = OpSetWatches2
	}
	return form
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
	case OpMulti, OpMultiRead:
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
		c.acl(&form.ACL)
		c.int(&r.Flags)
		if form.Opcode == OpCreateTTL {
			c.long(&form.TTL)
		}
	case znode.SetACL:
		c.string(&r.Path)
		c.acl(&form.ACL)
		c.int(&r.Version)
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
	case znode.Sync, znode.GetACL, znode.GetEphemerals, znode.GetAllChildrenNumber:
		c.string(&r.Path)
	case znode.CheckWatches, znode.RemoveWatches, znode.AddWatch:
		c.string(&r.Path)
		c.int(&r.Flags)
	}
	if c.reading && (r.Op == znode.Create || r.Op == znode.SetACL) {
		r.Terms = znode.TermsOf(form.ACL, form.TTL)
	}
}

func (c *codec) acl(acl *[]zk.ACL) {
	list(c, acl, func(entry *zk.ACL) {
		c.int(&entry.Perms)
		c.string(&entry.Scheme)
		c.string(&entry.ID)
	})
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
		if !r.Op.MayContain(header.opcode.Op()) {
			c.fail("a multi may only create, delete, setData and check, and a multiRead only getData and getChildren")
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
		c.strings(&r.Watches.Persistent)
		c.strings(&r.Watches.Recursive)
	}
}
