// Package ensemble simulates ZooKeeper servers message by message: Fast Leader
// Election, Zab, sessions and watches. Each server knows only its own log and
// what the network has brought it.
//
// # What is modelled
//
//   - Election: rounds, votes ranked by epoch, zxid and id, the 200 ms final wait, latecomers and observers.
//   - Zab: discovery; DIFF, TRUNC and SNAP; forwarding; commit by a majority of synced logs; initLimit and syncLimit.
//   - Reads are local, so they can be stale. A read waits for its session's writes through that server or, on the leader, for all
//     of them. A sync on a follower waits for the leader's proposals, and on the leader for nothing.
//   - Sessions expire by the leader alone, on a tick, and get a whole new timeout under a new leader. A resumed session takes the
//     timeout of its handshake. Once the leader starts to end a session it answers none of its reads or pings, while a follower
//     answers until it applies the close.
//   - The leader's pipeline: a session's close does not lower a directory's count of children until that directory has no change
//     outstanding, so a delete of the emptied directory just behind it gets NotEmpty.
//   - Container sweeps: the leader lists the empty containers, and then removes one every 6 ms. It removes any childless node
//     that is not ephemeral, even one that was made anew in between.
//   - Watches belong to a connection, and are sent before the changed data can be read.
//   - Disk: one fsync covers what was appended before it began, and a crash loses the rest.
//   - Network: connections keep their order, and lose data only by breaking. A cut resets them or stays silent.
//
// Every run checks that an epoch has one leader, that committed logs are prefixes of each other, that no committed write is lost,
// that no write commits after one from its session's later connection (but for those that overtaken-write holds up), that no
// session reads backwards, and that a watch fires before its data. Each check has a test that makes it fail.
//
// # Where it differs from ZooKeeper 3.8.0
//
//   - On NEWLEADER a follower syncs its log before it takes the epoch, as later releases do. 3.8.0 takes the epoch on receipt.
//   - A DIFF is one message, sent whenever the follower's last txn is in the leader's log, which keeps at least 500 commits. The
//     follower applies it before it serves, where a real one may serve a moment sooner.
//   - A SNAP carries the leader's log, whose first txn holds the tree and sessions before it. TRUNC, SNAP and the epoch files are
//     atomic and take no time.
//   - A txn carries the resulting tree, which the leader computes once and each real server would compute alike.
//   - One server is a quorum of one, with an election and epochs, and not standalone mode.
//   - Two servers that dial each other for an election keep both connections, and not only the higher id's.
//   - An expiry marks the session and proposes its close in one step. A real server answers a write that comes between the two
//     with SessionExpired.
//   - A session's nodes go in the order of a walk of the tree, and not in the hash-set order of their paths.
//   - Children are listed as by a HashSet whose buckets stay lists, and alike on every server. In Java a crowded bucket grows the
//     table or becomes a tree, and loading a snapshot rebuilds the set.
//   - A session id has no timestamp and no password.
//   - A multi with unknown create flags gets BadArguments for that create, as in 3.8.0. 3.9.4 answers the whole request with
//     MarshallingError.
//   - A quiet server answers at once, where a real one may hold a request until the next comes (ZOOKEEPER-4537).
//   - An invalid path with a character above U+FFFF is echoed unchanged in the event of a setWatches, and not as two surrogates.
//   - The zxid counter is not checked for exhaustion, which would force an election.
package ensemble
