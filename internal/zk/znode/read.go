package znode

import (
	"strings"

	"github.com/go-zookeeper/zk"
)

// Read answers a request that neither writes nor has to do with watches alone, for a client with that session and those logins.
func (t Tree) Read(request *Request, session SessionID, logins *Logins) (reply Reply) {
	switch request.Op {
	case Sync:
		reply.Path = request.Path
	case MultiRead:
		for i := range request.Ops {
			reply.Results = append(reply.Results, t.readNode(&request.Ops[i], logins))
		}
	case GetEphemerals:
		prefix := request.Path
		if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
			prefix = ""
		}
		for _, path := range t.Ephemerals(session) {
			if strings.HasPrefix(path, prefix) {
				reply.Results = append(reply.Results, Reply{Path: path})
			}
		}
	case WhoAmI:
		reply.Results = []Reply{{Path: "ip:" + clientAddress.String()}}
		for _, user := range logins.users() {
			reply.Results = append(reply.Results, Reply{Path: "digest:" + user})
		}
	default:
		return t.readNode(request, logins)
	}
	return reply
}

func (t Tree) readNode(request *Request, logins *Logins) Reply {
	switch node, op := t.lookUp(request.Path), request.Op; {
	case node == nil && op == Exists && hasNUL(request.Path):
		return Reply{Err: BadArguments}
	case node == nil:
		return Reply{Err: NoNode}
	case op == Exists, op == GetACL && node.allows(logins, zk.PermAdmin):
		return Reply{Node: node}
	case !node.allows(logins, zk.PermRead):
		return Reply{Err: NoAuth}
	case op == GetACL:
		return Reply{Node: node.withoutHashes()}
	case op == GetAllChildrenNumber && request.Path == "": // a server counts the root too, under its other name
		return Reply{Count: int32(node.size())}
	case op == GetAllChildrenNumber:
		return Reply{Count: int32(node.size() - 1)}
	default:
		return Reply{Node: node}
	}
}
