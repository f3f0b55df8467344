//go:build live

package testprocess_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChildHasItsParentsCodeOrIsNotStarted(t *testing.T) {
	pkg, err := filepath.Abs("testdata/user")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	edited, overlay, binary := filepath.Join(dir, "edited.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "user.test")
	text, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(pkg, "version.go"): edited}})
	if err = errors.Join(err, os.WriteFile(overlay, text, 0o600), os.WriteFile(edited, []byte(`package user; var version = "edited"`), 0o600)); err != nil {
		t.Fatal(err)
	}
	const refused = "gives another program"
	for name, c := range map[string]struct {
		flags []string
		want  string
	}{
		"an overlay":                   {[]string{"-overlay", overlay}, "the child is edited"},
		"an overlay and coverage":      {[]string{"-overlay=" + overlay, "-cover"}, "the child is edited"},
		"an overlay that is unseen":    {[]string{"-overlay", overlay, "-exec", `sh -c '"$@"; exit' sh`}, refused},
		"a variable set by the linker": {[]string{"-ldflags", "-X github.com/zksim/zksim/sim/internal/testprocess/testdata/user.version=linked"}, "the child is linked"},
		"a list of files":              {[]string{"user_test.go", "version.go", "-v"}, "the child is original"},
		"built earlier":                {[]string{"-c", "-o", binary}, "the child is original"},
		"built from other source":      {[]string{"-c", "-o", binary, "-overlay", overlay}, refused},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(program string, args ...string) string {
				cmd := exec.Command(program, args...)
				cmd.Dir = pkg
				output, _ := cmd.CombinedOutput() // the output tells
				return string(output)
			}
			output := run("go", append([]string{"test", "-vet=off"}, c.flags...)...)
			if c.flags[0] == "-c" {
				output += run(binary)
			}
			if !strings.Contains(output, c.want) {
				t.Errorf("want %q in:\n%s", c.want, output)
			}
		})
	}
}
