// Package recipes is what a lock is written against. A recipe is ordinary
// blocking Go that reaches ZooKeeper, time, randomness and other threads only
// through a [Client], and so runs unchanged on every engine.
//
// Names, flags and errors are go-zookeeper's, but a stat is read through a method, as in stat.Read().Czxid. For the version
// alone, stat.Version() costs the model checker far less. [Node], [BySequence], [IsTransient], [Ignore] and [MakePath] are the
// parts that most locks need.
//
// # Promises
//
// Workloads and properties ask of a lock only what it promises, through the fields of [Recipe] and the interfaces [Losable],
// [Fencing] and [ReadWrite]. The first run fails if a method of those has another signature, or has a pointer receiver while New
// returns a value, since its property would otherwise go unchecked.
//
// # Timeouts and threads
//
// An acquire that returns [ErrTimeout] or [ErrCancelled] before its limit fails the property deadline. These do not fail panic:
//
//   - an acquire's error once its [Limit] has run out or been cancelled;
//   - an error from New, Acquire or Release that is, or wraps, ErrTimeout;
//   - an acquire's or a release's error, or a lost signal, if any timer from the client's After has fired since the acquire
//     began. That covers a timeout or a lease of the lock's own. A Sleep does not count.
//
// A client's threads run one at a time, and switch only when one blocks. A thread that is started with Go from New, Acquire or
// Release belongs to that lock, as do the threads that it starts. Its calls count towards the lock's current acquire or, if there
// is none, the acquire that started it.
//
// # Checkpoints
//
// A Checkpoint promises that the rest of the function depends only on the variables that it names, the lock and the Limit, so the
// model checker can merge the paths that reach it. Name every live variable. The checker gives up checkpoints if two merged paths
// behave differently, but it compares only their next actions.
//
// A Checkpoint counts only when it is called directly from Acquire, Release or a function given to Go. It does not count in a
// read side's Release, nor in such a function once a read has ended. The verdict names one that had no effect.
//
// # How the profiles behave
//
//   - When a connection breaks under Java, Curator or Kazoo, a call in flight may fail while the state still says connected.
//     Under Go the state changes before any zk.ErrConnectionClosed, but a call that is written to a connection which has just
//     been reset may get the socket's *net.OpError even before that. No server gets that call, and a story calls its error
//     SocketError.
//   - Go, Java and Curator drop a silent connection after 2/3 of the session timeout. Kazoo has no read timeout. It pings after
//     1/3 with no request, and drops the connection when the next ping is due.
//   - Half the Java and Curator clients are of 3.9.3 or later. They take their session for expired once no server has taken a
//     dial for 4/3 of its timeout, though it may live on with its nodes. A server with no quorum does take the dial.
//   - An interrupt during Curator's back-off returns the error that caused it. During a wait for a connection, the call returns
//     with nothing sent.
//   - Kazoo dials the servers in a new order on each pass. The pause between passes doubles from 0.1 s, with jitter, up to an
//     hour. Calls fail between an expiry and the next dial.
package recipes
