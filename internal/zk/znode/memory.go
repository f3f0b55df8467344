package znode

import (
	"cmp"

	"github.com/zksim/zksim/internal/slab"
)

// Memory is room for the nodes that writes make, and for the results of multis. The zero Memory has none, and allocates.
type Memory struct {
	fresh   slab.Slab[freshNode]
	copies  slab.Slab[Node]
	lists   slab.Slab[*Node]
	results slab.Slab[Reply]
}

// freshNode is a node and its content in one piece.
type freshNode struct {
	Node
	own content
}

// Recycle takes back every node, so that no tree that was written with m may be used from now on.
func (m *Memory) Recycle() {
	m.fresh.Recycle()
	m.copies.Recycle()
	m.lists.Recycle()
	m.results.Recycle()
}

// noMemory is never recycled, so it never changes and all goroutines can share it.
var noMemory Memory

// drafts makes the nodes of one txn.
type drafts struct {
	memory *Memory
	// long has the long lists of children that this txn has made, by the address of their first
	// item. No earlier tree shares them, so the txn's later operations change them in place: to copy
	// them each time would make a large multi, or the end of a large session, take seconds.
	long map[**Node]bool
}

func newDrafts(m *Memory) drafts { return drafts{memory: cmp.Or(m, &noMemory)} }

// newNode makes a node that has no children.
func (d *drafts) newNode(c content) *Node {
	both := d.memory.fresh.New()
	both.content, both.own, both.pzxid = &both.own, c, c.czxid
	both.hash = javaHash(c.name)
	return &both.Node
}

func (d *drafts) copyOf(n *Node) *Node {
	copied := d.memory.copies.New()
	*copied = *n
	return copied
}

// draft returns a list of size items that the caller may change. It begins with children[:kept].
func (d *drafts) draft(children []*Node, size, kept int) (list []*Node) {
	switch {
	case size <= fewChildren:
		list = d.memory.lists.Make(size)
	case size <= cap(children) && d.long[&children[0]]:
		return children[:size]
	default:
		if d.long == nil {
			d.long = map[**Node]bool{}
		}
		list = make([]*Node, size, size+size/16)
		d.long[&list[0]] = true
	}
	copy(list, children[:kept])
	return list
}
