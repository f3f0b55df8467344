package placement

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/choice"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// Planner gives each seed its case. Any number of goroutines may use it.
type Planner struct {
	config *runconfig.Config
	forms  []*form
	// drop is nil if that kind is not allowed.
	drop *form
	// usual are the steps of runs without faults.
	usual survey
	// appeals has, for each form, the running total of its appeal over the usual sites.
	appeals map[*form][]int
	// The sites of pairs come after one of the singles.
	singles, pairs []placement
	roles          []role
}

// placement is a kind of fault at a step.
type placement struct {
	site *site
	kind faults.Kind
}

// role is how a seed chooses its faults.
type role uint8

const (
	blind role = iota
	pursuing
	single
	pair
)

// Seeds take these roles in turn. There are seven, so that no usual number of shards gives one shard a single role.
var (
	usualRoles = []role{blind, single, pursuing, pursuing, single, pursuing, pursuing}
	pairRoles  = []role{blind, single, pursuing, pair, pair, pair, pair}
)

// Blind returns a planner that needs no survey, since every seed draws its own faults.
func Blind(config *runconfig.Config) *Planner { return &Planner{config: config, roles: []role{blind}} }

// New surveys a lock. With atOnce, play must be safe for concurrent use.
func New(ctx context.Context, play engine.Play, config *runconfig.Config, atOnce bool) (*Planner, error) {
	p := &Planner{config: config, forms: allowedForms(config.FaultKinds, config.Members()), roles: usualRoles}
	if len(p.forms) == 0 {
		return Blind(config), nil
	}
	if i := slices.IndexFunc(p.forms, func(f *form) bool { return f.kind == faults.Drop }); i >= 0 {
		p.drop = p.forms[i]
	}
	if err := p.surveyWithoutFaults(ctx, play, atOnce); err != nil {
		return nil, err
	}
	p.appeals = map[*form][]int{}
	for _, f := range p.forms {
		total := 0
		for _, s := range p.usual.sites {
			total += f.appeal(s)
			p.appeals[f] = append(p.appeals[f], total)
		}
	}
	if p.singles = shuffled(p.placementsAt(p.usual.sites)); len(p.singles) == 0 {
		return Blind(config), nil
	}
	for i := 0; i < len(p.singles) && config.MaxFaults >= 2 && !atOnce; i++ {
		first := p.script(p.singles[i], int64(i))
		steps, _, err := p.observe(ctx, play, first)
		if err != nil {
			return nil, err
		}
		var after survey
		after.add(first, steps)
		p.pairs = append(p.pairs, p.placementsAt(after.sites)...)
	}
	if p.pairs = shuffled(p.pairs); len(p.pairs) > 0 {
		p.roles = pairRoles
	}
	return p, nil
}

// shuffled spreads a short search over all the steps.
func shuffled(all []placement) []placement {
	rand.New(rand.NewPCG(5, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func (p *Planner) placementsAt(sites []*site) (all []placement) {
	for _, site := range sites {
		for _, kind := range p.config.FaultKinds {
			if at := (placement{site, kind}); slices.ContainsFunc(site.occurrences, p.suits(at)) {
				all = append(all, at)
			}
		}
	}
	return all
}

// suits tells whether a placement's fault can strike at an occurrence of its step.
func (p *Planner) suits(at placement) func(occurrence) bool {
	return func(o occurrence) bool {
		return slices.ContainsFunc(p.forms, func(f *form) bool { return f.isAlone(at.kind) && f.fits(at.site.step, o.onLeader) })
	}
}

func (p *Planner) role(seed int64) role { return p.roles[seed%int64(len(p.roles))] }

// seedsOf counts the seeds below limit that have a role.
func (p *Planner) seedsOf(r role, limit int64) (count int64) {
	period := int64(len(p.roles))
	for slot, other := range p.roles {
		if other == r {
			count += (limit + period - 1 - int64(slot)) / period
		}
	}
	return count
}

// placement returns a seed's, with its number among the singles and then the pairs, if it has one.
func (p *Planner) placement(seed int64) (at placement, number int, ok bool) {
	switch r := p.role(seed); r {
	case single:
		number = int(p.seedsOf(r, seed) % int64(len(p.singles)))
		return p.singles[number], number, true
	case pair:
		number = int(p.seedsOf(r, seed) % int64(len(p.pairs)))
		return p.pairs[number], len(p.singles) + number, true
	default:
		return at, 0, false
	}
}

// Case is the run of a seed. One that has a placement goes on from a run of the survey, and has the seed of that.
func (p *Planner) Case(seed int64) engine.Case {
	c := engine.Case{Config: p.config, Seed: seed}
	if at, _, ok := p.placement(seed); ok {
		s := p.script(at, seed)
		c = s.Case
		c.Tactic = func(shape faults.Shape) engine.Placer { return s.placer(shape, p.forms) }
	} else if p.role(seed) == pursuing {
		p.pursue(&c)
	}
	return c
}

// script picks one occurrence of a placement's step.
func (p *Planner) script(at placement, seed int64) *script {
	suits := p.suits(at)
	suitable := slices.DeleteFunc(slices.Clone(at.site.occurrences), func(o occurrence) bool { return !suits(o) })
	return choice.Pick(engine.FaultChoices(^seed), suitable...).then(at.site.step, at.kind, seed)
}

// Placements says what there is to try, none of which has been.
func (p *Planner) Placements() scenario.Placements {
	all := scenario.Placements{Steps: len(p.usual.sites), Singles: len(p.singles), Pairs: len(p.pairs)}
	period := int64(len(p.roles))
	for r, count := range map[role]int{single: all.Singles, pair: all.Pairs} {
		if each := p.seedsOf(r, period); each > 0 {
			all.Seeds = max(all.Seeds, (int64(count)+each-1)/each*period)
		}
	}
	return all
}

// Count notes a seed's placement as tried, if it has one and its run has come to the step.
func (p *Planner) Count(tried *scenario.Placements, seed int64, report *engine.Report) {
	at, number, ok := p.placement(seed)
	if ok && len(report.Faults) > len(p.config.Plan)+len(at.site.occurrences[0].in.strikes) {
		tried.Mark(number)
	}
}
