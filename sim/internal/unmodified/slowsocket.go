package unmodified

import (
	"time"

	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
)

// slowSocket is a remote.Socket that a client may be slow to read. What comes meanwhile
// reaches it all at once: a reply, say, and the end of the stream. The next call
// then goes on another connection, and perhaps on another session.
type slowSocket struct {
	run    *run
	socket remote.Socket
	unread []byte
	hungUp bool
	lag    loop.Timer
	// onRead is called each time that the client has been given what has come.
	onRead func()
}

func (in *slowSocket) Deliver(packets []byte) {
	in.run.longest = max(in.run.longest, len(packets))
	in.unread = append(in.unread, packets...)
}

func (in *slowSocket) HangUp() { in.hungUp = true }

// passAfter lets the client have what has come, unless that is put off already.
func (in *slowSocket) passAfter(lag time.Duration) {
	switch {
	case in.lag.Armed():
	case lag > 0:
		in.lag.Reset(lag)
	case len(in.unread) > 0:
		in.pass()
	}
}

func (in *slowSocket) pass() {
	in.run.pace.syncClock()
	if len(in.unread) > 0 {
		in.socket.Deliver(in.unread)
		in.unread = in.unread[:0]
	}
	if in.hungUp {
		in.socket.HangUp()
	}
	in.onRead()
}
