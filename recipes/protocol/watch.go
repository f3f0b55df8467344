package protocol

import (
	"iter"
	"slices"
	"strings"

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
	// Persistent and Recursive are those of AddWatch, which All leaves out.
	Persistent []string `json:"persistent,omitempty"`
	Recursive  []string `json:"recursive,omitempty"`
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

// Split cuts a path at its last slash. The parent of a top-level node is "/".
func Split(path string) (parent, name string) {
	// Names are long and paths shallow, and only the forward search is vectorised.
	slash := -1
	for next := strings.IndexByte(path, '/'); next >= 0; next = strings.IndexByte(path[slash+1:], '/') {
		slash += next + 1
	}
	if slash <= 0 {
		return "/", path[slash+1:]
	}
	return path[:slash], path[slash+1:]
}
