package faults

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/names"
)

// Plan is the faults of one run.
type Plan []Fault

// Clone returns a copy that shares nothing with p. [Plan.Normalize] writes to a plan,
// so each goroutine needs its own.
func (p Plan) Clone() Plan {
	p = slices.Clone(p)
	for i := range p {
		f := &p[i]
		f.Servers, f.Against = slices.Clone(f.Servers), slices.Clone(f.Against)
		if f.Step != nil {
			f.Step = new(*f.Step)
		}
	}
	return p
}

// Fault is one fault: what, to whom, when, and for how long.
type Fault struct {
	Kind Kind `json:"kind"`
	// Client is the victim, from 1. In a partition it is a client on the side of Servers.
	Client int `json:"client,omitempty"`
	// Servers are the victims, or one side of a partition.
	Servers Servers `json:"servers,omitempty"`
	// Against is the other side of a partition, by default all other servers. A server on neither side can still reach both.
	Against Servers `json:"against,omitempty"`
	// Site is the one that is lost: its name, or its number from 1.
	Site string `json:"site,omitempty"`

	// Step anchors the fault to something that a client does.
	Step *Step `json:"step,omitempty"`
	// At is the time since Step or, with no step, since the clients started.
	At time.Duration `json:"at,omitempty"`
	// For is how long the fault lasts, or how long a restart takes.
	For time.Duration `json:"for,omitempty"`

	// Silent makes an outage, partition, server crash or lost site hold packets back, where
	// otherwise it resets connections. OneWay limits a silent partition to what
	// Servers send. An overtaken write that is Silent commits with no second break of the connection.
	Silent bool `json:"silent,omitempty"`
	OneWay bool `json:"one-way,omitempty"`
	// By is what a delay adds to each message, or a slow disk to each fsync.
	By time.Duration `json:"by,omitempty"`
	// Percent is how much faster a skewed clock runs; negative is slower.
	Percent int `json:"percent,omitempty"`
	// Name is that of a foreign node; "settings" by default.
	Name string `json:"name,omitempty"`
}

// Step is a moment in a client's work: "its first create, after it commits".
type Step struct {
	// Client takes the step; the fault's own Client by default.
	Client int  `json:"client,omitempty"`
	Call   Call `json:"call"`
	// Nth counts that client's calls of that kind; the first by default.
	Nth  int   `json:"nth,omitempty"`
	When Phase `json:"when,omitempty"`
}

// Call is a kind of step.
type Call string

// The kinds of step.
const (
	AnyCall  Call = "any"
	Create   Call = "create"
	Delete   Call = "delete"
	SetData  Call = "set"
	Multi    Call = "multi"
	Exists   Call = "exists"
	Get      Call = "get"
	Children Call = "children"
	Sync     Call = "sync"
	// Watch is any read that asks for a watch.
	Watch Call = "watch"
	// Hold is not a call, but the start of a hold.
	Hold Call = "hold"
)

// Phase is a moment in the life of a call.
type Phase string

// The phases.
const (
	Before    Phase = "before"    // the request is about to leave the client
	Committed Phase = "committed" // it has taken effect, but the reply has not arrived
	Replied   Phase = "replied"   // the client has just acted on the reply; the default
)

// Server selects servers at the moment when a fault strikes. It is a myid, or one of the constants.
type Server string

// The ways to pick servers by their part in the run.
const (
	Leader   Server = "leader"
	Follower Server = "follower" // the one with the lowest myid
	Observer Server = "observer" // likewise
	// Own is the server that the client of the fault's Step last connected to.
	Own Server = "own"
	// Majority is the leader, and enough others to leave no quorum.
	Majority   Server = "majority"
	AllServers Server = "all"
)

// Servers is a list of such selectors.
type Servers []Server

// UnmarshalYAML accepts a list, or selectors joined by commas.
func (s *Servers) UnmarshalYAML(unmarshal func(any) error) error {
	return names.DecodeList(s, unmarshal)
}

// Shape is the size of the runs that a plan is for.
type Shape struct {
	// Servers includes the observers.
	Servers, Clients, Rounds int
	// Sites left at 0 is one.
	Sites int
	// Session is the session timeout, and Span roughly how long the rounds take.
	Session, Span time.Duration
	// Sync is how long a server waits for a silent peer: syncLimit times the tick.
	Sync time.Duration
}
