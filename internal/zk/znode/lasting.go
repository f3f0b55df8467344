package znode

import "slices"

// watchPlace is where a server keeps a connection's watch: it has a table of watches on data, and another of those on children.
// In 3.8.0 each place holds one watch, so a later one takes the place of an earlier, even if only that was persistent.
type watchPlace struct {
	path       string
	onChildren bool
}

func placeOf(w Watch) watchPlace { return watchPlace{w.Path, w.Kind == ChildWatch} }

// lastingWatches have the mode of each watch that firing does not use up.
type lastingWatches map[watchPlace]int32

// trigger returns all the events of a change, given those that one-time watches have had. A connection hears each only once.
func (ws lastingWatches) trigger(change Event, fired []Event) (events []Event) {
	if slices.Contains(fired, change) || ws.cover(change.Path, false) || change.Type == NodeDeleted && ws.cover(change.Path, true) {
		events = append(events, change)
	}
	parent, _ := Split(change.Path)
	ofParent := Event{Type: NodeChildrenChanged, Path: parent}
	if mode, isWatched := ws[watchPlace{parent, true}]; slices.Contains(fired, ofParent) || change.Type != NodeDataChanged && isWatched && mode == PersistentMode {
		events = append(events, ofParent)
	}
	return events
}

// cover reports whether one table has a watch on a path, or a recursive one above it.
func (ws lastingWatches) cover(path string, onChildren bool) bool {
	_, covered := ws[watchPlace{path, onChildren}]
	for !covered && path != "/" {
		path, _ = Split(path)
		covered = ws[watchPlace{path, onChildren}] == RecursiveMode
	}
	return covered
}

// follow takes a call that has been answered as if there were only one-time watches, and does the rest.
func (ws lastingWatches) follow(call *Call) {
	if watch, set := WatchSetBy(&call.Request, call.Reply.Err); set {
		delete(ws, placeOf(watch))
	}
	if call.Op != CheckWatches && call.Op != RemoveWatches {
		return
	}
	for _, onChildren := range []bool{false, true} {
		place := watchPlace{call.Path, onChildren}
		if _, isWatched := ws[place]; isWatched && isPicked(&call.Request, place) {
			if call.Reply.Err = OK; call.Op == RemoveWatches {
				delete(ws, place)
			}
		}
	}
}
