package unmodified

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/goruntime"
	"github.com/zksim/zksim/sim/internal/search"
	"github.com/zksim/zksim/sim/internal/testprocess"
)

// opening is a parent's first message to a child.
type opening struct {
	// Scenario is that of the first child, since the test may have taken its seeds from the clock.
	Scenario *scenario.Scenario
	// Strict keeps virtual time from passing while a goroutine waits for what may be outside its run.
	Strict bool
	// OnReal makes the child try a failure on real servers, and do nothing else.
	OnReal *onReal
}

type onReal struct {
	Saved   *scenario.Counterexample
	Servers int
}

// request is each later message. It asks for one thing: a fingerprint, unless one of the first three fields is set.
type request struct {
	Seeds     *scenario.Span
	Reproduce *scenario.Finding
	Replay    *scenario.Counterexample
	// Known are the failures that the search has from elsewhere, and Met those that it has come upon so far.
	Known, Met scenario.FailureIDs
}

// answer has the fields that go with the message which it answers.
type answer struct {
	Survey      *survey
	Batch       *search.Batch
	Finding     *scenario.Finding
	Result      *scenario.Result
	Fingerprint uint64
	// Output is what the lock printed in the run that is shown.
	Output string
	// Error ends the child. Field is set for one in a saved run's settings, and NeedsStrict for one that a strict child would not have.
	Error, Field string
	NeedsStrict  bool
	// Spent asks for the child to be replaced. Its batch may then be short.
	Spent bool
}

// survey is what a child has found out about the lock.
type survey struct {
	// Given is the scenario as the test gave it, and Scenario is as the probe and the survey have left it.
	Given, Scenario scenario.Scenario
	Promises        scenario.Promises
	Placements      scenario.Placements
}

// child plays runs for its parent, in a process that has the patch.
type child struct {
	bubbles
	parent *testprocess.Parent
	strict bool
	// request is the one under way, and runs counts those of the search that the process has made.
	request request
	runs    int
	output  string
	spent   bool
	// waitedFor has the failures after which the child has waited to be woken from outside.
	waitedFor scenario.FailureIDs
}

// ServeParent does the check's work in a child process, and ends that process.
func (c *Check) ServeParent(t testing.TB) {
	// The test may be a parallel one, or a wrapper that has no *testing.T. Here it runs alone, so a blank one will do for the bubbles.
	ch := &child{bubbles: bubbles{test: t, host: new(testing.T), check: c, alone: true, failed: t.Failed()}, parent: testprocess.Connect()}
	var open opening
	ch.parent.Receive(&open)
	var last answer
	var err error
	if c.Scenario = *cmp.Or(open.Scenario, &c.Scenario); open.OnReal != nil {
		last.Result, err = c.RepeatOnLocal(context.Background(), open.OnReal.Saved, open.OnReal.Servers)
	} else {
		ch.strict = open.Strict
		goruntime.Start(!ch.strict)
		err = ch.watch(ch.serve)
	}
	if err != nil {
		last.Error, last.NeedsStrict, last.Output = err.Error(), errors.Is(err, errWokenFromOutside), ch.parent.Output()
	}
	ch.parent.Send(last)
	os.Exit(0)
}

// serve answers one request after another, until there is an error.
func (ch *child) serve() error {
	ctx, c := context.Background(), ch.check
	given := c.Scenario
	config, err := c.probe(ctx, ch.play)
	if err != nil {
		return err
	}
	s := newSearchInBubbles()
	s.Config, s.EveryPair = config, c.EveryPair
	agent, err := s.NewAgent(ctx, player(ch.play).report)
	if err != nil {
		return err
	}
	const mostLeftovers = 2000 // each may keep a connection's buffers
	for a := (answer{Survey: &survey{given, config.Scenario, runconfig.PromisesOf(&c.Recipe), s.Placements}}); err == nil; {
		a.Output, a.Spent = ch.output, ch.spent || runtime.NumGoroutine() > mostLeftovers
		ch.parent.Send(a)
		ch.request, ch.output = request{}, ""
		ch.parent.Receive(&ch.request)
		s.Known = ch.request.Known
		a, err = ch.answer(ctx, agent)
	}
	return err
}

