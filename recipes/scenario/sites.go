package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/prose"
)

// MaxSites is the most that a scenario can have.
const MaxSites = 15

// Sites spreads the machines over several locations. Left empty, it is one site. The methods number the sites from 0.
type Sites struct {
	// Names says which sites there are. Without it there are Count of them, called 1, 2 and so on.
	Names Names `json:"names,omitempty"`
	Count int   `json:"count,omitempty"`
	// Network is the latency between two sites that Distances leaves out. The scenario's own Network applies within a site.
	Network   Latency    `json:"network,omitzero"`
	Distances []Distance `json:"distances,omitempty"`
	// Each kind of machine is dealt to its list of sites in turn, so that one list suits any number of them.
	// A list may repeat a site. Left out, it is all the sites.
	Servers   Names `json:"servers,omitempty"`
	Observers Names `json:"observers,omitempty"`
	Clients   Names `json:"clients,omitempty"`
	// PreferOwn makes a client try the servers of its own site before any other.
	PreferOwn bool `json:"prefer-own,omitempty"`
}

// Distance is the time that a message takes between two sites, in either direction: Delay, and up to Jitter more.
type Distance struct {
	Between Names         `json:"between"`
	Delay   time.Duration `json:"delay,omitempty"`
	Jitter  time.Duration `json:"jitter,omitempty"`
}

func (d Distance) latency() Latency { return Latency{d.Delay, d.Jitter} }

func (d Distance) joins(a, b string) bool {
	return slices.Contains(d.Between, a) && slices.Contains(d.Between, b)
}

// Len is how many sites there are.
func (s *Sites) Len() int { return cmp.Or(len(s.Names), s.Count, 1) }

// Name is what a site is called.
func (s *Sites) Name(site int) string {
	if len(s.Names) == 0 {
		return strconv.Itoa(site + 1)
	}
	return s.Names[site]
}

// Find looks up a site by its name, or by its place among the names, from 1.
func (s *Sites) Find(name string) (int, error) {
	if place, err := strconv.Atoi(name); err == nil && place >= 1 && place <= s.Len() {
		return place - 1, nil
	}
	if len(s.Names) == 0 {
		return 0, fmt.Errorf("there is no site %q among %d that have only numbers; sites.names would name them", name, s.Len())
	}
	return names.Index("site", name, s.Names)
}

// Between is the latency from one site to another.
func (s *Sites) Between(a, b int) Latency {
	if i := slices.IndexFunc(s.Distances, func(d Distance) bool { return d.joins(s.Name(a), s.Name(b)) }); i >= 0 {
		return s.Distances[i].latency()
	}
	return s.Network
}

// Farthest is the latency between the two sites that are the farthest apart.
func (s *Sites) Farthest() (farthest Latency) {
	if len(s.Distances) == 0 {
		return s.Network
	}
	for a := range s.Len() {
		for b := range a {
			if l := s.Between(a, b); l.most() > farthest.most() {
				farthest = l
			}
		}
	}
	return farthest
}

// SiteOfServer is where the server or observer with that myid stands.
func (s *Scenario) SiteOfServer(myid int) int {
	switch sites := &s.Sites; {
	case myid <= s.Servers:
		return sites.deal(sites.Servers, myid)
	case len(sites.Observers) > 0:
		return sites.deal(sites.Observers, myid-s.Servers)
	default: // they go on from where the servers stopped
		return sites.deal(nil, myid)
	}
}

// SiteOfClient is where the client with that number stands.
func (s *Scenario) SiteOfClient(number int) int { return s.Sites.deal(s.Sites.Clients, number) }

func (s *Sites) deal(list Names, number int) int {
	if len(list) == 0 {
		return (number - 1) % s.Len()
	}
	site, _ := s.Find(list[(number-1)%len(list)]) // normalize has checked it
	return site
}

