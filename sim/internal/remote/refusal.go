package remote

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// refusal is the error for a request that the simulated ensemble does not support. The zero refusal lets it through.
type refusal struct {
	status jute.Status
	// culprit is the operation at which a multi fails.
	culprit int
	hangUp  bool
}

func refuse(r *jute.Request) refusal {
	switch {
	case r.Opcode == jute.OpAuth || len(r.Persistent) > 0:
		// A client repeats these on every connection, so to hang up would only make it spin.
		return refusal{status: jute.Unimplemented}
	case r.Op == znode.NoOp || r.Op == znode.Check:
		return refusal{status: jute.Unimplemented, hangUp: true} // as a real server does for an unknown opcode
	case (r.Op == znode.CheckWatches || r.Op == znode.RemoveWatches) && (r.Flags < znode.ChildWatchers || r.Flags > znode.AnyWatchers):
		return refusal{status: jute.MarshallingError}
	}
	for i := range r.Ops {
		if status := refuseCreate(&r.Forms[i], &r.Ops[i]); status != 0 {
			return refusal{status: status, culprit: i}
		}
	}
	return refusal{status: refuseCreate(&r.Form, &r.Request)}
}

func refuseCreate(form *jute.Form, r *znode.Request) jute.Status {
	switch {
	case r.Op != znode.Create:
		return 0
	case form.Opcode == jute.OpCreateTTL || r.Flags == zk.FlagTTL || r.Flags == zk.FlagPersistentSequentialWithTTL:
		return jute.Unimplemented // as a server does unless extended types are enabled
	case !slices.Contains(form.ACL, zk.ACL{Perms: zk.PermAll, Scheme: "world", ID: "anyone"}):
		return jute.InvalidACL
	default:
		return 0
	}
}
