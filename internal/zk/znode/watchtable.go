package znode

// WatchTable behaves as Watches does, and stays quick however many there are.
// It must not be copied once it has been used.
type WatchTable struct {
	// near is a short list that is searched in full. When it overflows, its watches move to
	// shelved, by path, and move back whenever a request or a change names that path.
	near    Watches
	shelved map[string]Watches
	few     [2]Watch
}

const nearWatches = 16

// Empty reports whether there is no watch.
func (t *WatchTable) Empty() bool { return len(t.near) == 0 && len(t.shelved) == 0 }

// Trigger is Watches.Trigger.
func (t *WatchTable) Trigger(change Event, events []Event) []Event {
	if t.shelved != nil {
		parent, _ := Split(change.Path)
		t.recall(change.Path)
		t.recall(parent)
	}
	events = t.near.Trigger(change, events)
	t.shelve()
	return events
}

// Serve is Watches.Serve.
func (t *WatchTable) Serve(tree Tree, call *Call, events []Event) []Event {
	if t.near == nil {
		t.near = t.few[:0]
	}
	if call.Op == SetWatches {
		for watch := range call.Watches.All() {
			events = t.near.restore(tree, watch, call.Watches.Since, events)
			t.shelve()
		}
		return events
	}
	t.recall(call.Path)
	events = t.near.Serve(tree, call, events)
	t.shelve()
	return events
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
