package znode

import "encoding/binary"

// AppendKey appends bytes that are the same for two trees only if no request
// could tell them apart. Without stats it leaves out zxids and owners, which
// only a stat shows, and without parentStats also each node's pzxid.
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
		number(int64(n.mzxid))
		number(int64(n.owner))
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
