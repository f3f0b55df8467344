// Package zktest gives tests a real ZooKeeper on loopback, and a proxy that breaks the way to it.
package zktest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// shared is the one server of a test binary, since starting Java is slow.
var shared struct {
	once   sync.Once
	server *server
	err    error
}

// Address returns the address of a standalone server, which it starts on first
// use. The package's TestMain must call Stop. Without Java or ZooKeeper the test
// is skipped, or fails if ZKSIM_REQUIRE_ZOOKEEPER is set.
func Address(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = start() })
	if errors.Is(shared.err, errAbsent) && os.Getenv("ZKSIM_REQUIRE_ZOOKEEPER") == "" {
		t.Skip(shared.err)
	}
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server.address
}

// Stop ends the server, if one was started, and removes its files.
func Stop() {
	if shared.server != nil {
		shared.server.stop()
	}
}

var errAbsent = errors.New("this test needs Java, and Debian's zookeeper package or ZOOKEEPER_HOME")

func classPath() (string, error) {
	if home := os.Getenv("ZOOKEEPER_HOME"); home != "" {
		lib := filepath.Join(home, "lib")
		_, err := os.Stat(lib)
		return filepath.Join(lib, "*"), err
	}
	const debian = "/usr/share/java/zookeeper.jar" // its manifest names the rest
	_, err := os.Stat(debian)
	return debian + ":/usr/share/java/slf4j-simple.jar", err
}

// A short tick allows sessions of a fraction of a second.
const config = `tickTime=100
maxSessionTimeout=60000
dataDir=%s
clientPortAddress=127.0.0.1
clientPort=%d
maxClientCnxns=0
forceSync=no
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=srvr
`

// guard runs a command until its own input closes, and then removes a directory.
// The input closes however the test binary ends, so even a crash leaves nothing.
const guard = `trap '' INT HUP TERM PIPE
dir=$1; shift
exec 3<&0
"$@" & server=$!
(read -r _ <&3; kill -KILL $server) & reader=$!
wait $server
kill -KILL $reader 2>/dev/null
rm -rf "$dir"`

type server struct {
	address string
	input   io.Closer
	// output may be read once exited is closed.
	output bytes.Buffer
	exited chan struct{}
}

func start() (*server, error) {
	java, noJava := exec.LookPath("java")
	jars, noJars := classPath()
	if err := errors.Join(noJava, noJars); err != nil {
		return nil, fmt.Errorf("%w: %w", errAbsent, err)
	}
	dir, err := os.MkdirTemp("", "zktest-")
	if err != nil {
		return nil, err
	}
	s := &server{exited: make(chan struct{})}
	if err := s.launch(java, jars, dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if !s.awaitServing() {
		s.stop()
		return nil, fmt.Errorf("ZooKeeper did not start:\n%s", &s.output)
	}
	return s, nil
}

func (s *server) launch(java, jars, dir string) error {
	address, err := FreeAddress()
	if err != nil {
		return err
	}
	s.address = address.String()
	file := filepath.Join(dir, "zoo.cfg")
	if err := os.WriteFile(file, fmt.Appendf(nil, config, dir, address.Port), 0o600); err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", guard, "guard", dir,
		java, "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars,
		"org.apache.zookeeper.server.ZooKeeperServerMain", file)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &s.output, &s.output
	if s.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // the guard's status says nothing about the server
		close(s.exited)
	}()
	return nil
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

func (s *server) awaitServing() bool {
	deadline := time.After(time.Minute)
	for !s.serving() {
		select {
		case <-s.exited:
			return false
		case <-deadline:
			return false
		case <-time.After(50 * time.Millisecond):
		}
	}
	return true
}

func (s *server) serving() bool {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		return false
	}
	defer shut(conn)
	// If either of these fails, there is no answer.
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "Mode:")
}

func (s *server) stop() {
	shut(s.input)
	<-s.exited
}

// shut closes something that may be closed already.
func shut(c io.Closer) { _ = c.Close() }
