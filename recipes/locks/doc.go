// Package locks has the built-in recipes: the one that we recommend, and ports
// of the locks that people use. A port keeps the bugs of its original.
//
// # Where the ports fail
//
// When the reply to a create is lost, Curator's locks list the directory to find their node. That goes wrong in two ways:
//
//   - The listing comes before the create commits. The lock then makes a second node and waits behind the first or, if it was
//     giving up, leaves the node. kazoo does the same, and also tries its clean-up only once.
//   - The listing finds nothing, and the reply to the next create is lost too. The listing has already marked their shared retry
//     loop as complete, so the create returns null, the acquire throws, and nobody looks for the node.
//
// Under overtaken-write, the create can also commit after the lock has made its second node, or has released it. No port guards
// against that, so each then leaves a node.
//
// Curator's semaphores release an inner mutex after they win a lease. If an interrupt or a lost connection makes that release
// fail, the lease leaks. If the session expires while a client has the inner mutex, two clients can each make a lease and wait
// for the other's to go, which fails progress.
//
// These fail exclusion:
//
//   - curator-mutex, the multilocks, curator-rwlock and kazoo take the lock with the node of their previous session.
//   - curator-rwlock also grants the read lock to a writer whose session has expired.
//   - Curator's semaphores return a dead lease if the session expires while they release the inner mutex. They retry the release
//     on the next session, and take NoNode for success.
//   - go-zookeeper never checks that its own node is in the listing. Any error also leaves its node behind.
//
// An acquire of kazoo's may adopt the previous acquire's node, which fails fairness. If that node's delete has yet to commit, it
// then waits without a node and fails herd or, under overtaken-write, holds without one.
//
// # What the real libraries confirm
//
// "go test -tags live ./recipes/locks -run Real" reproduces these with Curator 5.4.0, kazoo 2.8.0 or go-zookeeper 1.0.4 on
// ZooKeeper 3.8.0. It shows that a failure can happen, and not how often it does. Curator there retries a call 3 times, or 29
// while the quorum is lost.
//
//   - Curator's five locks and kazoo wait behind their own first node, if the leader has yet to commit it when the client moves
//     to a follower.
//   - Curator's mutex and semaphore mutex throw and leave their node, if one create is lost and then the reply to the next.
//   - Curator's mutex and write lock have two holders, if the quorum is lost for longer than a waiter's session. Curator gives
//     the session up, but the next leader renews it.
//   - Curator's writer reads while the next writer holds, if its session expires before it asks to read.
//   - Curator's semaphores leak a lease after an interrupt or four lost replies during the release of the inner mutex. If the
//     session expires there, the acquire succeeds while others hold every lease.
//   - Curator's multilock deadlocks with two orders and no fault.
//   - kazoo leaves its node if the delete after a timeout is lost. It has two holders if a leader that is cut off tells a waiter
//     that its session has expired, and the next leader renews it.
//   - go-zookeeper leaves its node if the reply to the listing is lost. It has two holders if a waiter stalls as its turn comes,
//     until its session has expired.
//   - All 49 ordered pairs of Curator's mutex, write lock, read lock and semaphore mutex, zk.Lock and kazoo's two forms behave on
//     one path as their ports do. Curator's mutex excludes zk.Lock, but neither kazoo nor Curator's own read-write lock. zk.Lock
//     excludes kazoo only in the form kazoo-go.
//
// The failures under overtaken-write, the semaphores' mutual wait and kazoo's herd have not been staged with the libraries
// themselves.
//
// # Where the ports differ
//
//   - curator-multilock and kazoo have one deadline for the whole acquire. The libraries give the whole timeout to each lock, or
//     to each of kazoo's waits.
//   - In Curator's ports and kazoo, a wait hears only its own watch, and none is removed. In the libraries one watcher serves
//     every wait, so an old watch can wake it, and Curator removes its watches on release.
//   - In Curator's ports, a create that returns null fails the acquire at once. The real mutex lists its directory first.
//   - kazoo probes the lock's path from the top down, and a cancel ends with its acquire. The library probes from the bottom up,
//     and a cancel that comes too late stops the next acquire.
//   - curator-rwlock has the downgrade of Curator 5.5.0.
//
// Curator's revocation and shared counts, and kazoo's read-write lock and semaphore, have no port.
//
// # The tutorial's bugs
//
// Find each with "zksim run tutorial --workload W --faults F --property P". The workload orders builds a new lock for each order,
// which keeps the first bug from hiding the others.
//
//	W       F            P          Bug
//	hold    none         exclusion  its latch is never reset, so only a lock's first wait blocks
//	orders  expire       exclusion  it does not list again when its predecessor goes, though that may have been a waiter
//	orders  delete-node  exclusion  it goes ahead when its own node is missing
//	hold    none         orphan     the predecessor goes before the watch is set, and the error leaves its node
//	orders  drop         orphan     a create's reply is lost
//	hold    none         panic      two clients race to create the root
//	hold    expire       progress   a waiter ignores the end of its session
//
// The class also never tells a holder of a loss, and hangs if a write to its predecessor uses up the watch. It names its nodes
// otherwise than Curator does, so the two do not exclude each other.
package locks
