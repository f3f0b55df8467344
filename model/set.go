package model

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// member packs the id of a local state with its cost, which is the fewest faults that reach it.
type member uint32

const costBits = 3

func memberOf(id localID, cost int) member { return member(id)<<costBits | member(cost) }
func (m member) id() localID               { return localID(m >> costBits) }
func (m member) cost() int                 { return int(m % (1 << costBits)) }
func (t *table) at(m member) local         { return t.load(m.id()) }

// set is the local states that one client may be in.
type set struct {
	id int
	// gaps has the differences between the members, in order, as varints. Most take one byte.
	gaps []byte
	// least is the fewest faults of any member.
	least int
	// summarize fills these in. mostAwaiting is the most acquires that wait on a watch in any one member.
	summaries    []memberSummary
	mostAwaiting int
}

// set returns the set of some members, which it sorts. Of two with the same local, it keeps the cheaper.
func (t *table) set(members []member) *set {
	t.sort(members)
	gaps, hash, least, last := t.scratch[:0], uint64(0), maxAllowance, member(0)
	for i, m := range members {
		if i == 0 || m.id() != last.id() {
			gaps, last = binary.AppendUvarint(gaps, uint64(m-last)), m
			hash, least = (hash^uint64(m))*hashFactor+1, min(least, m.cost())
		}
	}
	t.scratch = gaps
	for _, known := range t.sets[hash] {
		if bytes.Equal(known.gaps, gaps) {
			return known
		}
	}
	t.setCount++
	s := &set{id: t.setCount, gaps: bytes.Clone(gaps), least: least}
	t.sets[hash] = append(t.sets[hash], s)
	return s
}

// sort is a radix sort, which is several times quicker for the many members of a closure.
func (t *table) sort(members []member) {
	const digitBits = 8
	if len(members) < 1<<digitBits {
		slices.Sort(members)
		return
	}
	t.sorted = slices.Grow(t.sorted[:0], len(members))[:len(members)]
	from, to := members, t.sorted
	for shift := 0; shift < 32; shift += digitBits { // an even number of passes, so it ends in members
		var starts [1<<digitBits + 1]int
		for _, m := range from {
			starts[int(uint8(m>>shift))+1]++
		}
		for digit := range 1 << digitBits {
			starts[digit+1] += starts[digit]
		}
		for _, m := range from {
			digit := uint8(m >> shift)
			to[starts[digit]] = m
			starts[digit]++
		}
		from, to = to, from
	}
}

func (s *set) members() iter.Seq[member] {
	return func(yield func(member) bool) {
		m, shift := member(0), 0
		for _, b := range s.gaps {
			if m += member(b&0x7f) << shift; b >= 0x80 {
				shift += 7
			} else if shift = 0; !yield(m) {
				return
			}
		}
	}
}

// cheapest is the first of the members with the fewest faults.
func (s *set) cheapest() member {
	for m := range s.members() {
		if m.cost() == s.least {
			return m
		}
	}
	panic("a set is empty")
}
