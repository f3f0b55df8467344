package remote

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// refusal is the error for a request that the simulated ensemble does not support. The zero refusal lets it through.
type refusal struct {
	status jute.Status
	// what names the request, and why is the reason.
	what, why string
	// culprit is the operation at which a multi fails.
	culprit int
	hangUp  bool
}

func (r refusal) String() string {
	text := fmt.Sprintf("is refused %s with %v: %s", r.what, r.status, r.why)
	if r.hangUp {
		text += "; its connection is closed"
	}
	return text
}

// otherRequests are those of ZooKeeper's that the simulated ensemble does not have.
var otherRequests = map[jute.Opcode]string{
	6: "getACL", 7: "setACL", jute.OpCheck: "a check outside a multi", 16: "reconfig", 20: "deleteContainer", 22: "multiRead",
	102: "SASL", 103: "getEphemerals", 104: "getAllChildrenNumber", 106: "addWatch", 107: "whoAmI",
}

func refuse(r *jute.Request) refusal {
	switch {
	// A client repeats these two on every connection, so to hang up would only make it spin.
	case r.Opcode == jute.OpAuth:
		return refusal{status: jute.Unimplemented, what: "a login", why: "the simulated servers have none"}
	case len(r.Persistent) > 0:
		return refusal{status: jute.Unimplemented, what: "setWatches2", why: "the simulated servers have no persistent watches"}
	case r.Op == znode.NoOp || r.Op == znode.Check: // it hangs up, as a real server does for an unknown opcode
		what := cmp.Or(otherRequests[r.Opcode], fmt.Sprintf("opcode %d", r.Opcode))
		return refusal{status: jute.Unimplemented, what: what, why: "the simulated servers do not have it", hangUp: true}
	case (r.Op == znode.CheckWatches || r.Op == znode.RemoveWatches) && (r.Flags < znode.ChildWatchers || r.Flags > znode.AnyWatchers):
		return refusal{status: jute.MarshallingError, what: r.String(), why: fmt.Sprintf("%d is no type of watcher", r.Flags)}
	}
	for i := range r.Ops {
		if refused := refuseCreate(&r.Forms[i], &r.Ops[i]); refused.status != 0 {
			refused.what, refused.culprit = "a multi's "+refused.what, i
			return refused
		}
	}
	return refuseCreate(&r.Form, &r.Request)
}

func refuseCreate(form *jute.Form, r *znode.Request) refusal {
	switch {
	case r.Op != znode.Create:
		return refusal{}
	case form.Opcode == jute.OpCreateTTL || r.Flags == zk.FlagTTL || r.Flags == zk.FlagPersistentSequentialWithTTL:
		// A real server does the same, unless extended types are enabled.
		return refusal{status: jute.Unimplemented, what: r.String(), why: "the simulated servers have no nodes with a TTL"}
	case !slices.Contains(form.ACL, zk.ACL{Perms: zk.PermAll, Scheme: "world", ID: "anyone"}):
		return refusal{status: jute.InvalidACL, what: r.String(), why: "the simulated servers enforce no ACL, so it must give world:anyone every permission"}
	default:
		return refusal{}
	}
}