// Surplus has an error for each list of sites that is longer than the machines that are dealt to it.
// A scenario may have such lists, since one is meant to suit any number of machines, but its user should be told.
func (s *Scenario) Surplus() (surplus []error) {
	check := func(machine string, list Names, count int) {
		switch path := "sites." + machine + "s"; {
		case len(list) <= count:
		case count <= 0:
			surplus = append(surplus, &field.Error{Path: path, Err: fmt.Errorf("is not used, since there are no %ss", machine)})
		default:
			surplus = append(surplus, &field.Error{Path: path, Err: fmt.Errorf("lists %d sites for %s, and so is cut to %s",
				len(list), prose.Count(count, machine), strings.Join(list[:count], "+"))})
		}
	}
	check("server", s.Sites.Servers, s.Servers)
	check("observer", s.Sites.Observers, s.Observers)
	check("client", s.Sites.Clients, s.Clients)
	return surplus
}

// fillFrom takes a preset's sites for what is left out. It fills no gap in a table of distances, since that is likely a slip.
func (s *Sites) fillFrom(preset Sites) {
	if len(s.Distances) == 0 {
		s.Network = cmp.Or(s.Network, preset.Network)
	}
	if len(s.Names) == 0 {
		s.Count = cmp.Or(s.Count, preset.Count)
	}
}

// normalize checks the sites, and respells their names. It writes to no list that it was given, since copies of a scenario share them.
func (s *Sites) normalize(tick time.Duration) error {
	if err := cmp.Or(field.Within("count", s.Count, 0, MaxSites), field.In("names", s.checkNames())); err != nil {
		return err
	}
	s.Distances = slices.Clone(s.Distances)
	for i := range s.Distances {
		if err := s.normalizeDistance(i, tick); err != nil {
			return field.In(fmt.Sprintf("distances[%d]", i), err)
		}
	}
	return cmp.Or(
		s.checkAllAreJoined(),
		field.In("network", s.Network.check(tick/4, "a quarter")),
		field.In("servers", s.respell(&s.Servers)),
		field.In("observers", s.respell(&s.Observers)),
		field.In("clients", s.respell(&s.Clients)),
	)
}

// siteName begins with a letter, so that it cannot be taken for a site's number.
var siteName = regexp.MustCompile(`^\pL[\pL\pN._-]{0,39}$`)

func (s *Sites) checkNames() error {
	switch {
	case len(s.Names) > MaxSites:
		return fmt.Errorf("there may be at most %d, not %d", MaxSites, len(s.Names))
	case len(s.Names) > 0 && s.Count != 0:
		return errors.New("give either names or a count")
	}
	for i, name := range s.Names {
		if !siteName.MatchString(name) {
			return fmt.Errorf("%.50q is not a site's name, which is a letter and then up to 39 letters, digits, dots, dashes or underscores", name)
		}
		if slices.ContainsFunc(s.Names[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			return fmt.Errorf("%q is there twice", name)
		}
	}
	return nil
}

func (s *Sites) respell(list *Names) error {
	*list = slices.Clone(*list)
	for i, name := range *list {
		site, err := s.Find(name)
		if err != nil {
			return err
		}
		(*list)[i] = s.Name(site)
	}
	return nil
}

func (s *Sites) normalizeDistance(i int, tick time.Duration) error {
	d := &s.Distances[i]
	switch err := s.respell(&d.Between); {
	case err != nil:
		return field.In("between", err)
	case len(d.Between) != 2 || d.Between[0] == d.Between[1]:
		return errors.New(`needs "between", with two different sites`)
	case d.Delay == 0:
		return errors.New(`needs "delay", which is the time one way`)
	case slices.ContainsFunc(s.Distances[:i], func(other Distance) bool { return other.joins(d.Between[0], d.Between[1]) }):
		return fmt.Errorf("%s and %s already have a distance", d.Between[0], d.Between[1])
	default:
		return d.latency().check(tick/4, "a quarter")
	}
}

func (s *Sites) checkAllAreJoined() error {
	if len(s.Names) == 0 && s.Count == 0 && s.Network.Delay != 0 {
		return field.Errorf("network", "needs a count of sites, or their names")
	}
	for b := range s.Len() {
		for a := range b {
			switch {
			case s.Between(a, b).Delay != 0:
			case len(s.Names) == 0 && len(s.Distances) == 0:
				return field.Errorf("count", "needs a network between the sites")
			default:
				return fmt.Errorf(`%s and %s have no distance; add one to "distances", or give a "network" for all such pairs`, s.Name(a), s.Name(b))
			}
		}
	}
	return nil
}
