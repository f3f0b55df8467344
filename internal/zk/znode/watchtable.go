package znode

import "slices"

// WatchTable behaves as Watches does, stays quick however many there are, and also has those of AddWatch.
// It must not be copied once it has been used.
type WatchTable struct {
	// near is a short list that is searched in full. When it overflows, its watches move to
	// shelved, by path, and move back whenever a request or a change names that path.
	near    Watches
	shelved map[string]Watches
	few     [2]Watch
	lasting lastingWatches
}

const nearWatches = 16

// Empty reports whether there is no watch.
func (t *WatchTable) Empty() bool {
	return len(t.near) == 0 && len(t.shelved) == 0 && len(t.lasting) == 0
}

// Trigger is Watches.Trigger.
func (t *WatchTable) Trigger(change Event, events []Event) []Event {
	if t.shelved != nil {
		parent, _ := Split(change.Path)
		t.recall(change.Path)
		t.recall(parent)
	}
	before := len(events)
	events = t.near.Trigger(change, events)
	t.shelve()
	if len(t.lasting) > 0 {
		return append(events[:before], t.lasting.trigger(change, events[before:])...)
	}
	return events
}

// Serve is Watches.Serve.
func (t *WatchTable) Serve(tree Tree, call *Call, events []Event) []Event {
	if t.near == nil {
		t.near = t.few[:0]
	}
	switch call.Op {
	case SetWatches:
		for watch := range call.Watches.All() {
			before := len(events)
			if events = t.near.restore(tree, watch, call.Watches.Since, events); len(events) == before {
				delete(t.lasting, placeOf(watch))
			}
			t.shelve()
		}
		for mode, paths := range [...][]string{PersistentMode: call.Watches.Persistent, RecursiveMode: call.Watches.Recursive} {
			for _, path := range paths {
				t.addLasting(path, int32(mode))
			}
		}
	case AddWatch:
		t.addLasting(call.Path, call.Flags)
	default:
		t.recall(call.Path)
		events = t.near.Serve(tree, call, events)
		t.shelve()
		if len(t.lasting) > 0 {
			t.lasting.follow(call)
		}
	}
	return events
}

func (t *WatchTable) addLasting(path string, mode int32) {
	t.recall(path)
	t.near = slices.DeleteFunc(t.near, func(w Watch) bool { return w.Path == path })
	if t.lasting == nil {
		t.lasting = lastingWatches{}
	}
	t.lasting[watchPlace{path, false}], t.lasting[watchPlace{path, true}] = mode, mode
}

func (t *WatchTable) recall(path string) {
	if len(t.shelved) > 0 {
		t.near = append(t.near, t.shelved[path]...)
		delete(t.shelved, path)
	}
}

func (t *WatchTable) shelve() {
	if len(t.near) <= nearWatches {
		return
	}
	if t.shelved == nil {
		t.shelved = map[string]Watches{}
	}
	for _, watch := range t.near {
		onPath := t.shelved[watch.Path]
		onPath.Add(watch)
		t.shelved[watch.Path] = onPath
	}
	t.near = t.near[:0]
}
