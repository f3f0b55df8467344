package znode

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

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

// ValidPath applies the check that client libraries make before they send, and
// that a server repeats on a create. A sequential name will gain a suffix, so it
// may end in anything.
func ValidPath(path string, sequential bool) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	start := 1
	for i := 1; i < len(path); i++ {
		switch b := path[i]; {
		case i+8 <= len(path) && plain(binary.LittleEndian.Uint64([]byte(path[i:i+8]))):
			i += 7
		case b == '/':
			if !validName(path[start:i]) {
				return false
			}
			start = i + 1
		case ' ' <= b && b <= '~':
		case b < utf8.RuneSelf:
			return false
		default:
			r, size := utf8.DecodeRuneInString(path[i:])
			// Java sees a rune above U+FFFF as two surrogates, which are refused.
			if r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0 {
				return false
			}
			i += size - 1
		}
	}
	return sequential || path == "/" || validName(path[start:])
}

// plain reports whether eight bytes are all printable ASCII, and none a slash. Every call
// checks its path, so this takes them at once: each term sets the top bit of a byte that is not.
func plain(bytes uint64) bool {
	const each = 0x0101010101010101
	return (bytes|(bytes+each)|(bytes-' '*each)|((bytes^'/'*each)-each))&(0x80*each) == 0
}

func hasNUL(path string) bool { return strings.IndexByte(path, 0) >= 0 }

func validName(name string) bool { return name != "" && name != "." && name != ".." }

// AreSiblings reports whether two paths have one parent.
func AreSiblings(a, b string) bool {
	first, _ := Split(a)
	second, _ := Split(b)
	return first == second
}
