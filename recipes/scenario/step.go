package scenario

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/recipes/protocol"
)

// StepKind is the kind of a Step.
type StepKind string

// Serve is a server answering a request. Serve steps are in commit order, so a read that a lagging server answered comes after the
// last write that this server had applied.
const Serve StepKind = "serve"

// Still is a moment at which no fault is in force, nothing is in flight, and no lock has a timer that could wake it.
const Still StepKind = "still"

// The things that happen to a client, in the order in which it saw them.
const (
	Start        StepKind = "start"
	Reply        StepKind = "reply"
	Event        StepKind = "event"
	Connected    StepKind = "connected"
	Disconnected StepKind = "disconnected"
	Expired      StepKind = "expired"
	Timer        StepKind = "timer"
	Quiet        StepKind = "quiet"
	Crash        StepKind = "crash"
)

// The steps that only tell the story. A replay does not have to repeat them.
const (
	// Did is an event of the history.
	Did StepKind = "did"
	// Fault and Note have a Text, about an injected fault or anything else. A
	// Fault explains the later errors of its Client, or of all if it names none.
	Fault StepKind = "fault"
	Note  StepKind = "note"
)

// Step is one moment of a run, in terms that do not depend on the engine.
type Step struct {
	// Time is when it happened in the run that it was recorded from.
	Time   time.Duration `json:"time"`
	Client int           `json:"client,omitempty"`
	Kind   StepKind      `json:"step"`
	// ID numbers the client's calls, or its timers.
	ID int `json:"id,omitempty"`
	// Conn numbers the client's connections, and Server is the myid at the far end.
	Conn   int `json:"conn,omitempty"`
	Server int `json:"server,omitempty"`

	Session protocol.SessionID `json:"session,omitempty"`
	Timeout time.Duration      `json:"timeout,omitempty"`
	Call    *protocol.Request  `json:"call,omitempty"`
	Outcome *Outcome           `json:"reply,omitempty"`
	// Zxid is the position of a Serve step in commit order, and Since is the last zxid that a setWatches says its client saw.
	Zxid  protocol.Zxid   `json:"zxid,omitempty"`
	Since protocol.Zxid   `json:"since,omitempty"`
	Event *protocol.Event `json:"event,omitempty"`
	// Late marks an Event whose watchers do not run until a later Timer step.
	Late bool `json:"late,omitempty"`
	// Draws are the random numbers and clock readings that the client took in response.
	Draws []int64 `json:"draws,omitempty"`

	Did *HistoryEvent `json:"did,omitempty"`
	// Process is the thread that the step is about, where that is known and worth saying.
	// Text is a line of the story.
	Process string `json:"process,omitempty"`
	Text    string `json:"text,omitempty"`
	// Place is the file and line that made the call, in unmodified Go.
	Place string `json:"place,omitempty"`
	// Fault is the kind of fault that strikes in a Fault step. It is empty where one ends, and older files lack it.
	Fault faults.Kind `json:"fault,omitempty"`
	// Stall marks a Note about a long gap before one of the client's calls.
	Stall bool `json:"stall,omitempty"`
	// Unsent marks a Note about a call that failed or waited inside the client's library. Older files lack such notes.
	Unsent bool `json:"unsent,omitempty"`
}

// HistoryEvent is the part of a [history.Event] that a Did step keeps, for the story.
type HistoryEvent struct {
	Process string       `json:"process"`
	F       history.Func `json:"f"`
	Type    string       `json:"type"`
	Lock    string       `json:"lock,omitempty"`
	Shared  bool         `json:"shared,omitempty"`
	Reentry bool         `json:"reentry,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// isNarrative reports whether the step is only there for the story.
func (s *Step) isNarrative() bool { return s.Kind == Did || s.Kind == Fault || s.Kind == Note }

// Unguarded tells of a write behind a version check as if it had been sent alone (see [protocol.Request.Unguarded]).
func (s *Step) Unguarded() Step {
	step := *s
	if s.Call != nil && s.Call.Unguarded() != s.Call {
		step.Call = s.Call.Unguarded()
		if s.Outcome != nil && len(s.Outcome.Children) > 0 {
			step.Outcome = &Outcome{Path: s.Outcome.Children[0]}
		}
	}
	return step
}

// Outcome is the part of a reply that a replay needs. All but Stat is the same on any ensemble.
type Outcome struct {
	Err      protocol.Code `json:"err"`
	Path     string        `json:"path,omitempty"`
	Data     []byte        `json:"data,omitempty"`
	Children []string      `json:"children,omitempty"`
	// Stat is on a Reply step, if the recipe looks at the stats of such calls.
	Stat *Stamps `json:"stat,omitempty"`
}

// Stamps is the part of a stat that differs from one ensemble to the next.
type Stamps struct {
	Czxid int64 `json:"czxid"`
	Mzxid int64 `json:"mzxid"`
	Pzxid int64 `json:"pzxid"`
	Ctime int64 `json:"ctime"`
	Mtime int64 `json:"mtime"`
}

// Equal reports whether two outcomes are the same, apart from their stats.
func (o *Outcome) Equal(other *Outcome) bool {
	return o.Err == other.Err && o.Path == other.Path && bytes.Equal(o.Data, other.Data) &&
		slices.Equal(o.Children, other.Children)
}

func (o *Outcome) String() string {
	text := strings.TrimSpace(o.Err.String() + " " + o.Path)
	if len(o.Data) > 0 {
		text += fmt.Sprintf(" %q", o.Data)
	}
	if len(o.Children) > 0 {
		text += fmt.Sprint(" ", o.Children)
	}
	return text
}

var stepKinds = []StepKind{
	Serve, Still, Start, Reply, Event, Connected, Disconnected, Expired, Timer, Quiet, Crash, Did, Fault, Note,
}

func (s *Step) check(scenario *Scenario) error {
	if err := names.Normalize(&s.Kind, "step", stepKinds); err != nil {
		return field.In("step", err)
	}
	if key := s.missing(); key != "" {
		return fmt.Errorf("this %s step needs %q", s.Kind, key)
	}
	if s.Call != nil && slices.ContainsFunc(s.Call.Ops, func(op protocol.Request) bool { return !s.Call.Op.MayContain(op.Op) }) {
		return field.Errorf("call.ops", "a multi may only create, delete, setData and check")
	}
	lowestClient := 1
	if s.Kind == Serve || s.Kind == Still || s.isNarrative() {
		lowestClient = 0
	}
	return cmp.Or(
		field.Within("client", s.Client, lowestClient, scenario.Clients+1), // one extra client tries the lock after the faults are over
		field.Within("server", s.Server, 0, scenario.Members()),
		field.Within("id", s.ID, 0, math.MaxInt32),
		field.Within("conn", s.Conn, 0, math.MaxInt32),
	)
}

// missing names a key that the step must have and lacks, if there is one.
func (s *Step) missing() string {
	answered := s.Kind == Serve || s.Kind == Reply
	switch {
	case answered && s.Call == nil:
		return "call"
	case answered && s.Call.Op == protocol.NoOp:
		return "call.op"
	case answered && s.Outcome == nil:
		return "reply"
	case s.Kind == Serve && s.Call.Op == protocol.SetWatches && s.Call.Watches == nil:
		return "call.watches"
	case s.Kind == Serve && s.Session == 0 &&
		(s.Call.Op == protocol.CreateSession || s.Call.Op == protocol.ResumeSession || s.Call.Op == protocol.CloseSession && s.Client == 0):
		return "session"
	case s.Kind == Event && s.Event == nil:
		return "event"
	case s.Kind == Did && s.Did == nil:
		return "did"
	default:
		return ""
	}
}
