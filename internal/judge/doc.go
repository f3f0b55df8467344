// Package judge decides which properties a run breaks. It sees only the run's events, so the same
// rules hold for recipes and unmodified code, on simulated and on real servers.
//
// The judge writes a history as it goes. Exclusion and fencing are left to history.Check. A failure
// of any other property is written into the history, so that a saved history has the verdict of its run.
//
// # What is excused
//
// In each of these cases a correct lock could do no better, so the property does not count it.
//
//   - loss-notice and late-notice: a pause, a skewed clock, or the time in which the lock waits for the answer to a call with
//     which it checks. For late-notice that is so only until a call has failed.
//   - panic: an error or a loss after the client has lost a connection, after a fault has struck it or the servers, or after a
//     stall of an unmodified lock's call. Also an acquire that times out or is cancelled, and the end of a lease. A leader may
//     step down at any time.
//   - orphan: a dead process's node; one whose directory others list only to find their own after a lost reply; one that is
//     cleaned up in the background before the run ends; one that the thread's next acquire is using, unless that is one of a row
//     of failed tries. A node that nobody lists, reads or collides with counts only once its thread has left nodes in three
//     acquires. In an election, a node counts if it is first in its directory and a candidate waits for ever.
//   - progress: any wait while faults last.
//   - deadline: the time in which the client waits for answers, until it has made 100 more calls; a sleep of up to 4s between two
//     looks at the limit; after a fault, one back-off of any length. An acquire that a fault makes over a second late is counted
//     as an overrun, which fails only under the promise NoOverruns.
//   - fairness: a reader that passes a reader; a downgrade; passing a client of another recipe; a queue that starts afresh when
//     its sequence numbers run out.
//   - herd: readers; waiters that have lost their session or node; clients of another recipe; waiters that a release wakes with
//     separate writes, one each.
//   - leak: a watch on a name that is made again and again, or one from an acquire that lost its connection. It takes a watch on
//     a new name in each of three acquires of one session, or in two if the names are of sequential nodes that have gone.
//
// # Leases
//
// A lock with both a token and a lost signal may be a lease, which rests on time. Its hold also becomes stale when a waiting
// rival deletes its node after at least 100ms, or when a successor begins after the holder has been paused or a clock has been
// skewed. A rival's deletion excuses no other lock, since the rival is part of that lock.
//
// # Fairness
//
// An acquire has settled down to wait once it sleeps on a watch, or has repeated a call twice with pauses between, and that watch
// or call concerns something that a rival has written. Until then it may still be on its way into the queue, and need not go
// first. So may one that has only listed the queue, until some acquire of the run has stayed outside for 4s. Where two acquires
// have each done nothing but take a sequence number in one directory, the lower number came first. A semaphore may let a newcomer
// in as long as a permit is left for each earlier waiter. A search in which nobody ever clearly queues behind another is
// inconclusive.
//
// # Polled flags
//
// A lock's Held and a candidate's IsLeader are read just after a reply, a notification or a change of connection has reached
// their client, and then at growing intervals, up to half a session timeout. An answer may arrive late, so only the order of the
// answers counts.
//
//   - A and B hold or lead together after a yes from B, then one from A, then one from B again, each asked for after the last has
//     arrived.
//   - A flag stays up after an expiry if it gives nine more yeses after the client was told, each asked for an eighth of a
//     session timeout after the last has arrived. In real time, a leader that has by then written in a new session may have
//     stepped down unseen, and counts as a new leader on that session.
//   - A leadership rests on the session in which the candidate last had an answer before it began. It rests on a new one after a
//     no that was asked for after the candidate's first call in that session, or if that session owns the oldest node.
//
// A flag that gives no answer for two session timeouts counts as down, and is not blamed. A leadership that begins and ends
// between two polls is not seen.
//
// # Hangs
//
// A client hangs if nothing is left that could wake it, or if nobody has acquired or released for 3 minutes plus 10 session
// timeouts, not counting the workload's pauses. A wait of 30s or more (a recipe's sleep or timer, or kazoo's pause between
// redials) restarts that count, for up to 2 hours without progress. If handshakes are still timing out by then, the scenario's
// network is too slow, and the verdict is inconclusive. Clients that hang before the quiet phase get that time twice, and then
// fail without it, since its acquires might happen to free them.
//
// In the quiet phase no fault strikes, and no acquire times out or is cancelled, since that would hide a hang. A client fails
// progress if 10 of its tries there lose the hold as soon as it begins. Once all have finished, a node gets two more session
// timeouts to go.
//
// A waiter that sleeps beside a free permit would often be woken by the workload's next move, so the simulator then holds the
// workload still. The waiter fails progress if it sleeps on for two session timeouts. An unmodified lock, whose timers are out of
// sight, gets as long as for a hang.
package judge
