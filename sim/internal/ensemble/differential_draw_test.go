//go:build live

package ensemble_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/zksim/zksim/internal/zk/znode"
)

const mostSessions = 5

// step takes one of the actions, each as often as its weight says.
func (s *sequence) step(t *rapid.T) {
	calling := func(draw func(*rapid.T) znode.Request) func(*rapid.T) {
		return func(t *rapid.T) { s.call(s.drawChannel(t), draw(t)) }
	}
	var actions []func(*rapid.T)
	add := func(weight int, action func(*rapid.T)) {
		actions = append(actions, slices.Repeat([]func(*rapid.T){action}, weight)...)
	}
	add(20, calling(s.drawWrite))
	add(22, calling(s.drawRead))
	add(6, calling(s.drawMulti))
	add(2, calling(s.drawCrowd))
	add(2, calling(func(*rapid.T) znode.Request { return znode.Request{Op: znode.CloseSession} }))
	add(4, calling(s.drawAddWatch))
	add(3, calling(s.drawSetACL))
	add(7, calling(s.drawOtherRead))
	add(3, s.logIn)
	add(2, s.connect)
	add(5, s.reconnect)
	add(1, func(t *rapid.T) { s.drop(s.drawChannel(t)) })
	actions[evenly(t, len(actions))](t)
}

// evenly draws a number below n. Rapid's own integers favour the ends of their range.
func evenly(t *rapid.T, n int) int {
	bits := 0
	for _, bit := range rapid.SliceOfN(rapid.Bool(), 8, 8).Draw(t, "bits") {
		if bits *= 2; bit {
			bits++
		}
	}
	return bits * n >> 8
}

// rarely is true once in n draws.
func rarely(t *rapid.T, n int) bool { return evenly(t, n) == n-1 }

func drawServer(t *rapid.T) int { return 1 + evenly(t, sideServers) }

func (s *sequence) connect(t *rapid.T) {
	if len(s.firsts) == mostSessions {
		t.Skip()
	}
	s.dial(len(s.firsts), drawServer(t), 0)
}

// reconnect leaves the session's other channels open, as a client that has given up on them may.
func (s *sequence) reconnect(t *rapid.T) {
	var ahead znode.Zxid
	if rarely(t, 8) {
		ahead = 1
	}
	c := s.dial(rapid.IntRange(0, len(s.firsts)-1).Draw(t, "session"), drawServer(t), ahead)
	if c == nil || rarely(t, 4) {
		return
	}
	list := &znode.WatchList{Since: s.zxid - znode.Zxid(rapid.Int64Range(0, int64(s.zxid)).Draw(t, "missed"))}
	for range rapid.IntRange(0, 6).Draw(t, "watches") {
		list.Add(znode.Watch{Path: s.drawPath(t), Kind: znode.WatchKind(rapid.IntRange(0, 2).Draw(t, "kind"))})
	}
	if rarely(t, 3) {
		list.Persistent, list.Recursive = []string{s.drawNode(t)}, []string{s.drawNode(t)}
	}
	s.call(c, znode.Request{Op: znode.SetWatches, Watches: list})
}

func (s *sequence) drawChannel(t *rapid.T) *channel {
	channels := s.channels
	if !rarely(t, 2) {
		channels = slices.DeleteFunc(slices.Clone(channels), func(c *channel) bool { return c.moved })
	}
	if len(channels) == 0 {
		t.Skip()
	}
	return channels[rapid.IntRange(0, len(channels)-1).Draw(t, "channel")]
}

var (
	// "Aa" and "BB" have one hash in Java.
	drawName  = rapid.SampledFrom([]string{"a", "b", "lock-", "Aa", "BB", "é名", "a0000000001"})
	drawData  = rapid.SampledFrom([][]byte{nil, {}, []byte("x"), []byte("\x00\xffyz")})
	drawFlags = rapid.SampledFrom([]int32{
		zk.FlagPersistent, zk.FlagEphemeral, zk.FlagEphemeralSequential, zk.FlagSequence, zk.FlagContainer,
	})
	// None has a rune above U+FFFF, which a real server garbles when it echoes the path.
	badEnds  = []string{"/", "//a", "/.", "/..", "/./a", "/a\x00", "/a\x00/b", "/\x01", "/\u009f", "/\ufff0", "/\ue000"}
	badPaths = []string{"", "a", "t/a", "//t", "//"}
	reserved = []string{"/", "/zookeeper", "/zookeeper/quota"}
)

