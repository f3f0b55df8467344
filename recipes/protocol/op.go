package protocol

import "github.com/zksim/zksim/internal/names"

// Op is the kind of a request.
type Op uint8

// The operations. Each has a row in the table below.
const (
	NoOp Op = iota
	Exists
	GetData
	GetChildren
	Sync
	SetWatches
	ResumeSession
	Create
	Delete
	SetData
	Check
	Multi
	CreateSession
	CloseSession
	// SweepContainer is the leader's removal of an empty container.
	SweepContainer
	// SetCounter moves a node's sequence counter to Request.Version. It stands
	// for the two thousand million creates that would take it there or, if
	// that is negative, for those that would share the leader's pipeline at the limit.
	SetCounter
	// CheckWatches and RemoveWatches have the kind of watch in Request.Flags.
	CheckWatches
	RemoveWatches
	// AddWatch has PersistentMode or RecursiveMode in Request.Flags.
	AddWatch
	GetACL
	SetACL
	// GetEphemerals lists the session's nodes whose paths begin with Request.Path.
	GetEphemerals
	GetAllChildrenNumber
	// MultiRead has GetData and GetChildren in Request.Ops, and each succeeds or fails by itself.
	MultiRead
	WhoAmI
)

// The modes of an AddWatch.
const (
	PersistentMode int32 = iota
	RecursiveMode
)

// Trait is a property that several operations share.
type Trait uint8

// The traits.
const (
	write         Trait = 1 << iota
	FromClient          // a client can send it on an open connection
	OnPath              // it acts on Request.Path
	InMulti             // it can be part of a multi
	ReadsData           // its reply has the node's data
	ReadsChildren       // its reply has the names of the node's children
)

var ops = [...]struct {
	name   string
	traits Trait
}{
	Exists:         {"exists", FromClient | OnPath},
	GetData:        {"getData", FromClient | OnPath | ReadsData},
	GetChildren:    {"getChildren", FromClient | OnPath | ReadsChildren},
	Sync:           {"sync", FromClient | OnPath},
	SetWatches:     {"setWatches", FromClient},
	ResumeSession:  {"resumeSession", 0},
	Create:         {"create", write | FromClient | OnPath | InMulti},
	Delete:         {"delete", write | FromClient | OnPath | InMulti},
	SetData:        {"setData", write | FromClient | OnPath | InMulti},
	Check:          {"check", write | FromClient | OnPath | InMulti},
	Multi:          {"multi", write | FromClient},
	CreateSession:  {"createSession", write},
	CloseSession:   {"closeSession", write | FromClient},
	SweepContainer: {"sweepContainer", write | OnPath},
	SetCounter:     {"setCounter", write | OnPath},
	CheckWatches:   {"checkWatches", FromClient | OnPath},
	RemoveWatches:  {"removeWatches", FromClient | OnPath},

	AddWatch:             {"addWatch", FromClient | OnPath},
	GetACL:               {"getACL", FromClient | OnPath},
	SetACL:               {"setACL", write | FromClient | OnPath},
	GetEphemerals:        {"getEphemerals", FromClient},
	GetAllChildrenNumber: {"getAllChildrenNumber", FromClient | OnPath},
	MultiRead:            {"multiRead", FromClient},
	WhoAmI:               {"whoAmI", FromClient},
}

// Has reports whether op has a trait.
func (op Op) Has(t Trait) bool { return ops[op].traits&t != 0 }

// IsWrite reports whether op goes through the leader and takes a zxid, even when it fails.
func (op Op) IsWrite() bool { return op.Has(write) }

func (op Op) String() string { return ops[op].name }

// MarshalText gives the operation's name in ZooKeeper's protocol.
func (op Op) MarshalText() ([]byte, error) { return []byte(op.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (op *Op) UnmarshalText(text []byte) error {
	var known [len(ops)]string
	for i := range ops {
		known[i] = ops[i].name
	}
	return names.Parse(op, "operation", text, known[:])
}

// MayContain reports whether a request of this kind may have that one among its Ops.
func (op Op) MayContain(part Op) bool {
	return op == Multi && part.Has(InMulti) || op == MultiRead && (part == GetData || part == GetChildren)
}
