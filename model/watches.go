package model

import (
	"math"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
)

// watchSet is a sorted set of watches; nil is empty.
type watchSet struct{ watches znode.Watches }

func (w *watchSet) list() znode.Watches {
	if w == nil {
		return nil
	}
	return slices.Clone(w.watches)
}

func (w *watchSet) has(watch znode.Watch) bool { return w != nil && slices.Contains(w.watches, watch) }

func (t *table) watchSet(watches znode.Watches) *watchSet {
	if len(watches) == 0 {
		return nil
	}
	keys := make([]string, len(watches))
	for i, w := range watches {
		keys[i] = w.Path + string(rune(w.Kind))
	}
	slices.Sort(keys)
	return t.watchSets.get(strings.Join(keys, ""), func(int) *watchSet { return &watchSet{watches} })
}

// fireWatches fires the client's watches for changes to the tree. A disconnected client finds out later, through setWatches.
func (t *table) fireWatches(s clientState, changes []znode.Event) clientState {
	fires := func(w znode.Watch) bool { return slices.ContainsFunc(changes, w.FiredBy) }
	if s.armed == nil || !slices.ContainsFunc(s.armed.watches, fires) {
		return s
	}
	watches := s.armed.list()
	events := watches.TriggerAll(changes, nil)
	s.armed = t.watchSet(watches)
	if s.conn == connected {
		s.inbox = t.notify(s.inbox, events)
	}
	return s
}

func (t *table) notify(inbox *queue, events []znode.Event) *queue {
	for _, event := range events {
		inbox = t.queues.append(inbox, t.input(signal{kind: client.Notified, event: event}, nil))
	}
	return inbox
}

// upToDate returns the watches that the client knows of and that will have missed no event if its connection breaks now. A watch
// whose event is still in flight has missed that event, even if a later call has set the watch again.
func (t *table) upToDate(l *local) *watchSet {
	return t.watchSet(slices.DeleteFunc(l.armed.list(), func(w znode.Watch) bool {
		isMissed := func(in *input) bool { return in.kind == client.Notified && w.Hears(in.event) }
		return !slices.Contains(l.node.watches, w) || l.inbox.contains(isMissed)
	}))
}

// restore models setWatches on a reconnection. A watch that is no longer armed has missed a change, so it may fire at once.
func (t *table) restore(l *local, on *tree) (inbox *queue, armed znode.Watches) {
	for _, watch := range l.node.watches {
		list := znode.WatchList{Since: -1}
		list.Add(watch)
		if l.armed.has(watch) {
			list.Since = math.MaxInt64
		}
		inbox = t.notify(inbox, armed.Restore(on.Tree, &list, nil))
	}
	return inbox, armed
}
