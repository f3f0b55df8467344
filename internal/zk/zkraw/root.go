package zkraw

import (
	"strings"

	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

// root is a prefix for paths, as a chroot is.
type root string

// enter returns a copy of a request whose paths are under the root.
func (r root) enter(request znode.Request) znode.Request {
	if r == "" {
		return request
	}
	if request.Path == "/" && !request.Sequential() {
		request.Path = string(r)
	} else if strings.HasPrefix(request.Path, "/") { // a path with no leading slash stays invalid
		request.Path = string(r) + request.Path
	}
	request.Ops = xslices.Map(request.Ops, r.enter)
	if watches := request.Watches; watches != nil {
		request.Watches = &znode.WatchList{Since: watches.Since}
		for watch := range watches.All() {
			watch.Path = r.enter(znode.Request{Path: watch.Path}).Path
			request.Watches.Add(watch)
		}
	}
	return request
}

// leave takes the root off the paths of a reply.
func (r root) leave(reply *jute.Reply) {
	r.strip(&reply.Path)
	r.strip(&reply.Event.Path)
	for i := range reply.Results {
		r.strip(&reply.Results[i].Path)
	}
}

func (r root) strip(path *string) {
	if r != "" && *path == string(r) {
		*path = "/"
	} else {
		*path = strings.TrimPrefix(*path, string(r))
	}
}
