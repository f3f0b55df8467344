package unmodified_test

import (
	"errors"
	"io"
	"log"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// Such a client gives up on every handshake, and so leaves one session after another to expire.
func TestATimeoutWithNoUnitIsNotBlamedOnTheServers(t *testing.T) {
	check := checkOf(nil)
	check.Scenario.Timing, check.Scenario.Seeds = scenario.Default().Timing, 1
	check.Build = func(e unmodified.Endpoint) (unmodified.Built, error) {
		conn, _, err := zk.Connect(e.Servers, 10, zk.WithDialer(e.Dial), zk.WithLogger(log.New(io.Discard, "", 0)))
		return unmodified.Built{Locker: zk.NewLock(conn, "/lock", zk.WorldACL(zk.PermAll)), Close: conn.Close}, err
	}
	_, err := unmodified.InProcess{Check: check, T: t}.Search(t.Context())
	if _, unusable := errors.AsType[*unmodified.Unusable](err); !unusable || !strings.Contains(err.Error(), "the right unit") {
		t.Errorf("got %v", err)
	}
}
