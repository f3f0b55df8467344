// Package history records what the clients of a lock did, and judges it.
//
// A history is a list of [Event] values in Jepsen's vocabulary. [Write] saves it,
// package historyfile reads it, and [Check] judges it, whether it comes
// from the simulator, from a real cluster or from a program in another language.
//
// Check pairs each completion with its invoke, turns the pairs into holds, and
// asks of the holds whether they exclude each other (porcupine decides), whether
// their fencing tokens rise, and how long stale ones overlap the rest.
//
// # Holds
//
// Holds are counted per process, lock and mode, and a process's own holds never conflict, so it can downgrade. Porcupine sees
// each hold from the acquire's return to the release's call, when the hold certainly stood. A release with no mode means the
// exclusive hold if there is one, and else the shared one. With no hold it does nothing. Permits above 1 limit shared holds too.
// Fencing skips re-entry, semaphores and holds with no token.
//
// An expire with a session applies to that session's holds, now or later, and to the process's current holds that name no
// session. It excuses no overlap that began before it. If a process with a stale hold acquires again, that is re-entry if it
// names the same session. Otherwise it starts a new hold, which is released first. If a process re-enters a valid hold on another
// session, it stays a valid holder until both sessions have expired, or it releases that acquire.
//
// # Mistakes in a logger
//
// Evidence of these mistakes makes a pass inconclusive, and a failure gets it as a note:
//
//   - Two processes have one name. The name has two calls open at once, on one lock and in one mode. Or it acquires a lock that
//     it validly holds, and the second acquire has another host, pod, pid or thread; or another session, with nothing to end the
//     hold; or another token; or comes from another log, with no session in common.
//   - One lock has two names. Different processes use names that differ only in letter case or a trailing slash, or the paths of
//     sibling nodes such as /a/lock-0000000001. Or some give a lock and others none.
//   - The logs have no common clock. The times are not dates with a zone, and at some point every process so far has made its
//     last call. The next call then has no time, or one that is 10 minutes later or 100 times as large.
//   - The clock is too coarse. It counts whole seconds, and one log's hold ends in the second in which another's begins.
//   - The token is misplaced. Fencing would fail if the tokens included one on an invoke, a number that an acquire returns as its
//     value, or one under a key such as lockToken.
//
// These make a failure inconclusive, since the lock may be correct:
//
//   - There is no key lock, and the failure goes away once locks are told apart by a key such as path or lockName.
//   - The failure rests on the order of two logs' events that have the same time.
//   - The times are not dates with a zone, and the failure is between files that start over 7.5 minutes apart.
//
// A note that does not change the verdict says that a hold passes as re-entry, that a blamed acquire has an error, that the
// verdict rests on a tie, or that the earlier holder's expire comes after a double hold and may have been logged late.
package history
