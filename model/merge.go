package model

import (
	"encoding/binary"
	"errors"
	"slices"
)

// errImprecise says that a merged state seems to violate a property, so the search must run again without merging.
var errImprecise = errors.New("a merged state raises a suspicion")

// merge joins the states of a level that have the same shared state, and in which each client has created as many nodes and had as
// few faults. Each client gets the union of its sets. That keeps every reachable combination and adds some unreachable ones, so it
// can prove a recipe right but not wrong. It turns off at the first suspicion, and is not used together with symmetry.
func (s *search) merge(arrivals []*state) (merged []*state) {
	first := map[string]*state{}
	var key []byte
	for _, st := range arrivals {
		st.made = make([]byte, len(s.tables))
		copy(st.made, st.parent.made)
		if st.write != nil && st.write.effect != nil {
			st.made[st.mover] += byte(len(st.write.effect.ephemerals))
		}
		key = append(key[:0], s.sharedKey(st)...)
		for i := range s.tables {
			key = binary.AppendUvarint(append(key, byte(st.closureInput(i).from.least)), uint64(s.ownedNodesID(st, i)))
		}
		if s.mayHerd(st) { // the check for a herd needs the step
			key = binary.AppendUvarint(append(key, byte(st.mover)), uint64(st.change.id))
		}
		if known := first[string(key)]; known != nil {
			known.merged = append(known.merged, st)
		} else {
			first[string(key)], merged = st, append(merged, st)
		}
	}
	return merged
}

// union adds client i's sets in the other states to its own.
func (t *table) union(own closureInput, others []*state, i int) closureInput {
	sources := []closureInput{own}
	for _, st := range others {
		if other := st.closureInput(i); !slices.Contains(sources, other) {
			sources = append(sources, other)
		}
	}
	if len(sources) == 1 {
		return own
	}
	t.members = t.members[:0]
	t.visits++
	for _, source := range sources {
		t.limits.spend(len(source.from.gaps) / 4)
		afterChange := t.afterChange(source.change)
		for m := range source.from.members() {
			id := afterChange(m.id())
			if s := t.slot(id); s.visit != t.visits || m.cost() < int(s.cost) {
				s.visit, s.cost = t.visits, uint8(m.cost())
				t.members = append(t.members, memberOf(id, m.cost()))
			}
		}
	}
	return closureInput{from: t.set(t.members)}
}
