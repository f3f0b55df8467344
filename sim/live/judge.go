package live

import (
	"context"
	"errors"

	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/stage"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/engine"
)

// unjudged is why a run neither passes nor fails.
type unjudged struct{ error }

// judge plays the run again on a stage, with the cluster's own order woven in. That
// gives the properties all that they have in the simulator, and checks each real
// answer against the simulator's tree.
func (t *trial) judge(ctx context.Context, s *stage.Stage) (engine.Report, *scenario.Run, error) {
	var unseen engine.Report
	unseen.Coverage.Runs = 1
	t.run.Count(&unseen.Coverage)
	order, err := t.journal.explain(ctx)
	if err != nil {
		return unseen, nil, unjudged{err}
	}
	seen := t.run.Record(&engine.Report{})
	d := replay.New(t.run.Config, s, &replay.Replica{})
	if err := d.Follow(weave(seen.Steps, order, t.overAt, t.overZxid)...); err != nil {
		return unseen, nil, unjudged{err}
	}
	// A slow machine must not pass for a hang or an orphan, so the clients get to run on.
	finished := s.Finished()
	switch {
	case t.run.Meter != nil:
		finished = true // it has been cut short, so only what has happened is judged
	case finished && s.Tidy():
		s.Conclude()
	default:
		err = d.Settle()
	}
	report := t.run.Report(s)
	switch {
	case report.Violation != nil:
	case err != nil:
		return report, nil, unjudged{err}
	case !finished:
		return report, nil, unjudged{errors.New("the clients got stuck on the cluster, but the same steps lead on in the simulator")}
	}
	record := s.Run(&report.Outcome)
	record.Faults, record.Trace, record.Timeline = seen.Faults, seen.Trace, seen.Timeline
	return report, record, nil
}
