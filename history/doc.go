// Package history records what the clients of a lock did, and judges it.
//
// A history is a list of [Event] values in Jepsen's vocabulary. [Write] saves it,
// package historyfile reads it, and [Check] judges it, whether it comes
// from the simulator, from a real cluster or from a program in another language.
//
// Check pairs each completion with its invoke, turns the pairs into holds, and
// asks of the holds whether they exclude each other (porcupine decides), whether
// their fencing tokens rise, and how long stale ones overlap the rest.
package history
