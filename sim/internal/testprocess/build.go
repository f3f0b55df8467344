// Package testprocess builds the running test again with the patch of package goruntime, and runs it as child processes.
// Each child runs the test up to one check, and then does that check's work for its parent.
package testprocess

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/atexit"
	"github.com/zksim/zksim/sim/internal/goruntime"
)

// StartDir is where the test started, which go test makes its package's folder. A test may leave it later.
var StartDir, _ = os.Getwd()

// startEnv is from before any test has changed it.
var startEnv = os.Environ()

// Binary builds the patched test, once, and returns its path.
var Binary = sync.OnceValues(func() (string, error) {
	dir, err := outputDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "zksim-"+filepath.Base(os.Args[0]))
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	return binary, build(binary)
})

// goTestsDir is go test's own temporary folder, if the test is run from there.
func goTestsDir() (dir string, ok bool) {
	self, err := os.Executable()
	dir = filepath.Dir(self)
	return dir, err == nil && strings.HasPrefix(filepath.Base(filepath.Dir(dir)), "go-build")
}

// outputDir is that folder if it can be, so that a test which starts itself again builds only once.
func outputDir() (string, error) {
	if dir, ok := goTestsDir(); ok {
		return dir, nil
	}
	dir, err := atexit.NewDir("zksim-test-")
	if err != nil {
		return "", err
	}
	untilExit = dir
	return untilExit.Path, nil
}

// untilExit keeps the folder's lease from the garbage collector, which would close it and so have the folder removed.
var untilExit *atexit.Dir

func build(binary string) error {
	info, ok := debug.ReadBuildInfo()
	if !ok || !strings.HasSuffix(info.Path, ".test") {
		return errors.New("this program was not built by go test")
	}
	dir, err := atexit.NewDir("zksim-patch-")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }() // it is only a temporary folder
	goroot, err := findToolchain()
	if err != nil {
		return err
	}
	s := settingsOf(info)
	replaced, err := s.replacedFiles()
	if err != nil {
		return err
	}
	overlay, err := goruntime.WriteOverlay(goroot, dir.Path, replaced)
	if err != nil {
		return err
	}
	unfinished := binary + "." + rand.Text()
	// Coverage is left out, since no child writes a profile, and -w halves the time of linking.
	args := []string{"test", "-c", "-vet=off", "-o", unfinished, "-overlay", overlay, "-cover=false", "-ldflags=" + cmp.Or(s.linkFlags, "-w")}
	env := slices.Concat(s.env, []string{"GOROOT=" + goroot, "GOTOOLCHAIN=local"})
	if _, err := runGo(filepath.Join(goroot, "bin", "go"), env, slices.Concat(args, s.flags, s.pkg)...); err != nil {
		return err
	}
	if err := s.checkSameCode(info, unfinished, dir.Path); err != nil {
		return errors.Join(err, os.Remove(unfinished))
	}
	return os.Rename(unfinished, binary)
}

// findToolchain returns the root of the one that built this program.
func findToolchain() (string, error) {
	output, err := runGo("go", nil, "env", "-json", "GOROOT", "GOVERSION", "GOMODCACHE")
	var env struct{ GOROOT, GOVERSION, GOMODCACHE string }
	if err == nil {
		err = json.Unmarshal(output, &env)
	}
	if err != nil {
		return "", err
	}
	if release(env.GOVERSION) != release(runtime.Version()) {
		return "", fmt.Errorf("the test was built by %s, and the go command is %s", runtime.Version(), env.GOVERSION)
	}
	if inside, err := filepath.Rel(env.GOMODCACHE, env.GOROOT); err != nil || !filepath.IsLocal(inside) {
		return env.GOROOT, nil
	}
	// Go takes no overlay for a path in the module cache, which is where it keeps a toolchain that it has downloaded.
	// The link keeps its name from one test to the next, since the build cache goes by that.
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	link := filepath.Join(cache, "zksim", filepath.Base(env.GOROOT))
	if target, _ := os.Readlink(link); target == env.GOROOT {
		return link, nil
	}
	fresh := link + rand.Text()
	return link, errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(env.GOROOT, fresh), os.Rename(fresh, link))
}

// release leaves out the experiments that a version may list.
func release(version string) string {
	version, _, _ = strings.Cut(version, "X:")
	return strings.TrimRight(version, " -")
}

func runGo(program string, env []string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = StartDir, slices.Concat(startEnv, env)
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("go %s has failed: %s", args[0], strings.TrimSpace(string(exit.Stderr)))
	}
	return output, err
}
