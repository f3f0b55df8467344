package znode

import (
	"encoding/binary"
	"strings"

	"github.com/go-zookeeper/zk"
)

// Tree is one version of the data. It is a value: Write returns a new Tree and
// leaves the old one as it was, so a server that lags simply holds an older one.
type Tree struct{ root *Node }

var empty = Tree{builtIn("", builtIn("zookeeper", builtIn("config").WithACL(zk.WorldACL(zk.PermRead), -1), builtIn("quota")))}

// builtIn has data that is empty and not null, on which Curator relies.
func builtIn(name string, children ...*Node) *Node {
	d := newDrafts(nil)
	node := d.newNode(content{name: name, data: []byte{}})
	for _, child := range children {
		node = node.withChild(child, &d)
	}
	return node
}

// Empty is the tree of a new ensemble, which has only /zookeeper.
func Empty() Tree { return empty }

// Find returns the node at path, or nil.
func (t Tree) Find(path string) *Node {
	if path == "/" {
		return t.root
	}
	rest, more := strings.CutPrefix(path, "/")
	if !more {
		return nil
	}
	node := t.root
	for more {
		var name string
		name, rest, more = cutName(rest)
		i := node.index(name)
		if i < 0 {
			return nil
		}
		node = node.children[i]
	}
	return node
}

// lookUp is Find for reads, to which the empty path is another name of the root.
func (t Tree) lookUp(path string) *Node {
	if path == "" {
		return t.root
	}
	return t.Find(path)
}

// Size counts the nodes, the root included.
func (t Tree) Size() int { return t.root.size() }

func (n *Node) size() int {
	size := 1
	for _, child := range n.children {
		size += child.size()
	}
	return size
}

// AnySession stands for every session in Ephemerals.
const AnySession SessionID = -1

// Ephemerals lists the paths of a session's nodes.
func (t Tree) Ephemerals(session SessionID) []string {
	return t.root.collect(make([]byte, 0, 64), nil, func(n *Node) bool { return n.owner != 0 && (n.owner == session || session == AnySession) })
}

// Sweepable lists the containers that are empty and once had a child.
func (t Tree) Sweepable() []string {
	return t.root.collect(make([]byte, 0, 64), nil, (*Node).sweepable)
}

// Outlived lists the nodes that have no children, and have gone unchanged for longer than their TTL.
func (t Tree) Outlived(unixMilli int64) []string {
	return t.root.collect(make([]byte, 0, 64), nil, func(n *Node) bool {
		return n.terms != nil && n.terms.TTL > 0 && len(n.children) == 0 && unixMilli-n.mtime > n.terms.TTL
	})
}

func (n *Node) sweepable() bool { return n.container && n.created > 0 && len(n.children) == 0 }

func (n *Node) collect(path []byte, paths []string, wanted func(*Node) bool) []string {
	for _, child := range n.children {
		if wanted(child) {
			paths = append(paths, string(path)+"/"+child.name)
		}
		if len(child.children) > 0 {
			paths = child.collect(append(append(path, '/'), child.name...), paths, wanted)
		}
	}
	return paths
}

// with returns the tree in which node stands at path, where some node is now.
func (t Tree) with(path string, node *Node, d *drafts) Tree {
	if path == "/" {
		return Tree{node}
	}
	return Tree{t.root.with(path[1:], node, d)}
}

func (n *Node) with(below string, node *Node, d *drafts) *Node {
	name, rest, more := cutName(below)
	i := n.index(name)
	if more {
		node = n.children[i].with(rest, node, d)
	}
	parent := d.copyOf(n)
	parent.children = d.draft(n.children, len(n.children), len(n.children))
	parent.children[i] = node
	return parent
}

// AppendKey appends bytes that are the same for two trees only if no request
// could tell them apart. Without stats it leaves out zxids and owners, which
// only a stat shows, and without parentStats also each pzxid, and the mzxid of a node that has had children.
func (t Tree) AppendKey(key []byte, stats, parentStats bool) []byte {
	return t.root.appendKey(key, stats, parentStats)
}

func (n *Node) appendKey(key []byte, stats, parentStats bool) []byte {
	number := func(value int64) { key = binary.AppendVarint(key, value) }
	number(int64(len(n.name)))
	key = append(key, n.name...)
	number(int64(len(n.data)))
	key = append(key, n.data...)
	var kind byte
	if n.container {
		kind = 1
	} else if n.owner != 0 {
		kind = 2
	}
	key = append(key, kind, n.doublings)
	number(int64(n.version))
	number(int64(n.created))
	if stats {
		number(int64(n.czxid))
		number(int64(n.owner))
	}
	if parentStats || stats && n.created == 0 {
		number(int64(n.mzxid))
	}
	if parentStats {
		number(int64(n.pzxid))
	}
	number(int64(len(n.children)))
	for _, child := range n.children {
		key = child.appendKey(key, stats, parentStats)
	}
	return key
}
