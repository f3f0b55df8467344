// Package model checks a recipe in every interleaving, within stated bounds. It runs the recipe's own Go code against a model
// of what a ZooKeeper client can observe.
//
// # Terms
//
//   - The shared state is the znode tree, the owners of its ephemeral nodes, and the store that the lock protects.
//   - A shared write changes the shared state. So do the end of a session that owns nodes and a sweep of containers.
//   - A local state is one client's process, its connection, and the messages in flight to it. A move is one step from it.
//   - A member is a local state with its cost, which is the fewest faults that reach it.
//   - A closure is the set of all the members that a client can reach without a shared write: by reads, timers, watch events
//     and lost connections.
//   - A write in doubt lost its connection before the reply came, and may still commit.
//   - An inert client can never again make a call, hold the lock or fail.
//   - A hold summary is the little that the property checks need to know of a member: its holds, waiters and tokens.
//
// # The search
//
// Clients affect each other only through the shared state. So a state of the search is one shared state and one closure per
// client, and stands for every combination of their members that fits the fault budget. The search is breadth-first, and
// branches only on changes to the shared state (search.go). After a write, the writer keeps the members that made it, the
// others' watches fire, and every closure is computed again (closure.go). The moves come from a state machine that is learnt
// by running the client's code (automaton.go) and from the model of the network and the ensemble (moves.go, serve.go).
//
// In each new state the checks look for a combination of members that seems to violate a property (judge.go). Such a suspicion
// is reported only if it fails again when its path is replayed with the real code (confirm.go). One that does not makes the
// result inconclusive.
//
// # Reductions
//
// The search starts by assuming that every reduction is sound for the recipe, watches the code as it runs, and starts again
// without any whose assumption breaks. Those that it cannot watch, it tests before each proof (audit.go).
// reductions.go lists them, and docs/reductions.md has the argument for each.
//
// # Storage
//
// A node is a few numbers and a shape, and a local state is a node and a link (automaton.go, local.go). Shapes and links are few,
// and hold all the pointers. A closure follows hops, which are the targets of moves (hops.go), and asks only for traits (traits.go).
package model
