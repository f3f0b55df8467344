//go:build live

package browsertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoticesEachKindOfTrouble(t *testing.T) {
	dir := t.TempDir()
	write := func(name, body string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte("<!doctype html>"+body), 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	p := Open(t, write("good.html", `<button onclick="this.textContent='pressed'">press</button>`))
	if p.Click("button"); p.Text("button") != "pressed" {
		t.Errorf("the button says %q", p.Text("button"))
	}
	if troubles := p.takeTroubles(); len(troubles) > 0 {
		t.Errorf("a sound page has troubles: %q", troubles)
	}
	write("other.js", "")
	for want, body := range map[string]string{
		"exception":     `<script>missing()</script>`,
		"console error": `<script>console.error("no")</script>`,
		"request for":   `<script src="other.js"></script>`,
	} {
		p.Go(write("bad.html", body))
		if got := strings.Join(p.takeTroubles(), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}
