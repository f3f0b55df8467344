package replay

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// stamps translates between the recorded run's zxids and times, and the cluster's own.
type stamps struct {
	// pairs has one entry for each write, in commit order.
	pairs []zxidPair
	// times has the recorded time of each write, by its zxid here, that a recipe has
	// seen in a stat. latest is the highest key.
	times  map[int64]int64
	latest int64
}

type zxidPair struct{ recorded, here znode.Zxid }

// pair adds a write. One that was not recorded comes next after the last.
func (s *stamps) pair(recorded, here znode.Zxid) {
	if n := len(s.pairs); recorded == 0 && n > 0 && s.pairs[n-1].recorded != 0 {
		recorded = s.pairs[n-1].recorded + 1
	}
	s.pairs = append(s.pairs, zxidPair{recorded, here})
}

// lastUpTo is the last pair whose key is at most zxid, or else the zero pair.
func (s *stamps) lastUpTo(zxid znode.Zxid, key func(zxidPair) znode.Zxid) zxidPair {
	after, _ := slices.BinarySearchFunc(s.pairs, zxid+1, func(p zxidPair, z znode.Zxid) int { return cmp.Compare(key(p), z) })
	if after == 0 {
		return zxidPair{}
	}
	return s.pairs[after-1]
}

func (s *stamps) here(recorded znode.Zxid) znode.Zxid {
	return s.lastUpTo(recorded, func(p zxidPair) znode.Zxid { return p.recorded }).here
}

func (s *stamps) recorded(here int64) int64 {
	return int64(s.lastUpTo(znode.Zxid(here), func(p zxidPair) znode.Zxid { return p.here }).recorded)
}

// time is when a write was recorded, or else a time that is in order with the latest of those.
func (s *stamps) time(here int64) int64 {
	if time, known := s.times[here]; known {
		return time
	}
	return s.times[s.latest] + here - s.latest
}

// restore returns a call's reply with the recorded stamps in its stat. Once a recipe
// has seen any, a reply that has none gets stamps that agree with those.
func (s *stamps) restore(call *znode.Call, recorded *scenario.Stamps) *znode.Reply {
	node := call.Reply.Node
	if node == nil || recorded == nil && s.times == nil {
		return &call.Reply
	}
	stat := node.Stat()
	if recorded == nil {
		recorded = &scenario.Stamps{
			Czxid: s.recorded(stat.Czxid), Mzxid: s.recorded(stat.Mzxid), Pzxid: s.recorded(stat.Pzxid),
			Ctime: s.time(stat.Czxid), Mtime: s.time(stat.Mzxid),
		}
	} else {
		if s.times == nil {
			s.times = map[int64]int64{}
		}
		s.times[stat.Czxid], s.times[stat.Mzxid], s.latest = recorded.Ctime, recorded.Mtime, max(s.latest, stat.Mzxid)
	}
	stat.Czxid, stat.Mzxid, stat.Pzxid = recorded.Czxid, recorded.Mzxid, recorded.Pzxid
	stat.Ctime, stat.Mtime = recorded.Ctime, recorded.Mtime

	var names []string
	if call.Op == znode.GetChildren {
		names = node.AppendChildren(nil)
	}
	reply := call.Reply
	reply.Node = znode.Observed(&stat, node.Data(), names)
	return &reply
}
