package driver

import (
	"path/filepath"
	"testing"
	"unicode/utf8"
)

func TestTheClassIsFoundAmongCommentsInAnyEncoding(t *testing.T) {
	for text, want := range map[string]string{
		"// \xcb\xf8 public class Not\npackage a.b;\npublic final class Lock {}": "a/b/Lock.java",
		"// old line ends\rpublic class Lock {}":                                 "Lock.java",
		"/* caf\xe9 */ class Helper { String s = \"class X\"; } class Mine {}":   "Mine.java",
	} {
		if got := parseJava("Mine.java", []byte(text)).pathUnder("."); got != filepath.FromSlash(want) {
			t.Errorf("%q goes to %s, want %s", text, got, want)
		}
	}
}

// FuzzJavaSource checks that the copy of any source is UTF-8, and stays in its folder.
func FuzzJavaSource(f *testing.F) {
	f.Add([]byte("package a..b;\n/* \xff */ public class Lock { char c = '\"'; String s = \"\"\"\nenum E\"\"\"; }"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s := parseJava("Lock.java", text); !utf8.Valid(s.text) || !filepath.IsLocal(s.pathUnder(".")) {
			t.Errorf("%q goes to %s", s.text, s.pathUnder("."))
		}
	})
}
