package realzk

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/sim/internal/engine"
)

// eventClock shows the time of the event that is being told again.
type eventClock struct{ now time.Duration }

func (c *eventClock) Now() time.Duration { return c.now }

// Judge gives a second judge the run's events, now with the cluster's own order merged in. That gives the properties
// all that they have in the simulator. The first judge only served to end the run. What was left undone is not judged.
//
// An error is the cluster's, unless it is an engine.UnjudgedError.
func (t *Trial) Judge(h *harness.Harness) (engine.Report, error) {
	if err := cmp.Or(t.err, t.ctx.Err()); err != nil {
		return engine.Report{}, err
	}
	clock := &eventClock{}
	h.Reset(t.run.Config, clock, true)
	h.Judge.HearsLate = t.run.Harness.Judge.HearsLate
	order, err := t.journal.explain(t.ctx)
	if err != nil {
		return t.run.Report(h), t.Unjudged(err)
	}
	for _, e := range merge(t.events, order, t.overAt, t.overZxid) {
		clock.now = e.Time
		h.Events.Emit(e)
	}
	return t.run.Report(h), nil
}

// Conclude is Judge for clients whose steps cannot be taken again in the simulator. It judges a hang or an orphan
// as a run in real time on simulated servers does: by whether it has outlasted the run's patience.
func (t *Trial) Conclude() (engine.Report, error) {
	h := &harness.Harness{}
	defer h.Close()
	defer t.thaw()
	if report, err := t.Judge(h); err != nil {
		return report, err
	}
	for _, e := range t.conclusion {
		h.Events.Emit(e)
	}
	return t.run.Report(h), nil
}

// Unjudged is the error for a run that cannot be judged for that reason, unless the trial knows a likelier one.
func (t *Trial) Unjudged(why error) error {
	if t.turnedAway > 0 && t.cluster.local == nil {
		why = fmt.Errorf("the servers turned %d connections away, as they do beyond maxClientCnxns, which is 60 by default", t.turnedAway)
	}
	return engine.UnjudgedError{Why: why}
}

// thaw lets the clients reach the servers again, so that they can close their sessions.
func (t *Trial) thaw() {
	t.judged = true
	for _, f := range t.held {
		f()
	}
	t.held = nil
}
