//go:build unix

package localzk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAMissingInstallationSaysWhatToDo(t *testing.T) {
	empty := t.TempDir()
	for _, c := range []struct{ variable, want string }{
		{"PATH", "there is no java on PATH"},
		{"JAVA_HOME", "JAVA_HOME (" + empty + ") has no bin/java"},
		{"ZOOKEEPER_HOME", "ZOOKEEPER_HOME (" + empty + ") has no zookeeper*.jar in lib or libexec"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv("JAVA_HOME", "")
			t.Setenv(c.variable, empty)
			_, err := Start(t.Context(), Config{Servers: 3})
			if !errors.Is(err, errAbsent) {
				t.Fatalf("got %v", err)
			}
			for _, want := range []string{c.want, "apt-get install zookeeper", "set ZOOKEEPER_HOME"} {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("%q lacks %q", err, want)
				}
			}
		})
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	for want, c := range map[string]Config{
		"1 to 255 servers, not 0":   {},
		"1 to 255 servers, not 256": {Servers: 256},
		"at least 1ms, not 1µs":     {Servers: 1, Tick: time.Microsecond},
		"cannot be negative":        {Servers: 3, SyncLimit: -1},
	} {
		if _, err := Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPackagedInstallationsAreFound(t *testing.T) {
	homebrew := t.TempDir()
	lib := filepath.Join(homebrew, "libexec", "lib")
	if err := errors.Join(os.MkdirAll(lib, 0o700), os.WriteFile(filepath.Join(lib, "zookeeper-3.9.4.jar"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	homes := map[string]string{homebrew: filepath.Join(lib, "*"), filepath.Dir(lib): filepath.Join(lib, "*")}
	if _, err := os.Stat(debianHome); err == nil {
		homes[debianHome+"/"] = "/usr/share/java/zookeeper.jar:"
	}
	for home, want := range homes {
		t.Setenv("ZOOKEEPER_HOME", home)
		if got, err := findJars(); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, with error %v", home, got, err)
		}
	}
}

// fakeJava installs a shell script as Java, and returns the new, empty TMPDIR.
func fakeJava(t *testing.T, script string) string {
	home, tmp := t.TempDir(), t.TempDir()
	for _, name := range []string{"bin/java", "lib/zookeeper.jar"} {
		path := filepath.Join(home, name)
		if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("JAVA_HOME", home)
	t.Setenv("ZOOKEEPER_HOME", home)
	t.Setenv("TMPDIR", tmp)
	return tmp
}

func TestADeathAtStartUpGivesTheTellingLines(t *testing.T) {
	tmp := fakeJava(t, `printf 'Broken\n\tat a.Frame\n\t... 2 more\nBroken\n\nCaused by: this' >&2; exit 7`)
	_, err := Start(t.Context(), Config{Servers: 1})
	if want := "ZooKeeper server 1 died (exit status 7)\n  Broken\n  Caused by: this"; err == nil || err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if left := must(os.ReadDir(tmp)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAServerThatSaysNothingIsLookingUntilItIsKilled(t *testing.T) {
	tmp := fakeJava(t, "exec sleep 600")
	e := must(Start(t.Context(), Config{Servers: 1, Down: true}))
	defer shut(e)
	expect := func(want Mode) {
		t.Helper()
		if got := e.Status(1).Mode; got != want {
			t.Fatalf("it is %v, want %v", got, want)
		}
	}
	expect(Down)
	for range 2 {
		if err := errors.Join(e.Restart(1), e.Restart(1)); err != nil {
			t.Fatal(err)
		}
		expect(Looking)
		e.Kill(1)
		e.Kill(1)
		expect(Down)
	}
	if err := errors.Join(e.AwaitServing(t.Context()), e.Restart(1), e.Close(), e.Close()); err != nil {
		t.Fatal(err)
	}
	expect(Down)
	if err := e.Restart(1); !errors.Is(err, errClosed) {
		t.Errorf("Restart after Close gave %v", err)
	}
	if left := must(os.ReadDir(tmp)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
