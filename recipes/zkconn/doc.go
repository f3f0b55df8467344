// Package zkconn runs a recipe on a go-zookeeper connection, so that the code
// that was checked is the code that ships.
//
// A [Lock] behaves like a sync.Mutex. Goroutines that share one take turns. Go cannot tell the holder from another goroutine, so
// there is no re-entry or downgrade, whatever the recipe allows. Goroutines that should read together, or hold several permits,
// need a Lock each.
//
// # When Lost closes
//
// Lost closes when the connection or the session is in doubt, when the recipe signals a loss or panics, when the client or the
// connection is closed, and when you unlock. A reconnection does not restore the hold.
//
// go-zookeeper may report a dead link only after the session has ended, if other calls have filled its socket or watch events
// keep arriving. So this package does not wait for it. It trusts a hold for half a session timeout from the sending of the last
// write that was answered. While any lock is held, it renews that with a write that changes nothing, every sixth of a timeout. So
// Lost also closes if the ensemble takes more than a third of the timeout to answer a write.
//
// # Differences from the simulator
//
// The library underneath is always go-zookeeper. This package adds the rest of the recipe's profile, such as Curator's retries,
// or a new lock after a Java session expires. These are the exceptions:
//
//   - A curator recipe does not give up a session that is out of reach, since go-zookeeper cannot.
//   - No java or curator recipe has a live session taken for expired, a watcher is never late, and kazoo has go-zookeeper's read
//     timeout.
//   - A call in flight when the connection breaks fails with zk.ErrConnectionClosed, also in place of a socket's own error. If
//     go-zookeeper had not yet sent it, it may still run on the next connection or session, though always before that lock's
//     later calls.
//   - Watches that fire together are heard in the order in which they were set.
//   - A call that an overloaded server throttles is sent again, after a pause that doubles from 10 ms to 1 s.
//   - Other errors that a recipe never meets in the simulator, such as zk.ErrNoAuth, reach it unchanged.
//   - A Multi cannot create a container, and fails with zk.ErrInvalidFlags.
//
// go-zookeeper 1.0.4 has a data race on its last zxid when a reply arrives just after a reconnection, which -race may report. It
// can make a data or child watch miss its event, mostly on a connection with thousands of watches. fenced is not affected, since
// it waits only for deletions.
//
// When a directory's 2^31 sequence numbers run out, fenced makes it anew. It cannot do that while the directory has other
// children, and waits until they are gone.
package zkconn