func (ch *child) answer(ctx context.Context, agent search.Agent) (a answer, err error) {
	switch r := ch.request; {
	case r.Seeds != nil:
		a.Batch, err = agent.RunSeeds(ctx, *r.Seeds)
	case r.Reproduce != nil:
		a.Finding, err = r.Reproduce, agent.Reproduce(ctx, r.Reproduce)
	case r.Replay != nil:
		a.Result, err = ch.check.repeatInBubbles(ctx, ch.play, Repeat{Saved: r.Replay, Times: repeatsInBubbles})
		if unfit, ofFile := errors.AsType[*field.Error](err); ofFile {
			return answer{Error: unfit.Err.Error(), Field: unfit.Path}, nil
		}
	default:
		a.Fingerprint, err = agent.Fingerprint(ctx)
	}
	return a, err
}

func (ch *child) play(ctx context.Context, c engine.Case, detail engine.Detail) (*run, engine.Report, error) {
	ch.parent.ForgetOutput()
	before := goruntime.WakingsSoFar()
	r, report, err := ch.bubbles.play(ctx, c, detail)
	if err == nil && len(report.Failures) > 0 {
		err = ch.checkIsolated(r, &report, before)
		if detail >= engine.WithStory {
			ch.output = ch.parent.Output()
		}
	}
	if ch.request.Seeds != nil {
		ch.runs++
	}
	return r, report, err
}

var errWokenFromOutside = errors.New("a goroutine of the lock's waits for something outside its run")

// checkIsolated fails if a run's failure may be due to what its clients share with each other, with earlier runs or with the rest of the test.
// Virtual time passes while a goroutine waits for a mutex, whoever holds that, so the goroutine may only seem to hang.
func (ch *child) checkIsolated(r *run, report *engine.Report, before goruntime.Wakings) error {
	onMutex, mayWaitForOutside := false, r.onRealTimer != ""
	for _, c := range r.clients {
		goruntime.VisitBlocked(c, func(g goruntime.Goroutine) {
			onMutex, mayWaitForOutside = onMutex || g.OnMutex, mayWaitForOutside || g.MayWaitForOutside
		})
	}
	var isNew, hangs bool
	for _, f := range report.Failures {
		if !slices.Contains(ch.waitedFor, f.ID) && !slices.Contains(ch.request.Met, f.ID) {
			isNew = true
			if mayWaitForOutside {
				ch.waitedFor = append(ch.waitedFor, f.ID)
			}
		}
		hangs = hangs || f.ID.Property() == history.Progress
	}
	if isNew && mayWaitForOutside && ch.request.Reproduce == nil && !ch.strict {
		time.Sleep(time.Second / 4) // for a goroutine that runs in real time
	}
	switch after := goruntime.WakingsSoFar(); {
	case after.FromOutside > before.FromOutside && !ch.strict:
		return errWokenFromOutside
	case r.onRealTimer != "":
		return &Unusable{fmt.Sprintf("at seed %d the lock waits at %s for a timer or ticker that was made outside the run, and so keeps real time; "+
			"make it in the function that builds the lock", r.engine.Seed, r.onRealTimer)}
	case after.FromOtherOwner > before.FromOtherOwner && hangs:
		return &Unusable{fmt.Sprintf("at seed %d the clients hang while they share a mutex, as separate processes would not; give each client its own", r.engine.Seed)}
	case isNew && onMutex && ch.request.Seeds != nil && ch.runs > 0: // a goroutine that an earlier run has left may hold it
		ch.spent = true
		return engine.ErrStopped
	default:
		return nil
	}
}