// nodes lists a node of the simulated tree, and all below it.
func (s *sequence) nodes(path string) []string {
	paths := []string{path}
	for _, name := range s.simulated.Leader().Tree().Find(path).AppendChildren(nil) {
		paths = append(paths, s.nodes(path+"/"+name)...)
	}
	return paths
}

func (s *sequence) drawNode(t *rapid.T) string {
	if rarely(t, 4) {
		return base
	}
	return rapid.SampledFrom(s.nodes(base)).Draw(t, "node")
}

// drawPath is mostly that of a node, or of a child that it may come to have.
func (s *sequence) drawPath(t *rapid.T) string {
	switch {
	case len(s.watched) > 0 && rarely(t, 4):
		return s.drawWatched(t)
	case rarely(t, 4):
		return s.drawChild(t)
	default:
		return s.drawNode(t)
	}
}

// drawWatched favours the latest, whose watch is the likeliest to be there still.
func (s *sequence) drawWatched(t *rapid.T) string {
	return s.watched[len(s.watched)-1-rapid.IntRange(0, len(s.watched)-1).Draw(t, "watched")]
}

func (s *sequence) drawChild(t *rapid.T) string {
	switch path := s.drawNode(t); {
	case rarely(t, 12):
		return path + rapid.SampledFrom(badEnds).Draw(t, "bad end")
	case rarely(t, 24):
		return rapid.SampledFrom(badPaths).Draw(t, "bad path")
	case rarely(t, 12):
		return path + "/" + drawName.Draw(t, "name") + "/" + drawName.Draw(t, "name")
	default:
		return path + "/" + drawName.Draw(t, "name")
	}
}

func (s *sequence) drawRead(t *rapid.T) znode.Request {
	op := rapid.SampledFrom([]znode.Op{znode.GetChildren, znode.Exists, znode.GetData, znode.Sync}).Draw(t, "op")
	request := znode.Request{Op: op, Path: s.drawPath(t), Watch: op != znode.Sync && !rarely(t, 4)}
	if request.Watch && strings.HasPrefix(request.Path, base+"/") {
		s.watched = append(s.watched, request.Path)
	}
	return request
}

func (s *sequence) drawWrite(t *rapid.T) znode.Request {
	return s.drawOneOf(t, znode.Create, znode.Create, znode.Delete, znode.SetData)
}

func (s *sequence) drawOneOf(t *rapid.T, ops ...znode.Op) znode.Request {
	request := znode.Request{Op: rapid.SampledFrom(ops).Draw(t, "op"), Version: znode.AnyVersion}
	if request.Op == znode.Create {
		request.Path, request.Flags = s.drawChild(t), drawFlags.Draw(t, "flags")
		if len(s.watched) > 0 && rarely(t, 4) {
			request.Path = s.drawWatched(t)
		}
		if rarely(t, 5) {
			request.Terms = &znode.Terms{ACL: drawACL.Draw(t, "acl")}
		} else if rarely(t, 10) {
			request.Flags = rapid.SampledFrom([]int32{zk.FlagTTL, zk.FlagPersistentSequentialWithTTL}).Draw(t, "ttl flags")
			request.Terms = &znode.Terms{ACL: zk.WorldACL(zk.PermAll), TTL: rapid.SampledFrom([]int64{1 << 30, 1 << 39}).Draw(t, "ttl")}
		}
		if rarely(t, 30) {
			request.Flags = rapid.SampledFrom([]int32{-1, 7}).Draw(t, "bad flags")
		}
	} else if request.Path = s.drawPath(t); rarely(t, 3) {
		request.Version = rapid.Int32Range(-2, 2).Draw(t, "version")
	}
	switch {
	case request.Op == znode.Delete && request.Path == base: // it has to outlast the sequence
		request.Path = s.drawChild(t)
	case (request.Op == znode.Delete || request.Op == znode.Create && !request.Sequential()) && rarely(t, 30):
		request.Path = rapid.SampledFrom(reserved).Draw(t, "reserved")
	}
	if request.Op == znode.Create || request.Op == znode.SetData {
		request.Data = drawData.Draw(t, "data")
	}
	return request
}

// drawMulti lets operations share a path, so that they see each other's work.
func (s *sequence) drawMulti(t *rapid.T) znode.Request {
	multi := znode.Request{Op: znode.Multi}
	for i := range rapid.IntRange(0, 4).Draw(t, "operations") {
		op := s.drawOneOf(t, znode.Create, znode.SetData, znode.Delete, znode.Check)
		if i > 0 && rarely(t, 2) && len(multi.Ops[i-1].Path) > len(base) && !slices.Contains(reserved, multi.Ops[i-1].Path) {
			if op.Path = multi.Ops[i-1].Path; op.Op == znode.Create && rapid.Bool().Draw(t, "below") {
				op.Path += "/" + drawName.Draw(t, "name")
			}
		}
		if !op.KnownMode() && !s.real.readsAnyMulti {
			op.Flags, op.Terms = zk.FlagPersistent, nil
		}
		multi.Ops = append(multi.Ops, op)
	}
	return multi
}

