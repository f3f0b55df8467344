package live

import (
	"context"
	"errors"
	"time"

	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/sim/internal/engine"
)

// unjudged is why a run neither passes nor fails.
type unjudged struct{ error }

// eventClock shows the time of the event that is being told again.
type eventClock struct{ now time.Duration }

func (c *eventClock) Now() time.Duration { return c.now }

// judge gives a second judge the run's events, now with the cluster's own order merged in. That
// gives the properties all that they have in the simulator. The first judge only served to end the run.
func (t *trial) judge(ctx context.Context, h *harness.Harness) (engine.Report, error) {
	clock := &eventClock{}
	h.Reset(t.run.Config, clock, true)
	order, err := t.journal.explain(ctx)
	if err != nil {
		return t.run.Report(h), unjudged{err}
	}
	for _, e := range merge(t.events, order, t.overAt, t.overZxid) {
		clock.now = e.Time
		h.Events.Emit(e)
	}
	finished, report := h.Judge.Finished(), t.run.Report(h)
	if t.run.Steady || finished && h.Judge.Tidy() {
		return report, nil // a steady run has been cut short, so only what has happened is judged
	}
	// A slow machine must not pass for a hang or an orphan. So those count only if they
	// last when the clients take the same steps in the simulator, and get to run on.
	steps := h.Record(&judge.Outcome{}).Steps
	r := replay.New(t.run.Config, h, &replay.Replica{})
	if err = r.Follow(steps...); err == nil {
		err = r.Settle()
	}
	switch report = t.run.Report(h); {
	case report.Violation != nil:
	case err != nil:
		return report, unjudged{err}
	case !finished:
		return report, unjudged{errors.New("the clients got stuck on the cluster, but the same steps lead on in the simulator")}
	}
	return report, nil
}
