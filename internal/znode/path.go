package znode

import (
	"strings"
	"unicode/utf8"
)

// Split cuts a path at its last slash. The parent of a top-level node is "/".
func Split(path string) (parent, name string) {
	slash := strings.LastIndexByte(path, '/')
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
		case plain[b]:
		case b == '/':
			if !validName(path[start:i]) {
				return false
			}
			start = i + 1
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

// plain has the bytes that a name may always contain. Looking them up keeps the
// check, which every call makes, free of branches that cannot be predicted.
var plain = func() (table [256]bool) {
	for b := ' '; b <= '~'; b++ {
		table[b] = b != '/'
	}
	return table
}()

func hasNUL(path string) bool { return strings.IndexByte(path, 0) >= 0 }

func validName(name string) bool { return name != "" && name != "." && name != ".." }

// AreSiblings reports whether two paths have one parent.
func AreSiblings(a, b string) bool {
	first, _ := Split(a)
	second, _ := Split(b)
	return first == second
}
