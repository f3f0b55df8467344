package znode

import (
	"cmp"
	"slices"
	"sort"

	"github.com/go-zookeeper/zk"
)

// Node is a znode and everything below it. It never changes: a write makes new
// nodes along one path and shares the rest.
type Node struct {
	*content
	// children are in the order in which a real server lists them.
	children []*Node
	pzxid    Zxid
	// created counts every child ever made, and is the next sequence number.
	created int32
	// overflow counts the creates in the leader's pipeline since created reached its limit.
	overflow uint16
	// doublings is how often the Java hash set behind children has grown.
	doublings uint8
}

// content is the part of a node that its children do not affect.
type content struct {
	name         string
	data         []byte
	czxid, mzxid Zxid
	ctime, mtime int64
	owner        SessionID
	// terms are nil if the node has the open ACL that it was made with, and no TTL.
	terms     *nodeTerms
	version   int32
	hash      uint32
	container bool
}

// Observed is a node as a real server's reply shows it. Data or children that
// the reply lacks are blank, and serve only to be counted by Stat.
func Observed(stat *zk.Stat, data []byte, names []string) *Node {
	if data == nil && stat.DataLength > 0 {
		data = make([]byte, stat.DataLength)
	}
	d := newDrafts(nil)
	n := d.newNode(content{
		data: data, czxid: Zxid(stat.Czxid), mzxid: Zxid(stat.Mzxid), ctime: stat.Ctime, mtime: stat.Mtime,
		owner: SessionID(stat.EphemeralOwner), version: stat.Version,
	})
	n.pzxid, n.created = Zxid(stat.Pzxid), int32(uint32(stat.Cversion+stat.NumChildren)/2)
	if stat.Aversion != 0 {
		n.terms = &nodeTerms{defaultTerms.Terms, stat.Aversion}
	}
	if names == nil {
		n.children = make([]*Node, stat.NumChildren)
	}
	for _, name := range names {
		n.children = append(n.children, d.newNode(content{name: name}))
	}
	return n
}

// Data is the node's data, which the caller must not change.
func (n *Node) Data() []byte { return n.data }

// AppendChildren appends the children's names. As on a real server they are not
// sorted, so a lock that forgets to sort goes wrong here too.
func (n *Node) AppendChildren(names []string) []string {
	names = slices.Grow(names, len(n.children))
	for _, child := range n.children {
		names = append(names, child.name)
	}
	return names
}

// ListingSize is the bytes that the children's names take in a reply.
func (n *Node) ListingSize() (size int) {
	for _, child := range n.children {
		size += 4 + len(child.name)
	}
	return size
}

// Stat is the node's stat as clients see it.
func (n *Node) Stat() zk.Stat {
	return zk.Stat{
		Czxid:          int64(n.czxid),
		Mzxid:          int64(n.mzxid),
		Ctime:          n.ctime,
		Mtime:          n.mtime,
		Version:        n.version,
		Cversion:       2*n.created - int32(len(n.children)),
		Aversion:       n.termsOrDefault().version,
		EphemeralOwner: int64(n.owner),
		DataLength:     int32(len(n.data)),
		NumChildren:    int32(len(n.children)),
		Pzxid:          int64(n.pzxid),
	}
}

func (n *Node) index(name string) int {
	from, to := 0, len(n.children)
	if to > fewChildren {
		from, to = n.bucketOf(javaHash(name))
	}
	for i, child := range n.children[from:to] {
		if child.name == name {
			return from + i
		}
	}
	return -1
}

// fewChildren are quicker to look through than to search by hash.
const fewChildren = 32

// bucketOf bounds the children that share a bucket with a hash.
func (n *Node) bucketOf(hash uint32) (from, to int) {
	bucket := hash & uint32(n.buckets()-1)
	from = sort.Search(len(n.children), func(i int) bool { return n.bucket(n.children[i]) >= bucket })
	to = sort.Search(len(n.children), func(i int) bool { return n.bucket(n.children[i]) > bucket })
	return from, to
}

// withChild returns a copy of n that also has child.
func (n *Node) withChild(child *Node, d *drafts) *Node {
	parent := d.copyOf(n)
	at := len(n.children)
	if at > fewChildren {
		_, at = n.bucketOf(child.hash)
	}
	for at > 0 && n.bucket(n.children[at-1]) > n.bucket(child) {
		at--
	}
	parent.children = d.draft(n.children, len(n.children)+1, at)
	copy(parent.children[at+1:], n.children[at:])
	parent.children[at] = child
	if len(parent.children) > parent.buckets()*3/4 {
		parent.doublings++
		slices.SortStableFunc(parent.children, func(a, b *Node) int {
			return cmp.Compare(parent.bucket(a), parent.bucket(b))
		})
	}
	return parent
}

// withoutChild returns a copy of n that lacks its i'th child.
func (n *Node) withoutChild(i int, d *drafts) *Node {
	parent := d.copyOf(n)
	parent.children = d.draft(n.children, len(n.children)-1, i)
	copy(parent.children[i:], n.children[i+1:])
	return parent
}

// A server keeps children in a java.util.HashSet that starts with 8 buckets,
// and lists them bucket by bucket.
func (n *Node) buckets() int { return 8 << n.doublings }

func (n *Node) bucket(child *Node) uint32 { return child.hash & uint32(n.buckets()-1) }

func javaHash(name string) uint32 {
	var hash uint32
	for _, r := range name {
		hash = 31*hash + uint32(r)
	}
	return hash ^ hash>>16
}
