// Package live runs recipes and replays counterexamples on real ZooKeeper servers.
//
// # Running a recipe
//
// A seed fixes a run's plan, but real timing never repeats. The first runs each try one kind of fault in a harsh form, such as
// killing the leader during a hold, until every kind has struck. Later runs draw faults as the simulator does. The tick is 200ms
// and the session 1.6s. On a cluster of the user's the servers decide, and faults get longer to match. The costs of the network
// delay the clients' messages, and those of the disk and the processor have no effect. A failure is saved, but not shrunk.
//
// Each client is a go-zookeeper connection, with the recipe's profile on top, from the same code as in the simulator and in
// package zkconn. Pings, read timeouts and redials are go-zookeeper's, no Java client expires its own session, and a socket's
// error reaches the recipe as zk.ErrConnectionClosed. crash-server is SIGKILL, and partitions are made by relays between the
// servers.
//
// ZooKeeper allows 60 connections from one host unless maxClientCnxns says otherwise. It accepts any digest, so a wrong password
// shows as NoAuth when zksim creates its node.
//
// # How a run is judged
//
// Each session gets an ephemeral marker node, in a directory of its own. Once the marker is gone, the directory's pzxid tells
// when the session ended. After the run, all calls are ordered by zxid. Writes whose replies were lost, and sweeps of containers,
// go wherever they explain every reply and event that was seen. The clients' steps are then replayed in that order, and the
// resulting history is judged.
//
// If no order fits, the verdict is inconclusive and names the reply that does not. It is also inconclusive if the clients make no
// progress for 10 s plus two session timeouts, but the same steps do not hang in the simulator. A recipe that makes sequential
// nodes directly under / cannot be judged, since its / is an ordinary node that also holds the markers.
//
// # Replaying a counterexample
//
// The clients' calls are released one by one in the saved order, on bare connections, since no client library can be stepped like
// that. Nothing waits for a timeout: a session lives until its step closes it. Sequence numbers that start as high as 100,000 are
// reached by making and deleting that many nodes, so zoo/sequence-overflow cannot be reproduced. Containers are plain nodes that
// are deleted at their step, so the leader's sweep cannot interfere. A NotEmpty that came of a delete just behind a session's
// close cannot be staged one call at a time, so it is taken from the file. The recipe sees the saved session ids, zxids and
// times. The cluster's size need not be the scenario's.
package live
