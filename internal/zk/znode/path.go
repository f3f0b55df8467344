package znode

import (
	"encoding/binary"
	"strings"

	"github.com/zksim/zksim/recipes/protocol"
)

// Split cuts a path at its last slash. The parent of a top-level node is "/".
func Split(path string) (parent, name string) { return protocol.Split(path) }

// cutName is strings.Cut at a slash, without the cost of a separator of any length.
func cutName(path string) (name, rest string, more bool) {
	if i := strings.IndexByte(path, '/'); i >= 0 {
		return path[:i], path[i+1:], true
	}
	return path, "", false
}

// ValidPath applies the check that client libraries make before they send, and
// that a server repeats on a create. A sequential name will gain a suffix, so it
// may end in anything.
func ValidPath(path string, sequential bool) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	if plain(path) {
		return sequential || path[len(path)-1] != '/' || path == "/"
	}
	for _, r := range path {
		// Java sees a rune above U+FFFF as two surrogates, which are refused.
		if r < ' ' || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0 {
			return false
		}
	}
	name, rest, more := strings.Cut(path[1:], "/")
	for ; more; name, rest, more = strings.Cut(rest, "/") {
		if !validName(name) {
			return false
		}
	}
	return sequential || path == "/" || validName(name)
}

// plain reports whether a path is printable ASCII, with no dot and no double slash. Every call
// checks its path, so this takes eight bytes at once: each term of check sets the top bit of any byte that is not plain.
func plain(path string) bool {
	const each = 0x0101010101010101
	var odd uint64
	check := func(word uint64) { odd |= word | (word + each) | (word - ' '*each) | ((word ^ '.'*each) - each) }
	rest := path
	for ; len(rest) >= 8; rest = rest[8:] {
		check(binary.LittleEndian.Uint64([]byte(rest[:8])))
	}
	last := uint64('a' * each)
	for i := range len(rest) {
		last = last<<8 | uint64(rest[i])
	}
	check(last)
	return odd&(0x80*each) == 0 && !strings.Contains(path, "//")
}

func hasNUL(path string) bool { return strings.IndexByte(path, 0) >= 0 }

func validName(name string) bool { return name != "" && name != "." && name != ".." }

// AreSiblings reports whether two paths have one parent.
func AreSiblings(a, b string) bool {
	first, _ := Split(a)
	second, _ := Split(b)
	return first == second
}

// SequenceDigits returns the ten digits with which a sequential node's name ends, or else "".
func SequenceDigits(name string) string {
	const width = 10
	if len(name) < width {
		return ""
	}
	digits := name[len(name)-width:]
	for i := range width {
		if digits[i] < '0' || digits[i] > '9' {
			return ""
		}
	}
	return digits
}
