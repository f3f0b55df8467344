// Package libraries lets tests take locks with the real Curator and kazoo, as Debian
// packages them, on any server. One Java and one Python process serve all the clients
// of a test binary, whose TestMain must call Stop.
package libraries

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zksim/zksim/internal/testkit/zktest"
)

// library is a client library with locks of its own.
type library struct {
	packages string
	// find returns what is missing, if anything is.
	find  func() error
	start func() (*program, error)

	once            sync.Once
	program         *program
	absent, failure error
}

var (
	curator = &library{packages: "libcurator-recipes-java and default-jdk-headless", find: findCurator, start: startCurator}
	kazoo   = &library{packages: "python3-kazoo", find: findKazoo, start: startKazoo}
)

// Stop ends the processes that were started, and removes their files.
func Stop() {
	for _, l := range []*library{curator, kazoo} {
		if l.program != nil {
			l.program.stop()
		}
	}
}

// running starts the library's program on first use. Without the library it skips or fails as zktest.Need does.
func (l *library) running(t testing.TB) *program {
	t.Helper()
	zktest.Need(t)
	l.once.Do(func() {
		if l.absent = l.find(); l.absent == nil {
			l.program, l.failure = l.start()
		}
	})
	if l.absent != nil {
		zktest.Absent(t, fmt.Errorf("this test needs Debian's %s: %w", l.packages, l.absent))
	}
	if l.failure != nil {
		t.Fatal(l.failure)
	}
	return l.program
}

//go:embed CuratorLocks.java
var curatorSource []byte

// curatorJars are Debian's, unless ZKSIM_CURATOR_CLASSPATH lists those of other releases of Curator and ZooKeeper.
var curatorJars = filepath.SplitList(cmp.Or(os.Getenv("ZKSIM_CURATOR_CLASSPATH"), strings.Join(debianJars, ":")))

var debianJars = []string{
	"/usr/share/java/curator-client.jar", "/usr/share/java/curator-framework.jar", "/usr/share/java/curator-recipes.jar",
	"/usr/share/java/guava.jar", "/usr/share/java/slf4j-nop.jar",
	"/usr/share/java/zookeeper.jar", "/usr/share/java/zookeeper-jute.jar",
}

// CuratorClassPath is for a test that starts Java itself. Without Curator it skips or fails as zktest.Need does.
func CuratorClassPath(t testing.TB) string {
	t.Helper()
	if err := findCurator(); err != nil {
		zktest.Absent(t, fmt.Errorf("this test needs Debian's %s: %w", curator.packages, err))
	}
	return strings.Join(curatorJars, ":")
}

func findCurator() error {
	for _, jar := range curatorJars {
		if _, err := os.Stat(jar); err != nil {
			return err
		}
	}
	// Only a JDK can run a source file.
	if err := exec.Command("java", "--describe-module", "jdk.compiler").Run(); err != nil {
		return fmt.Errorf("no java with a compiler: %w", err)
	}
	return nil
}

func startCurator() (*program, error) {
	dir, err := os.MkdirTemp("", "zktest-curator-")
	if err != nil {
		return nil, err
	}
	source := filepath.Join(dir, "CuratorLocks.java")
	if err := os.WriteFile(source, curatorSource, 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	p, err := launch(exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-cp", strings.Join(curatorJars, ":"), source))
	if err == nil {
		_, err = p.ask("ready", "") // Java has then read the file
	}
	return p, errors.Join(err, os.RemoveAll(dir))
}

//go:embed kazoo_locks.py
var kazooSource string

// Debian's packages are for its own Python, which need not be the first on the path.
const python = "/usr/bin/python3"

// KazooPython is for a test that starts Python itself. Without kazoo it skips or fails as zktest.Need does.
func KazooPython(t testing.TB) string {
	t.Helper()
	if err := findKazoo(); err != nil {
		zktest.Absent(t, fmt.Errorf("this test needs Debian's %s: %w", kazoo.packages, err))
	}
	return python
}

func findKazoo() error {
	if err := exec.Command(python, "-c", "import kazoo").Run(); err != nil {
		return fmt.Errorf("%s cannot import kazoo: %w", python, err)
	}
	return nil
}

func startKazoo() (*program, error) { return launch(exec.Command(python, "-c", kazooSource)) }
