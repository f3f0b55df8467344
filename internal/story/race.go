package story

import (
	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// raceNote follows the write that Overtaken finds.
const raceNote = "(that write commits after a later one only by the leader's race; remedy: docs/your-own-lock.md#lost-writes)"

// Overtaken returns the index of the first step that needs the leader's race, or -1. In that step, a write
// takes effect although its session has since had a write or a sync served on a later connection.
func Overtaken(steps []scenario.Step) int {
	struck, lastConn := false, map[znode.SessionID]int{}
	for i := range steps {
		s := &steps[i]
		struck = struck || s.Fault == faults.OvertakenWrite
		if s.Kind != scenario.Serve || s.ID == 0 || !s.Outcome.Err.Answered() {
			continue
		}
		if struck && s.Call.Op.IsWrite() && s.Outcome.Err == znode.OK && s.Conn < lastConn[s.Session] {
			return i
		}
		if s.Call.Op.IsWrite() || s.Call.Op == znode.Sync {
			lastConn[s.Session] = max(lastConn[s.Session], s.Conn)
		}
	}
	return -1
}
