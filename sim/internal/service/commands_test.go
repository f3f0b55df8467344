package service_test

import (
	"errors"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/service"
)

func (s served) obey(line string) string {
	s.t.Helper()
	answer, err := s.Obey(line)
	if err != nil {
		s.t.Fatalf("%s: %v", line, err)
	}
	return answer
}

func TestACommandResetsConnectionsUnlessItIsSilent(t *testing.T) {
	for _, command := range []string{"cut c1", "cut 1", "stop 1"} {
		for manner, reset := range map[string]bool{"": true, " silently": false} {
			s := serve(t, func(*scenario.Scenario) {})
			client := s.greet(1, jute.Hello{})
			s.obey(command + manner)
			if s.wait(time.Second); client.closed != reset {
				t.Errorf("after %s%s, the connection is closed: %v", command, manner, client.closed)
			}
			s.obey("heal")
			s.obey("start 1")
			if s.wait(time.Second); !s.greet(1, jute.Hello{}).greeted {
				t.Errorf("after %s%s, the server does not serve again", command, manner)
			}
		}
	}
}

func TestAServerIsNamedAsLeaderAnswersOrAsTheLogDoes(t *testing.T) {
	for _, name := range []string{"3", "s3", "leader", "3, leader"} {
		s := serve(t, func(*scenario.Scenario) {})
		if answer := s.obey("leader"); answer != "3" {
			t.Errorf("the leader is %q", answer)
		}
		if s.obey("stop " + name); s.Servers.Role(3) != ensemble.Down {
			t.Errorf("stop %s leaves the leader up", name)
		}
	}
}

func TestASlipIsNoReasonToHangUp(t *testing.T) {
	s := serve(t, func(*scenario.Scenario) {})
	for _, line := range []string{"", " \r", "heal silently"} {
		if _, err := s.Obey(line); err == nil || errors.Is(err, service.ErrUnknownCommand) {
			t.Errorf("%q gives error %v", line, err)
		}
	}
}
