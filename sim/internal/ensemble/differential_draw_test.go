//go:build live

package ensemble_test

import (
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
			op.Flags = zk.FlagPersistent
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
