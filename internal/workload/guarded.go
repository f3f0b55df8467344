package workload

import (
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
)

// The tutorials wait three seconds for the lock, and take one to sell a ticket.
const (
	tutorialLimit = 3 * time.Second
	saleTime      = time.Second
)

func (a *actor) tutorialPatience() patience {
	return patience{timed: a.Recipe.Timed, length: tutorialLimit}
}

func (a *actor) access(g *grip, kind StoreOpKind, value int) StoreResult {
	a.linger(client.Access)
	return a.World.Access(a.thread, StoreOp{Kind: kind, Value: value, Token: g.token, HasToken: g.hasToken})
}

// update reads a value, works, and writes it back changed. It heeds the lost
// signal, as a careful program does; that narrows the race, and only a token closes it.
func (a *actor) update(patience patience, read, write StoreOpKind, change int) {
	g := a.acquire(history.Exclusive, patience)
	if g == nil {
		return
	}
	if a.stillHolds(g) {
		if old := a.access(g, read, 0); !old.Refused && a.work(g, 0) {
			a.access(g, write, old.Value+change)
		}
	}
	a.release(g)
}

func counter(a *actor) {
	a.linger(client.Think)
	a.update(blocking, ReadCounter, WriteCounter, +1)
}

func order(a *actor) {
	a.linger(client.Think)
	a.lock = nil
	a.update(a.tutorialPatience(), ReadStock, WriteStock, -1)
}

func sellTicket(a *actor) {
	a.linger(client.Think)
	if g := a.acquire(history.Exclusive, a.tutorialPatience()); g != nil {
		a.sell(g)
		a.release(g)
	}
}

// sellTicketRegardless ignores what the timed acquire returned. The published
// code then releases a lock that it lacks, and swallows the exception.
func sellTicketRegardless(a *actor) {
	a.linger(client.Think)
	g := a.acquire(history.Exclusive, a.tutorialPatience())
	if g == nil {
		a.mark(Mark{Kind: Noted, Text: "goes on without the lock"})
		a.sell(&grip{})
		return
	}
	a.sell(g)
	a.release(g)
}

// sell takes the lock even when the tickets are gone, as the published loop does.
func (a *actor) sell(g *grip) {
	if a.stillHolds(g) && a.access(g, CountTickets, 0).Value > 0 && a.work(g, saleTime) {
		a.access(g, SellTicket, 0)
	}
}
