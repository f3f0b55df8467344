package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
)

// watchSet is a list of distinct watches; nil is empty. Equal lists of one automaton are the same pointer.
type watchSet struct {
	id      uint32
	watches znode.Watches
}

func (w *watchSet) all() znode.Watches {
	if w == nil {
		return nil
	}
	return w.watches
}

func (w *watchSet) number() int {
	if w == nil {
		return 0
	}
	return int(w.id) + 1
}

func (w *watchSet) has(watch znode.Watch) bool { return slices.Contains(w.all(), watch) }

func (a *automaton) watchList(watches []znode.Watch) *watchSet {
	if len(watches) == 0 {
		return nil
	}
	e := encoder{key: a.scratch[:0]}
	for _, w := range watches {
		e.number(uint64(w.Kind))
		e.text(w.Path)
	}
	a.scratch = e.key
	return encoded(&a.watchLists, e.key, func(id uint32) *watchSet { return &watchSet{id, slices.Clone(watches)} })
}

// watchSet is watchList for watches whose order does not matter. It sorts them.
func (a *automaton) watchSet(watches []znode.Watch) *watchSet {
	slices.SortFunc(watches, func(a, b znode.Watch) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind)) })
	return a.watchList(watches)
}

// copyOf returns the watches of a set in memory that lasts until the next call, or until the code runs.
func (a *automaton) copyOf(w *watchSet) znode.Watches {
	a.watched = append(slices.Grow(a.watched[:0], len(w.all())+1), w.all()...)
	return a.watched
}

// fireWatches fires the client's watches for changes to the tree. A disconnected client finds out later, through setWatches.
func (t *table) fireWatches(s link, changes []znode.Event) link {
	fires := func(w znode.Watch) bool { return slices.ContainsFunc(changes, w.FiredBy) }
	if !slices.ContainsFunc(s.armed.all(), fires) {
		return s
	}
	watches := t.copyOf(s.armed)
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
	return t.watchSet(slices.DeleteFunc(t.copyOf(l.armed), func(w znode.Watch) bool {
		isMissed := func(in *input) bool { return in.kind == client.Notified && w.Hears(in.event) }
		return !l.node.watches.has(w) || l.inbox.contains(isMissed)
	}))
}

// restore models setWatches on a reconnection. A watch that is no longer armed has missed a change, so it may fire at once.
func (t *table) restore(watches, upToDate *watchSet, on *tree) (inbox *queue, _ *watchSet) {
	var armed znode.Watches
	for _, watch := range watches.all() {
		list := znode.WatchList{Since: -1}
		list.Add(watch)
		if upToDate.has(watch) {
			list.Since = math.MaxInt64
		}
		inbox = t.notify(inbox, armed.Restore(on.Tree, &list, nil))
	}
	return inbox, t.watchSet(armed)
}
