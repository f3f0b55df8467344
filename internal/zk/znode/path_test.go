package znode_test

import (
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/zk/znode"
)

// The answers are those of ZooKeeper 3.8.0's PathUtils.validatePath.
func TestValidPath(t *testing.T) {
	tests := []struct {
		plain, sequential bool
		paths             []string
	}{
		{true, true, []string{"/", "/a", "/a/b", "/a b", "/.a", "/a.", "/...", "/é/東京"}},
		{false, false, []string{"", "a", "a/b", "//", "/a//b", "/./a", "/a/../b"}},
		{false, true, []string{"/a/", "/a/long/one/", "/.", "/a/.."}},
		// Either side of each forbidden range.
		{true, true, []string{"/~", "/\u00a0", "/\ud7ff", "/\uf900", "/\uffef"}},
		{false, false, []string{"/a\x00", "/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\uf8ff", "/\ufff0", "/\U0001f600"}},
		// Java decodes bad UTF-8 to U+FFFD.
		{false, false, []string{"/\ufffd", "/\xff"}},
	}
	for _, test := range tests {
		for _, path := range test.paths {
			plain, sequential := znode.ValidPath(path, false), znode.ValidPath(path, true)
			if plain != test.plain || sequential != test.sequential {
				t.Errorf("%+q: valid %t, and %t if sequential; want %t and %t", path, plain, sequential, test.plain, test.sequential)
			}
		}
	}
}

// Long names are checked eight bytes at a time, which must not let a byte through at any place.
func TestEveryByteOfALongNameCounts(t *testing.T) {
	for b := range 256 {
		odd := string([]byte{byte(b)})
		want := znode.ValidPath("/a"+odd+"a", false)
		for before := 1; before < 20; before++ {
			path := "/" + strings.Repeat(" ", before) + odd + strings.Repeat("~", 20-before)
			if znode.ValidPath(path, false) != want {
				t.Errorf("%+q: valid %t", path, !want)
			}
			for _, bad := range []string{"//", "/./", "/../"} {
				if znode.ValidPath(path[:before+1]+bad+path[before+1:], false) {
					t.Errorf("%s after %d bytes is valid", bad, before)
				}
			}
		}
	}
}
