package remote

import (
	"cmp"
	"fmt"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// refusal is the error for a request that the simulated ensemble does not support. The zero refusal lets it through.
type refusal struct {
	status jute.Status
	// what names the request, and why is the reason.
	what, why string
	hangUp    bool
}

func (r refusal) String() string {
	text := fmt.Sprintf("is refused %s with %v: %s", r.what, r.status, r.why)
	if r.hangUp {
		text += "; its connection is closed"
	}
	return text
}

// otherRequests are those of ZooKeeper's that the simulated ensemble does not have.
var otherRequests = map[jute.Opcode]string{jute.OpCheck: "a check outside a multi", 16: "reconfig", 20: "deleteContainer", 102: "SASL"}

func refuse(r *jute.Request) refusal {
	switch {
	case r.Opcode == jute.OpAuth && r.Path != "digest" && r.Path != "ip":
		// The scheme is not named, since a client that has mixed up its arguments has put its password there.
		return refusal{status: jute.AuthFailed, what: "a login", why: "its scheme is neither digest nor ip", hangUp: true}
	case r.Opcode == jute.OpAuth:
		return refusal{}
	case r.Op == znode.NoOp || r.Op == znode.Check: // it hangs up, as a real server does for an unknown opcode
		what := cmp.Or(otherRequests[r.Opcode], fmt.Sprintf("opcode %d", r.Opcode))
		return refusal{status: jute.Unimplemented, what: what, why: "the simulated servers do not have it", hangUp: true}
	case (r.Op == znode.CheckWatches || r.Op == znode.RemoveWatches) && (r.Flags < znode.ChildWatchers || r.Flags > znode.AnyWatchers),
		r.Op == znode.AddWatch && r.Flags != znode.PersistentMode && r.Flags != znode.RecursiveMode:
		return refusal{status: jute.MarshallingError, what: r.String(), why: fmt.Sprintf("%d is no type of watcher", r.Flags)}
	default:
		return refusal{}
	}
}