// drawCrowd makes enough children for their hash set to grow.
func (s *sequence) drawCrowd(t *rapid.T) znode.Request {
	create := znode.Request{
		Op: znode.Create, Path: s.drawNode(t) + "/" + drawName.Draw(t, "name"),
		Flags: rapid.SampledFrom([]int32{zk.FlagEphemeralSequential, zk.FlagSequence}).Draw(t, "flags"),
	}
	return znode.Request{Op: znode.Multi, Ops: slices.Repeat([]znode.Request{create}, rapid.IntRange(4, 26).Draw(t, "children"))}
}

var (
	drawPermissions = rapid.SampledFrom([]int32{zk.PermAll, zk.PermRead, zk.PermAdmin, zk.PermAll &^ zk.PermAdmin, zk.PermWrite | zk.PermCreate, zk.PermDelete, 0})
	drawIdentity    = rapid.SampledFrom([]zk.ACL{
		{Scheme: "world", ID: "anyone"}, {Scheme: "auth"}, zk.DigestACL(0, "ann", "x")[0], zk.DigestACL(0, "bo", "y:z")[0],
		{Scheme: "ip", ID: "127.0.0.1"}, {Scheme: "ip", ID: "127.9.0.0/8"}, {Scheme: "ip", ID: "192.0.2.0/24"},
		{Scheme: "world", ID: "else"}, {Scheme: "digest", ID: "ann"}, {Scheme: "ip", ID: "127.0.0.1/33"}, {Scheme: "other", ID: "a"},
	})
	drawACL = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) zk.ACL {
		entry := drawIdentity.Draw(t, "identity")
		entry.Perms = drawPermissions.Draw(t, "permissions")
		return entry
	}), 0, 3)
)

func (s *sequence) logIn(t *rapid.T) {
	c, secret := s.drawChannel(t), rapid.SampledFrom([]string{"ann:x", "bo:y:z", "ann:wrong"}).Draw(t, "login")
	t.Logf("%s logs in as %s", c.name, secret)
	for _, socket := range c.sockets {
		socket.logIn(secret)
	}
	s.call(c, probe) // the simulated server learns of a login with the next call
}

func (s *sequence) drawSetACL(t *rapid.T) znode.Request {
	request := znode.Request{Op: znode.SetACL, Path: s.drawPath(t), Version: rapid.SampledFrom([]int32{znode.AnyVersion, 0, 1}).Draw(t, "version")}
	if request.Path == base { // or little else in the sequence would succeed
		request.Path = s.drawChild(t)
	}
	request.Terms = &znode.Terms{ACL: drawACL.Draw(t, "acl")}
	return request
}

func (s *sequence) drawAddWatch(t *rapid.T) znode.Request {
	path := s.drawNode(t)
	if rarely(t, 3) {
		path += "/" + drawName.Draw(t, "name")
	}
	if path != base {
		s.watched = append(s.watched, path)
	}
	if rarely(t, 4) {
		return znode.Request{Op: znode.RemoveWatches, Path: s.drawPath(t), Flags: rapid.Int32Range(znode.ChildWatchers, znode.AnyWatchers).Draw(t, "watchers")}
	}
	return znode.Request{Op: znode.AddWatch, Path: path, Flags: rapid.Int32Range(znode.PersistentMode, znode.RecursiveMode).Draw(t, "mode")}
}

func (s *sequence) drawOtherRead(t *rapid.T) znode.Request {
	request := znode.Request{Op: rapid.SampledFrom([]znode.Op{znode.GetACL, znode.MultiRead, znode.GetEphemerals, znode.GetAllChildrenNumber, znode.WhoAmI}).Draw(t, "op")}
	switch request.Op {
	case znode.WhoAmI:
	case znode.MultiRead:
		for range rapid.IntRange(0, 3).Draw(t, "reads") {
			request.Ops = append(request.Ops, znode.Request{Op: rapid.SampledFrom([]znode.Op{znode.GetData, znode.GetChildren}).Draw(t, "read"), Path: s.drawInside(t)})
		}
	default:
		request.Path = s.drawInside(t)
	}
	return request
}

// drawInside is drawPath without the root, whose children the two sides do not share.
func (s *sequence) drawInside(t *rapid.T) string { return cmp.Or(s.drawPath(t), base) }
