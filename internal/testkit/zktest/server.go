// Package zktest gives tests a real ZooKeeper on loopback, and a proxy that breaks the way to it.
package zktest

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/localzk"
)

// Need skips the test under -short. Without Java or ZooKeeper, it skips or fails as Absent does.
func Need(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts ZooKeeper")
	}
	if err := localzk.Installed(); err != nil {
		Absent(t, err)
	}
}

// Absent skips a test that lacks some program, or fails it if ZKSIM_REQUIRE_ZOOKEEPER is set.
func Absent(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("ZKSIM_REQUIRE_ZOOKEEPER") == "" {
		t.Skip(err)
	}
	t.Fatal(err)
}

// Ensemble starts an ensemble that lasts as long as the test. It skips or fails as Need does.
func Ensemble(t testing.TB, c localzk.Config) *localzk.Ensemble {
	t.Helper()
	Need(t)
	e, err := localzk.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// shared is the one server of a test binary, since starting Java is slow.
var shared struct {
	once   sync.Once
	server *localzk.Ensemble
	err    error
}

// Address returns the address of a standalone server, which it starts on first
// use. The package's TestMain must call Stop. It skips or fails as Need does.
func Address(t testing.TB) string {
	t.Helper()
	Need(t)
	shared.once.Do(func() {
		shared.server, shared.err = localzk.Start(context.Background(), localzk.Config{
			Servers:    1,
			Tick:       100 * time.Millisecond, // allows sessions of a fraction of a second
			MaxSession: time.Minute,
			Properties: []string{"zookeeper.forceSync=no"},
		})
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server.Address(1)
}

// Stop ends the server, if one was started, and removes its files.
func Stop() {
	if shared.server != nil {
		shut(shared.server)
	}
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

// shut closes something that may be closed already.
func shut(c io.Closer) { _ = c.Close() }
