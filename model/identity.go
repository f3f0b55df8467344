package model

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/zk/znode"
)

// isNew records a state, and reports whether it is unseen. It sorts the clients that share a table, so that under symmetry states
// that differ only by a permutation of those clients get the same key.
func (s *search) isNew(st *state) bool {
	const bits = 28 // no memory would hold so many sets, or lists of nodes
	var buffer [16]uint64
	parts := slices.Grow(buffer[:0], len(st.closures))[:len(st.closures)]
	for i, v := range st.closures {
		parts[i] = uint64(s.tables[i].id)<<(2*bits) | uint64(v.id)<<bits | uint64(s.ownedNodesID(st, i))
	}
	slices.Sort(parts)
	key := s.sharedKey(st)
	for _, part := range parts {
		key = binary.AppendUvarint(binary.AppendUvarint(key, part>>bits%(1<<bits)), part%(1<<bits))
	}
	s.key = key
	if _, known := s.seen[string(key)]; known {
		return false
	}
	s.seen[string(key)] = struct{}{}
	return true
}

// ownedNodesID identifies a client's ephemeral nodes and their positions in the order of creation. It is 0 if there are none.
func (s *search) ownedNodesID(st *state, client int) int {
	s.key = s.key[:0]
	for position, c := range st.ownedNodes {
		if c.client == client {
			s.key = append(append(s.key, c.path...), 0, byte(c.session), byte(c.acquire), byte(position))
		}
	}
	if len(s.key) == 0 {
		return 0
	}
	if id, known := s.ownedNodes.values[string(s.key)]; known {
		return id
	}
	return s.ownedNodes.get(string(s.key), number)
}

// sharedKey encodes the part of a state's key that belongs to no client.
func (s *search) sharedKey(st *state) []byte {
	key := binary.AppendUvarint(append(s.key[:0], st.sweeps), uint64(st.tree.id))
	key = append(key, st.made...)
	return binary.AppendUvarint(binary.AppendUvarint(key, uint64(s.stores.get(st.store, number))), uint64(st.pastToken))
}

func (s *search) tree(data znode.Tree, zxid znode.Zxid) *tree {
	looks := s.assumed.Looks
	key := binary.AppendVarint(data.AppendKey(nil, looks.Stats != 0, looks.ParentStats), int64(zxid))
	return s.trees.get(string(key), func(id int) *tree { return &tree{data, id, zxid, data.Sweepable()} })
}

// share interns an effect's tree and change, so that equal effects have the same pointers.
func (s *search) share(e *effect) {
	if e.next == nil {
		e.next = s.tree(e.result, e.zxid)
		e.result = e.next.Tree
		e.change = s.changes.get(fmt.Sprintf("%q", e.changes), func(id int) *change { return &change{id, e.changes} })
	}
}

func (s *search) removal(from *tree, paths []string) *effect {
	return s.removals.get(removal{from, strings.Join(paths, "\x00")}, func(int) *effect {
		e := from.remove(paths, s.assumed.Looks)
		s.share(e)
		return e
	})
}
