// Package scenario holds what every engine takes and gives: the scenario to
// run, the result, and the counterexample that a failure leaves.
//
// # What each seed draws
//
// Each seed picks whatever the scenario leaves open:
//
//   - The size is mostly 3 clients of 1 thread and 2 rounds. About two runs in five have from 2 to 6 clients, 2 or 3 threads on a
//     session, or from 1 to 12 rounds. There is a client for each recipe, and more than a semaphore's permits. A plan keeps the
//     default size.
//   - One run in ten starts its sequence numbers just below 10, 100, 1,000, 2^16 or 10^9. One in ten starts its zxids just below
//     10^10, or their low half below 2^8, 2^16 or 2^31.
//   - A message takes from 50us to 4ms, and an fsync from 100us to 8ms, but at most 1/200 of a tick. Jitter is up to five times
//     the delay.
//   - The session timeout is 2, 3, 5 or 20 ticks, and containers are swept every 1m, 1s or 20ms.
//   - Holds, pauses between them, acquires' limits and gaps between calls mostly take the time of a few writes. In some runs,
//     some last up to two session timeouts.
//
// # A counterexample's file
//
// It is JSON, with durations in nanoseconds and node data in base64. These are its keys:
//
//   - version is 1.
//   - property, summary, id and details say what failed, and are absent for a pass.
//   - scenario is the shrunk scenario.
//   - real_time is true if the clients were unmodified code in real time. Such a run is repeated, and its steps are only its
//     story.
//   - go_test names the test that saved it, if the clients were unmodified Go. Only that test plays it again. A step that tells
//     of a call may then have its place in the code.
//   - seed and faults, both optional, are this run's. After shrinking, the seed may differ from the one in the file's name.
//   - changes, which is optional, lists the random choices that shrinking has made otherwise than the seed would, each with its
//     stream, index and value. At index 0, the value is how many choices the stream skips. In stream -2, the index is a client,
//     and the value is the client whose streams it takes.
//   - steps says what happened, one step to a line, each with its time and client.
//
// These are the kinds of step:
//
//   - serve: the ensemble answers a call with a reply. These are in commit order, so a stale read follows the last write that its
//     server had applied. With no client, it is the leader's own act or outside interference.
//   - start, reply, event, connected, disconnected, expired, timer, quiet and crash: what reaches a client, in the order that it
//     saw. A start after a crash is a restart. draws are the random numbers and clock readings that it took in response. A reply
//     has a stat, if the recipe reads the stats of such calls. The watchers of an event with late run at a later timer.
//   - still: a moment at which nothing is in flight, and no lock has a timer.
//   - did, fault and note: the story, which a replay does not follow. A fault step at which one strikes has its kind in fault. A
//     note with stall is a long gap before a client's call, and one with unsent is a call that failed or waited inside the
//     client's library.
//
// A replay by steps runs on an ensemble with no faults. It sends each call in commit order, holds back each reply, event and
// timer until its step, and compares every call and answer with the saved one. For a pass, or a failure that shows only at the
// end of a run, the clients then run on freely, so that a truncated file is not taken for a hang.
package scenario
