package ensemble

import (
	"github.com/zksim/zksim/internal/slab"
	"github.com/zksim/zksim/internal/zk/znode"
)

// memory holds what the servers allocate during a run, so that the next run can reuse it.
type memory struct {
	nodes     znode.Memory
	txns      slab.Slab[Txn]
	conns     slab.Slab[clientConn]
	sessions  slab.Slab[localSession]
	tracked   slab.Slab[trackedSession]
	touched   slab.Slab[znode.SessionID]
	peerConns slab.Slab[peerConn]
	leaders   slab.Slab[leader]
	learners  slab.Slab[learner]
	followers slab.Slab[follower]
}

func (m *memory) recycle() {
	m.nodes.Recycle()
	m.txns.Recycle()
	m.conns.Recycle()
	m.sessions.Recycle()
	m.tracked.Recycle()
	m.touched.Recycle()
	m.peerConns.Recycle()
	m.leaders.Recycle()
	m.learners.Recycle()
	m.followers.Recycle()
}
