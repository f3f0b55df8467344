package unmodified

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/search"
	"github.com/zksim/zksim/sim/internal/testprocess"
)

// InChildren is the Runner in virtual time, in child processes that have the patch. The caller must call Close.
type InChildren struct {
	*Check
	Call testprocess.Check

	strict bool
	// survey and config are the first child's.
	survey *survey
	config *runconfig.Config

	mu sync.Mutex
	// idle are the children that no worker is using.
	idle []*process
	met  scenario.FailureIDs
	// outputs has what the lock printed in the run that shows each failure.
	outputs map[scenario.FailureID]string
}

// process is a child, as its parent sees it.
type process struct {
	*testprocess.Child
	used bool
}

// Output is what the lock printed in the run that shows a failure.
func (p *InChildren) Output(id scenario.FailureID) string { return p.outputs[id] }

// Close ends the children.
func (p *InChildren) Close() {
	for _, child := range p.idle {
		child.Close()
	}
	p.idle = nil
}

// runsPerChild are about as many as make it worth starting another, which has to survey the lock for itself.
const runsPerChild = 128

// Search implements Runner.
func (p *InChildren) Search(ctx context.Context) (result *scenario.Result, err error) {
	err = p.strictIfNeeded(func() (err error) {
		s := newSearchInBubbles()
		s.Config, s.Shard, s.Placements = p.config, p.Shard, p.survey.Placements
		s.Workers = cmp.Or(p.config.Workers, int(min(int64(runtime.GOMAXPROCS(0)), p.config.Seeds/runsPerChild+1)))
		s.Elsewhere = func(work func(search.Agent) error) error { return work(agent{p}) }
		result, err = s.Run(ctx)
		return err
	})
	return result, err
}

// Replay implements Runner.
func (p *InChildren) Replay(_ context.Context, saved *scenario.Counterexample) (*scenario.Result, error) {
	var a answer
	if err := p.strictIfNeeded(func() (err error) {
		a, err = p.ask(request{Replay: saved})
		return err
	}); err != nil {
		return nil, err
	}
	for _, f := range a.Result.Failures {
		p.outputs[f.ID] = a.Output
	}
	return a.Result, nil
}

// RepeatOnLocal is that of a Check, in a child, so that a panic does not end the test.
func (p *InChildren) RepeatOnLocal(_ context.Context, saved *scenario.Counterexample, servers int) (*scenario.Result, error) {
	child, a, err := p.start(opening{OnReal: &onReal{saved, servers}})
	if err != nil {
		return nil, err
	}
	child.Close()
	return a.Result, nil
}

// strictIfNeeded does work again with strict children, if the others have found that they must be.
func (p *InChildren) strictIfNeeded(work func() error) error {
	err := p.open()
	if err == nil {
		err = work()
	}
	if !errors.Is(err, errWokenFromOutside) || p.strict {
		return err
	}
	p.Close()
	p.strict, p.survey, p.met = true, nil, nil
	return p.strictIfNeeded(work)
}

// open starts the first child, and takes the check's scenario from it.
func (p *InChildren) open() error {
	if p.survey != nil {
		return nil
	}
	child, a, err := p.start(opening{Strict: p.strict})
	if err != nil {
		return err
	}
	p.idle, p.survey, p.outputs = append(p.idle, child), a.Survey, map[scenario.FailureID]string{}
	p.Recipe = runconfig.Promising(p.Recipe.Name, a.Survey.Promises)
	p.config, err = p.newConfig(a.Survey.Scenario)
	return err
}

func (p *InChildren) start(open opening) (*process, answer, error) {
	started, err := testprocess.Start(p.Call)
	if err != nil {
		return nil, answer{}, err
	}
	child := &process{Child: started}
	a, err := exchange(child, open)
	return child, a, err
}

// exchange closes the child if it fails.
func exchange[Message opening | request](child *process, message Message) (a answer, err error) {
	switch err = child.Ask(message, &a); {
	case err != nil:
	case a.NeedsStrict:
		err = errWokenFromOutside
	case a.Field != "":
		err = field.Errorf(a.Field, "%s", a.Error)
	case a.Error != "" && strings.TrimSpace(a.Output) != "":
		err = fmt.Errorf("%s\nThe run has printed:\n%s", a.Error, testprocess.Excerpt(a.Output))
	case a.Error != "":
		err = errors.New(a.Error)
	}
	if err != nil {
		child.Close()
	}
	return a, err
}

// ask puts a request to some child. A failure is played in one that has made no other runs, so that it cannot depend on what those have left behind.
func (p *InChildren) ask(r request) (a answer, err error) {
	p.mu.Lock()
	var child *process
	if i := slices.IndexFunc(p.idle, func(idle *process) bool { return !idle.used || r.Seeds != nil }); i >= 0 {
		child = p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	r.Known, r.Met = p.Known, p.met
	p.mu.Unlock()
	if child == nil {
		if child, _, err = p.start(opening{Scenario: &p.survey.Given, Strict: p.strict}); err != nil {
			return a, err
		}
	}
	if a, err = exchange(child, r); err != nil {
		return a, err
	}
	if child.used = true; a.Spent || r.Seeds == nil {
		child.Close()
		return a, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, child)
	for _, f := range a.Batch.Found {
		if !slices.Contains(p.met, f.ID) {
			p.met = append(slices.Clip(p.met), f.ID)
		}
	}
	return a, nil
}

// agent is the search.Agent of the children.
type agent struct{ *InChildren }

func (p agent) RunSeeds(ctx context.Context, seeds scenario.Span) (*search.Batch, error) {
	b := &search.Batch{Tally: search.NewTally(p.config)}
	for b.Runs < seeds.Runs && !b.Last && ctx.Err() == nil {
		a, err := p.ask(request{Seeds: &scenario.Span{Shard: seeds.Shard, First: seeds.Seed(b.Runs), Runs: seeds.Runs - b.Runs}})
		if err != nil {
			return b, err
		}
		b.Extend(a.Batch)
	}
	return b, nil
}

func (p agent) Reproduce(_ context.Context, f *scenario.Finding) error {
	a, err := p.ask(request{Reproduce: f})
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		*f, p.outputs[f.ID] = *a.Finding, a.Output
	}
	return err
}

func (p agent) Fingerprint(_ context.Context) (uint64, error) {
	a, err := p.ask(request{})
	return a.Fingerprint, err
}
