package workload

import (
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
)

// The tutorials wait three seconds for the lock, and take one to sell a ticket.
const (
	tutorialTimeout = 3 * time.Second
	saleTime        = time.Second
)

func (t *thread) tutorialLimit() limitKind {
	return limitKind{timed: t.Recipe.Timed, length: tutorialTimeout}
}

func (t *thread) access(h *hold, kind StoreOpKind, value int) StoreResult {
	t.pause(client.Access)
	op := StoreOp{Kind: kind, Value: value, Token: h.Token, HasToken: h.HasToken}
	result := t.Store.Apply(op)
	accessed := event.Event{Kind: event.Accessed, Value: int64(result.Value), Err: result.Damage}
	if t.Events.Narrated || result.Refused {
		accessed.Text = op.Describe(result)
	}
	t.emit(accessed)
	return result
}

// update reads a value, works, and writes it back changed. It heeds the lost
// signal, as a careful program does; that narrows the race, and only a token closes it.
func (t *thread) update(limit limitKind, read, write StoreOpKind, change int) {
	h := t.acquire(history.Exclusive, limit)
	if h == nil {
		return
	}
	if t.stillHolds(h) {
		if old := t.access(h, read, 0); !old.Refused && t.work(h, 0) {
			t.access(h, write, old.Value+change)
		}
	}
	t.release(h)
}

func counter(t *thread) {
	t.pause(client.Think)
	t.update(blocking, ReadCounter, WriteCounter, +1)
}

func order(t *thread) {
	t.pause(client.Think)
	t.lock = nil
	t.update(t.tutorialLimit(), ReadStock, WriteStock, -1)
}

func sellTicket(t *thread) {
	t.pause(client.Think)
	if h := t.acquire(history.Exclusive, t.tutorialLimit()); h != nil {
		t.sell(h)
		t.release(h)
	}
}

// sellTicketRegardless ignores what the timed acquire returned. The published
// code then releases a lock that it lacks, and swallows the exception.
func sellTicketRegardless(t *thread) {
	t.pause(client.Think)
	h := t.acquire(history.Exclusive, t.tutorialLimit())
	if h == nil {
		t.emit(event.Event{Kind: event.Noted, Text: "goes on without the lock"})
		t.sell(&hold{})
		return
	}
	t.sell(h)
	t.release(h)
}

// sell takes the lock even when the tickets are gone, as the published loop does.
func (t *thread) sell(h *hold) {
	if t.stillHolds(h) && t.access(h, CountTickets, 0).Value > 0 && t.work(h, saleTime) {
		t.access(h, SellTicket, 0)
	}
}
