// Package wire serves the simulated ensemble on loopback, in real time and in
// ZooKeeper's own protocol, for unmodified clients in any language.
//
// The servers listen on one port and those after it. Of a scenario, only the servers, the seed, the faults, the plan, ttl-nodes,
// the costs and the timing apply. By default the network and the disk take no time, and containers are swept each minute. Real
// clients' timing varies, so a seed does not repeat a run.
//
// # Faults
//
// A socket does not say which process is behind it, so client N is the Nth session to be opened. A process that opens a new
// session is a new client, which its old session's faults do not affect. In a plan:
//
//   - A time with no step counts from when the ensemble began to serve.
//   - A step counts the session's calls on the wire, including the library's own and its retries. "replied" is when the reply
//     goes to the socket. "hold" is refused, since a server cannot see one begin.
//   - pause lets nothing pass to or from the session's connections, but the process itself runs on. clock-skew of a client has no
//     effect.
//   - crash-client and restart-client reset the connection. The session cannot be resumed, and is left to expire.
//   - delete-node deletes one of the session's ephemeral nodes. foreign-node and sequence-limit act on the parent of an ephemeral
//     node of the step's client, or else of the newest sequential node.
//   - crash-server makes the port refuse connections. If it is silent, the port takes them and never answers.
//
// A server that is up but outside a quorum closes each connection at its handshake.
//
// Random faults come as one blind plan after another, for the sessions that are open. A fault whose step has not come within a
// tick strikes anyway. Once a plan has healed and there is a leader, the clients are left in peace for as long as it took, and at
// least a tick. The faults' lengths scale with timing.session, or else with a session's real timeout: with 40s sessions, one can
// last 2 minutes.
//
// # What clients see
//
// A login is answered at once, even if the network is cut. As in ZooKeeper 3.8.0, a read that sets a watch replaces the
// connection's persistent watch on that path. /zookeeper/config is empty, as on a standalone server, so Curator's ensemble
// tracker keeps the connect string. The version is 3.8.0-zksim, and stats carry the real time. Session ids contain the time of
// the start, so a client that outlives a restart is refused, or told that its session has expired.
//
// # Limits
//
//   - A connection is closed after a packet of 1 MiB or more, after a garbled one, or if no handshake comes within 10s.
//   - A client with 128 requests unanswered, or 64 KiB of replies unread, has its packets left unread, so TCP holds it up.
//   - Servers keep their newest 100 to 200 txns, and one that falls further behind gets a snapshot.
//   - Each write to a directory copies its list of children, which takes about 0.4 ms for 20,000.
package wire
