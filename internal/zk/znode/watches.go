package znode

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/internal/names"
)

// EventType is what happened to a node. The numbers are those of the protocol.
type EventType uint8

// The event types.
const (
	NoEvent EventType = iota
	NodeCreated
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)

var eventNames = []string{"", "NodeCreated", "NodeDeleted", "NodeDataChanged", "NodeChildrenChanged"}

func (t EventType) String() string { return eventNames[t] }

// MarshalText gives the type's name in ZooKeeper's Java API.
func (t EventType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *EventType) UnmarshalText(text []byte) error {
	return names.Parse(t, "event", text, eventNames)
}

// Event is a change to a node, or a watch's notice of one.
type Event struct {
	Type EventType `json:"type"`
	Path string    `json:"path"`
}

func (e Event) String() string { return e.Type.String() + " " + e.Path }

// WatchKind is the list of a setWatches request that a watch belongs in.
type WatchKind uint8

// The kinds of watch. A server treats the first two alike once they are set.
const (
	DataWatch  WatchKind = iota // on a node that was there
	ExistWatch                  // on a node that was missing
	ChildWatch
)

// Watch is one registration.
type Watch struct {
	Path string
	Kind WatchKind
}

// WatchSetBy returns the watch that a request leaves behind, given its outcome.
func WatchSetBy(request *Request, outcome Code) (watch Watch, set bool) {
	switch {
	case !request.Watch:
		return Watch{}, false
	case request.Op == GetChildren:
		return Watch{request.Path, ChildWatch}, outcome == OK
	case request.Op == Exists && outcome == NoNode:
		return Watch{request.Path, ExistWatch}, true
	default:
		return Watch{request.Path, DataWatch}, outcome == OK
	}
}

// Hears reports whether event uses up w.
func (w Watch) Hears(event Event) bool {
	forChildren := event.Type == NodeChildrenChanged
	return (event.Type == NodeDeleted || forChildren == (w.Kind == ChildWatch)) && w.Path == event.Path
}

// FiredBy reports whether a change to the tree, or its parent's notice of it, uses up w.
func (w Watch) FiredBy(change Event) bool {
	if w.Kind == ChildWatch && change.Type != NodeDataChanged {
		if parent, _ := Split(change.Path); parent == w.Path {
			return true
		}
	}
	return w.Hears(change)
}

// WatchList is the argument of setWatches.
type WatchList struct {
	// Since is the last zxid that the client saw.
	Since Zxid     `json:"-"`
	Data  []string `json:"data,omitempty"`
	Exist []string `json:"exist,omitempty"`
	Child []string `json:"child,omitempty"`
}

// Add puts w in its list, once.
func (l *WatchList) Add(w Watch) {
	list := [...]*[]string{DataWatch: &l.Data, ExistWatch: &l.Exist, ChildWatch: &l.Child}[w.Kind]
	if !slices.Contains(*list, w.Path) {
		*list = append(*list, w.Path)
	}
}

// All yields the watches in the order in which a server handles them.
func (l *WatchList) All() iter.Seq[Watch] {
	return func(yield func(Watch) bool) {
		for kind, paths := range [...][]string{DataWatch: l.Data, ExistWatch: l.Exist, ChildWatch: l.Child} {
			for _, path := range paths {
				if !yield(Watch{path, WatchKind(kind)}) {
					return
				}
			}
		}
	}
}

// Watches are those that a server holds for one connection.
type Watches []Watch

// Add sets a watch. Setting it again changes nothing.
func (ws *Watches) Add(w Watch) {
	if !slices.Contains(*ws, w) {
		*ws = append(*ws, w)
	}
}

// Trigger removes the watches that change uses up, and appends their events:
// the node's own first, and then its parent's.
func (ws *Watches) Trigger(change Event, events []Event) []Event {
	events = ws.fire(change, events)
	if change.Type != NodeDataChanged && slices.ContainsFunc(*ws, func(w Watch) bool { return w.Kind == ChildWatch }) {
		parent, _ := Split(change.Path)
		events = ws.fire(Event{NodeChildrenChanged, parent}, events)
	}
	return events
}

func (ws *Watches) fire(event Event, events []Event) []Event {
	before := len(*ws)
	*ws = slices.DeleteFunc(*ws, func(w Watch) bool { return w.Hears(event) })
	if len(*ws) < before {
		events = append(events, event)
	}
	return events
}

// Serve answers a read or a setWatches from tree, apart from the reply's zxid. It
// sets the watches that the call asks for, and appends the events that come before the reply.
func (ws *Watches) Serve(tree Tree, call *Call, events []Event) []Event {
	switch call.Op {
	case SetWatches:
		return ws.Restore(tree, call.Watches, events)
	case CheckWatches, RemoveWatches:
		call.Reply = Reply{Err: ws.pick(&call.Request)}
	default:
		call.Reply = tree.Read(&call.Request)
		if watch, set := WatchSetBy(&call.Request, call.Reply.Err); set {
			ws.Add(watch)
		}
	}
	return events
}

// The kinds of watch that a CheckWatches or RemoveWatches can ask for.
const (
	ChildWatchers int32 = iota + 1
	DataWatchers
	AnyWatchers
)

func (ws *Watches) pick(request *Request) Code {
	picked := func(w Watch) bool {
		return w.Path == request.Path && (request.Flags == AnyWatchers || (request.Flags == ChildWatchers) == (w.Kind == ChildWatch))
	}
	if !slices.ContainsFunc(*ws, picked) {
		return NoWatcher
	}
	if request.Op == RemoveWatches {
		*ws = slices.DeleteFunc(*ws, picked)
	}
	return OK
}

// Restore answers setWatches. It appends an event for each listed node that has
// visibly changed, and sets the other watches again.
func (ws *Watches) Restore(tree Tree, list *WatchList, events []Event) []Event {
	for watch := range list.All() {
		events = ws.restore(tree, watch, list.Since, events)
	}
	return events
}

func (ws *Watches) restore(tree Tree, watch Watch, since Zxid, events []Event) []Event {
	if missed := watch.missed(tree.lookUp(watch.Path), since); missed != NoEvent {
		return append(events, Event{missed, watch.Path})
	}
	ws.Add(watch)
	return events
}

func (w Watch) missed(node *Node, since Zxid) EventType {
	switch {
	case w.Kind == ExistWatch && node != nil:
		return NodeCreated
	case w.Kind == ExistWatch:
		return NoEvent
	case node == nil:
		return NodeDeleted
	case w.Kind == DataWatch && node.mzxid > since:
		return NodeDataChanged
	case w.Kind == ChildWatch && node.pzxid > since:
		return NodeChildrenChanged
	default:
		return NoEvent
	}
}
