package engine

import (
	"slices"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/network"
)

func spanOf(l scenario.Latency) network.Span { return network.Span{Least: l.Delay, Spread: l.Jitter} }

// distances is the network's table of the times between sites.
func distances(sites *scenario.Sites) [][]network.Span {
	table := make([][]network.Span, sites.Len())
	for from := range table {
		for to := range table {
			table[from] = append(table[from], spanOf(sites.Between(from, to)))
		}
	}
	return table
}

// putOwnSiteFirst keeps the order among the servers of the client's site, and among the others.
func (m *Machine) putOwnSiteFirst(ring []ensemble.ID) {
	farness := func(id ensemble.ID) int {
		if m.run.Servers.Node(id).Site == m.Node.Site {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ring, func(a, b ensemble.ID) int { return farness(a) - farness(b) })
}

// loseSite crashes the servers of a site, and cuts its clients off, those that start meanwhile too.
func (s *strike) loseSite() bool {
	w := s.world
	site, _ := w.scenario.Sites.Find(s.Site) // Normalize has checked it
	cut := &ensemble.Cut{Silent: s.Silent, ToEach: func(node *ensemble.Node) bool { return node.Site == site }}
	for id := ensemble.ID(1); int(id) <= w.Servers.Size(); id++ {
		node := w.Servers.Node(id)
		if cut.From = append(cut.From, node); node.Site == site && w.Servers.Role(id) != ensemble.Down {
			s.picked = append(s.picked, id)
		}
	}
	name, with := w.scenario.Sites.Name(site), ""
	if len(s.picked) > 0 {
		with = " with " + nodeNames(s.nodes())
	}
	s.tell("site %[2]s is lost%s, for %v%s", name, with, s.length(), s.manner())
	w.Net.Sever(cut)
	restart := s.crashPicked()
	s.healed = s.text("site %[2]s is back", name)
	s.heal = func() {
		w.Net.Heal(cut)
		restart()
	}
	return true
}
