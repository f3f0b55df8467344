package ensemble

import (
	"cmp"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/loop"
)

// disk is a server's transaction log. One fsync covers everything that was
// appended before it began.
type disk struct {
	server *Server
	log    []*Txn
	// dropped counts the txns that compaction has removed from the start of the log.
	dropped int
	// synced <= syncing <= len(log). The first `synced` txns survive a crash, and
	// the fsync under way, if any, will raise that to `syncing`.
	synced, syncing int
	// snapshot is the zxid of the last snapshot that a leader sent. A restart continues from it.
	snapshot znode.Zxid
	fsync    loop.Timer
	extra    time.Duration
}

func (d *disk) init(s *Server) {
	d.server = s
	d.fsync.Init(&s.Node.Clock, d.finishSync)
}

func (d *disk) append(txns ...*Txn) {
	d.log = append(d.log, txns...)
	if !d.fsync.Armed() {
		d.startSync()
	}
}

func (d *disk) startSync() {
	if e := d.server.e; !d.flushed() {
		d.syncing = len(d.log)
		d.fsync.Reset(e.config.Fsync + e.loop.Within(e.config.FsyncJitter) + d.extra)
	}
}

func (d *disk) finishSync() {
	d.synced = d.syncing
	d.startSync()
	d.server.logSynced()
}

func (d *disk) flushed() bool { return d.synced == len(d.log) }

// acknowledgeable is how many txns the server may acknowledge to the leader.
func (d *disk) acknowledgeable() int {
	if d.server.e.config.Flaw == AckBeforeFsync {
		return len(d.log)
	}
	return d.synced
}

// replace swaps a flushed log for another, in one durable step.
func (d *disk) replace(log []*Txn) {
	d.log = append(d.log[:0], log...)
	d.synced, d.dropped = len(d.log), pastOf(d.log).txns
}

func (d *disk) crash() {
	d.fsync.Stop()
	d.log = d.log[:d.synced]
}

func lastZxid(log []*Txn) znode.Zxid {
	if len(log) == 0 {
		return 0
	}
	return log[len(log)-1].Zxid
}

// upTo counts the txns of log that are no newer than zxid, and reports whether
// the last of them is zxid itself.
func upTo(log []*Txn, zxid znode.Zxid) (count int, found bool) {
	count, found = slices.BinarySearchFunc(log, zxid, func(t *Txn, z znode.Zxid) int { return cmp.Compare(t.Zxid, z) })
	if found {
		count++
	}
	return count, found
}
