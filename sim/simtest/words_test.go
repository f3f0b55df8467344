package simtest_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim/simtest"
)

func TestALockMayAskTheServersFourLetterWords(t *testing.T) {
	simtest.CheckServers(t, func(servers []string) (simtest.Locker, error) {
		if ok := zk.FLWRuok(servers, time.Second); !slices.Equal(ok, []bool{true, true, true}) {
			return nil, fmt.Errorf("ruok gave %v", ok)
		}
		stats, _ := zk.FLWSrvr(servers, time.Second)
		if !slices.ContainsFunc(stats, func(s *zk.ServerStats) bool { return s.Mode == zk.ModeLeader }) {
			return nil, fmt.Errorf("srvr names no leader: %+v", stats[0])
		}
		return connecting(newCareful)(servers)
	}, noFaults, simtest.Seeds(1, 10))
}
