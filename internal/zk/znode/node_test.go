package znode_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/zk/znode"
)

// The orders are those of Java 17's new HashSet<>(8), and of ZooKeeper 3.8.0's DataNode.
func TestChildrenAreListedInHashSetOrder(t *testing.T) {
	// An edit adds a name, or with "-" removes it.
	tests := []struct{ name, edits, want string }{
		{"by bucket", "c b a", "a b c"},
		{"by age within a bucket", "x p h", "x p h"},
		{"a name that returns goes last", "x p h -p p", "x h p"},
		{"equal hashes", "BB Aa", "BB Aa"},
		{"six fit in 8 buckets", "a b c d e i", "a i b c d e"},
		{"the seventh doubles them", "a b c d e i q", "a q b c d e i"},
		{"only live names count", "a b c d e i -i q", "a q b c d e"},
		{"they never shrink", "a b c d e i q -b -c -d -e y", "a q i y"},
		{"twelve fit in 16", "A Q a q 1 b c d e f g h", "A Q a q 1 b c d e f g h"},
		{"the thirteenth doubles them", "A Q a q 1 b c d e f g h i", "A a b c d e f g h i Q q 1"},
		{"beyond ASCII", "zürich 東京 oslo é", "é oslo zürich 東京"},
		{
			"lock nodes",
			"lock-0000000000 lock-0000000001 lock-0000000002 lock-0000000003",
			"lock-0000000001 lock-0000000000 lock-0000000003 lock-0000000002",
		},
	}
	for _, test := range tests {
		l := newLeader(t)
		for edit := range strings.FieldsSeq(test.edits) {
			if name, removed := strings.CutPrefix(edit, "-"); removed {
				l.commit(remove("/p/" + name))
			} else {
				l.commit(create("/p/" + name))
			}
		}
		if got := children(l.tree); got != test.want {
			t.Errorf("%s: %q lists as %q, want %q", test.name, test.edits, got, test.want)
		}
	}
}

// Wide directories are searched by hash, and changed in place within a txn.
func TestAWideMultiMatchesItsStepsAndSparesEarlierTrees(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	whole, stepwise, present := newLeader(t), newLeader(t), map[string]bool{}
	for range 20 {
		var ops []znode.Request
		for range 100 {
			path := "/p/" + strconv.Itoa(random.IntN(150))
			op := map[bool]znode.Request{false: create(path), true: remove(path)}[present[path]]
			present[path], ops = !present[path], append(ops, op)
			stepwise.commit(op)
		}
		earlier, listed := whole.tree, children(whole.tree)
		whole.commit(znode.Request{Op: znode.Multi, Ops: ops})
		if got, want := children(whole.tree), children(stepwise.tree); got != want || children(earlier) != listed {
			t.Fatalf("the multi gives %s\nits steps give %s\nand the earlier tree has %s\nin place of %s", got, want, children(earlier), listed)
		}
		for path, there := range present {
			if (whole.tree.Find(path) != nil) != there {
				t.Fatalf("%s is there: %v, want %v", path, !there, there)
			}
		}
	}
}
