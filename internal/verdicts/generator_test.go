package verdicts

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/simtest"
)

var (
	lockCount   = flag.Int("locks", 0, "generate this many locks in place of the sample")
	firstLock   = flag.Int("first-lock", 1, "the seed of the first generated lock")
	named       = flag.String("designs", "", "check these in place of generated locks, such as 'queue,token,marker semaphore,polls'")
	share       = flag.Int64("share", 0, "the percentage of its default runs that a correct lock gets")
	exploreTime = flag.Duration("explore-time", 0, "how long explore gets for each lock")
	shrink      = flag.Bool("shrink", false, "shrink the failures of run, to read them")
)

// generate makes the same design from the same seed. Those of even seeds are harmful.
func generate(seed int) design {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	kinds := all(queueLock, singleNode, semaphore, readWrite)
	d := design{kind: kinds[r.IntN(len(kinds))]}
	if seed%2 == 0 {
		harm, suits := harmful[seed/2%len(harmful)], false
		for !suits {
			d, suits = design{kind: kinds[r.IntN(len(kinds))]}.with(harm)
		}
	}
	for _, offer := range all(token, lostSignal, limits) {
		if r.IntN(2) == 0 {
			d, _ = d.with(offer)
		}
	}
	for range r.IntN(9) {
		d, _ = d.with(harmless[r.IntN(len(harmless))])
	}
	return d
}

// parse is the inverse of a design's String.
func parse(t *testing.T, text string) design {
	names, known := strings.Split(text, ","), slices.Concat(harmless, harmful)
	d := design{kind: kind(names[0])}
	for _, name := range names[1:] {
		i, suits := slices.IndexFunc(known, func(c *change) bool { return c.name == name }), false
		if i >= 0 {
			d, suits = d.with(known[i])
		}
		if !suits {
			t.Fatalf("%s is no change that suits %v", name, d)
		}
	}
	return d
}

// effort is how much of a search the test can afford.
type effort struct {
	locks       int
	share       int64
	exploreTime time.Duration
}

func chooseEffort() effort {
	e := effort{4, 1, 100 * time.Millisecond}
	switch {
	case *lockCount > 0 || *named != "":
		e = effort{*lockCount, 100, 20 * time.Second}
	case short.Thorough:
		e = effort{2 * len(harmful), 5, 300 * time.Millisecond}
	case testing.Short():
		e.locks = 1
	}
	return effort{e.locks, cmp.Or(*share, e.share), cmp.Or(*exploreTime, e.exploreTime)}
}

// TestGeneratedLocks holds each engine to the truth about each lock, and so to each other.
func TestGeneratedLocks(t *testing.T) {
	e := chooseEffort()
	for text := range strings.FieldsSeq(*named) {
		t.Run(text, func(t *testing.T) { e.compare(t, parse(t, text)) })
	}
	for seed := *firstLock; seed < *firstLock+e.locks; seed++ {
		d := generate(seed)
		t.Run(fmt.Sprintf("%d:%v", seed, d), func(t *testing.T) {
			parallel(t)
			e.compare(t, d)
		})
	}
}

func (e effort) compare(t *testing.T, d design) {
	for _, engine := range all(run, explore, checkConn) {
		tooShort := false
		t.Run(string(engine), func(t *testing.T) {
			for _, c := range d.changes {
				if why := c.unfit[engine]; why != "" {
					t.Skipf("%s: %s", c.name, why)
				}
			}
			r := e.check(t, d, engine)
			if tooShort = engine != explore && e.share < 100 && r.undecided() && !d.accepts(engine, r); !tooShort {
				d.judge(t, engine, r)
			}
		})
		// A few runs may not see all that a pass needs. A child of apart cannot tell, but runs only the test that it is given.
		if tooShort || isChild() {
			t.Run(string(engine)+"-in-full", func(t *testing.T) { d.judge(t, engine, effort{share: 100}.check(t, d, engine)) })
		}
	}
}

func (d design) judge(t *testing.T, e engine, r report) {
	t.Log(r.headline())
	switch {
	case r.ranOut():
		t.Skip("explore has run out of time or memory")
	case d.accepts(e, r):
	case d.breaks() == nil:
		t.Errorf("the lock is correct, but:\n%s", r)
	default:
		t.Errorf("the lock breaks one of %v, but:\n%s", d.breaks(), r)
	}
}

// check gives an engine its default settings if it has to find a failure, since it then stops early.
func (e effort) check(t *testing.T, d design, engine engine) report {
	if d.breaks() != nil && d.isWithin(engine) {
		e.share = 100
	}
	switch engine {
	case run:
		return simulate(t, d.recipe(), func(s *scenario.Scenario) { s.Seeds = s.Seeds * e.share / 100 })
	case explore:
		return e.exploreInSteps(t, d)
	default:
		return onGoZookeeper(t, d, simtest.Edit(func(s *scenario.Scenario) { s.Seeds = s.Seeds * e.share / 100 }))
	}
}

// exploreInSteps tries smaller bounds before the default ones, since those often outlast the time.
// A correct lock gets the verdict of the last step that ended. A harmful one may pass all but the last.
func (e effort) exploreInSteps(t *testing.T, d design) (r report) {
	type bounds struct{ clients, faults int }
	whole := defaults(d.recipe())
	steps := all(bounds{2, 0}, bounds{2, whole.MaxFaults}, bounds{whole.Clients, whole.MaxFaults})
	if d.kind == semaphore {
		steps = all(bounds{whole.Clients, 0}, steps[2])
	}
	isCorrect, deadline := d.breaks() == nil, time.Now().Add(e.exploreTime)
	for _, step := range steps {
		last := r
		r = exhaust(t, d.recipe(), func(s *scenario.Scenario) {
			s.Clients, s.MaxFaults = step.clients, step.faults
			s.Timeout, s.MaxMemory = max(time.Until(deadline), time.Millisecond), 1024
		})
		if r.ranOut() && isCorrect && last != "" {
			return last
		}
		if goesOn := r.passes() || r.undecided() && !r.ranOut() && !d.accepts(explore, r) && !isCorrect; !goesOn {
			break
		}
	}
	return r
}

// isWithin reports whether an engine has to decide a design.
func (d design) isWithin(e engine) bool {
	return !slices.ContainsFunc(d.changes, func(c *change) bool {
		return c.beyond[e] != "" && (c.breaks != nil || d.breaks() == nil)
	})
}

// accepts reports whether an engine's verdict agrees with the truth.
func (d design) accepts(e engine, r report) bool {
	mayBeUndecided := slices.ContainsFunc(d.changes, func(c *change) bool {
		return c.unshared || e == explore && (c.unprovable || c.beyond[e] != "" || d.has(c.hiddenBy...))
	})
	switch {
	case r.undecided():
		return mayBeUndecided
	case r.passes():
		return d.breaks() == nil || !d.isWithin(e)
	default:
		return r.fails(d.breaks()...)
	}
}
