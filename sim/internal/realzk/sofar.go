package realzk

import (
	"context"
	"math"
	"time"

	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
)

// A run of unmodified clients asks its own judge who has which node, to decide how long a hold lasts and when to give up.
// So that judge is told of the writes as soon as their order is known. The verdict is still the second judge's.

// guessTime is how long the loop may be held up in looking for that order. There may be none until the next survey.
const guessTime = 5 * time.Millisecond

// write names one that the run's judge has been told of.
type write struct {
	session znode.SessionID
	call    int
	op      znode.Op
	path    string
}

func writeOf(call *znode.Call) write {
	return write{call.Session, call.Caller.Call, call.Op, call.Path}
}

// tellWrites tells the run's judge of those that are new, if the journal so far can be explained.
func (t *Trial) tellWrites() {
	if t.run.Real == nil || t.run.Over() || len(t.journal.entries) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(t.ctx, guessTime)
	defer cancel()
	order, err := t.journal.explain(ctx)
	if err != nil {
		return
	}
	for _, e := range merge(nil, order, t.run.Now(), math.MaxInt64) {
		if e.Kind == event.Committed && e.Call.Op != znode.CreateSession && !t.told[writeOf(e.Call)] {
			t.told[writeOf(e.Call)] = true
			t.run.Events.Emit(e)
		}
	}
}
