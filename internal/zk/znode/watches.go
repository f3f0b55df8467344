package znode

import "slices"

// WatchSetBy returns the watch that a request leaves behind, given its outcome.
func WatchSetBy(request *Request, outcome Code) (watch Watch, set bool) {
	switch {
	case !request.Watch:
		return Watch{}, false
	case request.Op == GetChildren:
		return Watch{Path: request.Path, Kind: ChildWatch}, outcome == OK
	case request.Op == Exists && outcome == NoNode:
		return Watch{Path: request.Path, Kind: ExistWatch}, true
	default:
		return Watch{Path: request.Path, Kind: DataWatch}, outcome == OK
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
		events = ws.fire(Event{Type: NodeChildrenChanged, Path: parent}, events)
	}
	return events
}

// TriggerAll is Trigger for each of a write's changes in turn.
func (ws *Watches) TriggerAll(changes, events []Event) []Event {
	for _, change := range changes {
		events = ws.Trigger(change, events)
	}
	return events
}

func (ws *Watches) fire(event Event, events []Event) []Event {
	hears := func(w Watch) bool { return w.Hears(event) }
	if !slices.ContainsFunc(*ws, hears) {
		return events
	}
	*ws = slices.DeleteFunc(*ws, hears)
	return append(events, event)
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
		call.Reply = tree.Read(&call.Request, call.Session, call.Logins)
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

func isPicked(request *Request, place watchPlace) bool {
	return place.path == request.Path && (request.Flags == AnyWatchers || (request.Flags == ChildWatchers) == place.onChildren)
}

func (ws *Watches) pick(request *Request) Code {
	picked := func(w Watch) bool { return isPicked(request, placeOf(w)) }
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
	if missed := missedEvent(watch, tree.lookUp(watch.Path), since); missed != NoEvent {
		return append(events, Event{Type: missed, Path: watch.Path})
	}
	ws.Add(watch)
	return events
}

func missedEvent(w Watch, node *Node, since Zxid) EventType {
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
