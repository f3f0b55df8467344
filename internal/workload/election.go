package workload

import (
	"slices"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
)

// Election is the workload of candidates, whose acquire waits until they lead and whose release resigns.
// No recipe is a candidate, so All leaves it out.
var Election = &Workload{Name: "election", Summary: "stand, lead a while, resign", Spec: judge.Election, round: stand}

// stand is the life of one candidate. One that is deposed is mostly left to stand again by itself.
func stand(t *thread) {
	t.pause(client.Think)
	for losses := 1; ; losses++ {
		h := t.acquire(history.Exclusive, t.chooseLimit())
		switch {
		case h == nil: // it has resigned while it waited
		case t.work(h, 0):
			t.release(h)
		case losses == mostLostHolds || !t.scheduler.Quiet.Fired() && h.doubt() == "" && t.scheduler.Choose(client.DrawReentry, 2) == 1:
			t.emit(event.Event{Kind: event.Noted, Text: "resigns"})
			t.release(h)
		default:
			t.holds = slices.DeleteFunc(t.holds, func(other *hold) bool { return other == h })
			t.tell(event.Releasing, h, "", false)
			t.tell(event.Released, h, "", false)
			continue
		}
		return
	}
}
