package history

import (
	"errors"
	"fmt"
	"slices"
)

// none stands for a missing index. It is below every real one.
const none = -1

// pairing numbers a history's processes and locks, and ties each completion to its
// invoke. It comes before any judging, because a release counts from its invoke
// but only its completion tells whether it happened.
type pairing struct {
	events       []Event
	links        []eventLinks // one for each event
	callers      []caller
	contenders   []contender
	callerIDs    map[string]int32
	lockIDs      map[string]int32
	contenderIDs map[[2]int32]int32
	// lastProcess has the number lastCaller. A process often has several events in a row, so this saves many lookups.
	lastProcess string
	lastCaller  int32
	// concurrent is the first two invokes that one contender had open at once in one mode, or nil.
	concurrent []int32
}

// eventLinks is what pairing found out about one event.
type eventLinks struct {
	contender int32
	// invoke is a completion's invoke. From a crash or an acquire's invoke, it leads
	// back through the process's acquires since the crash before. It may be none.
	invoke  int32
	below   int32 // of an invoke: the one under it in contender.open
	outcome Type  // of an invoke: how it completed, or Invoke if it never did
	// needsMode marks a completion that finds an invoke of each mode open.
	needsMode bool
}

// A contender is one process at one lock.
type contender struct {
	name         string // the lock's
	caller, lock int32
	open         [2][2]int32 // the latest open invoke, by call and mode
	acquires     bool        // some acquire has been invoked here
}

// caller is what pairing keeps for each process.
type caller struct {
	recent  int32 // the contender that it last acted as, which saves most lookups
	crashed int32 // the latest crash, which closes every invoke before it
	acquire int32 // the latest acquire invoked since then
	// For each call, waiting counts the process's contenders that have it open. where is the XOR of their numbers, and so is the number
	// itself when there is just one.
	waiting, where [2]int32
	mayHold        bool // an acquire has succeeded since the latest crash
}

// pair links events. If one cannot be interpreted safely, it returns its index and why.
// It reuses the memory of p's last history.
func (p *pairing) pair(events []Event) (at int, err error) {
	*p = pairing{
		events:       events,
		links:        zeroed(p.links, len(events)),
		callers:      p.callers[:0],
		contenders:   p.contenders[:0],
		callerIDs:    emptied(p.callerIDs),
		lockIDs:      emptied(p.lockIDs),
		contenderIDs: emptied(p.contenderIDs),
	}
	for i := range events {
		if !events[i].F.AffectsHolds() {
			continue
		}
		if err := p.add(int32(i)); err != nil {
			return i, err
		}
	}
	return none, nil
}

func (p *pairing) add(i int32) error {
	e := &p.events[i]
	if e.Type > Info || e.Mode > Shared {
		return fmt.Errorf("type %v with mode %v means nothing", e.Type, e.Mode)
	}
	id := p.callerOf(e.Process)
	switch {
	case e.F.IsCall() && e.Type == Invoke:
		return p.invoke(i, id)
	case e.F.IsCall():
		return p.complete(i, id)
	case e.F == Crash && e.happened():
		p.links[i].invoke = p.callers[id].acquire
		p.callers[id] = caller{recent: none, crashed: i, acquire: none}
	}
	p.links[i].contender = p.contenderOf(id, e.Lock)
	return nil
}

func (p *pairing) invoke(i, id int32) error {
	e, c := &p.events[i], &p.callers[id]
	at := p.contenderOf(id, e.Lock)
	s, call := &p.contenders[at], callOf(e.F)
	p.links[i] = eventLinks{contender: at, invoke: c.acquire, below: s.open[call][e.Mode]}
	if e.F == Acquire {
		s.acquires, c.acquire = true, i
	} else if e.Lock == "" && !s.acquires && c.mayHold {
		return errors.New(`this release has no "lock", but the acquires of its process do`)
	}
	if open := max(s.open[0][e.Mode], s.open[1][e.Mode]); open > c.crashed && p.concurrent == nil && e.Judged() {
		p.concurrent = []int32{open, i}
	}
	if !p.isOpen(at, call) {
		c.waiting[call]++
		c.where[call] ^= at
	}
	s.open[call][e.Mode] = i
	return nil
}

func (p *pairing) complete(i, id int32) error {
	e, c := &p.events[i], &p.callers[id]
	call := callOf(e.F)
	at := c.where[call]
	if e.Lock != "" || c.waiting[call] != 1 {
		at = p.contenderOf(id, e.Lock)
	}
	p.links[i] = eventLinks{contender: at, invoke: none}
	if !p.isOpen(at, call) {
		return c.stray(e)
	}
	open, mode := &p.contenders[at].open[call], e.Mode
	p.links[i].needsMode = min(open[Exclusive], open[Shared]) > c.crashed
	if open[mode] <= c.crashed {
		mode = mode.other()
	}
	invoke := open[mode]
	if e.Mode > mode || e.F == Acquire && e.Permits > 1 && p.events[invoke].Permits == 0 {
		return errors.New(`"mode" and "permits" count on the invoke, which lacks what this completion says`)
	}
	open[mode] = p.links[invoke].below
	p.links[i].invoke, p.links[invoke].outcome = invoke, e.Type
	if !p.isOpen(at, call) {
		c.waiting[call]--
		c.where[call] ^= at
	}
	c.mayHold = c.mayHold || e.F == Acquire && e.Type == OK
	return nil
}

// stray returns an error for a completion that matches no invoke, unless it could not have started or ended a hold.
func (c *caller) stray(e *Event) error {
	switch {
	case e.Lock == "" && c.waiting[callOf(e.F)] > 1:
		return fmt.Errorf(`%s has %s open on several locks; give this completion a "lock"`,
			who(e.Process), e.F)
	case e.F == Acquire && e.Type == OK, e.F == Release && e.happened() && c.mayHold:
		return fmt.Errorf("%s completes %s of %s with no invoke before it",
			who(e.Process), e.F, lockName(e.Lock))
	}
	return nil
}

func callOf(f Func) int {
	if f == Acquire {
		return 0
	}
	return 1
}

func (p *pairing) isOpen(at int32, call int) bool {
	s := &p.contenders[at]
	return max(s.open[call][Exclusive], s.open[call][Shared]) > p.callers[s.caller].crashed
}

// unfinished lists the invokes that neither a completion nor a crash closed.
func (p *pairing) unfinished() (invokes []int) {
	for i, l := range p.links {
		e := &p.events[i]
		if e.Type == Invoke && l.outcome == Invoke && e.F.IsCall() &&
			int32(i) > p.callers[p.contenders[l.contender].caller].crashed {
			invokes = append(invokes, i)
		}
	}
	return invokes
}

func (p *pairing) callerOf(process string) int32 {
	if len(p.callers) > 0 && process == p.lastProcess {
		return p.lastCaller
	}
	id, isNew := number(p.callerIDs, process)
	if isNew {
		p.callers = append(p.callers, caller{recent: none, crashed: none, acquire: none})
	}
	p.lastProcess, p.lastCaller = process, id
	return id
}

func (p *pairing) contenderOf(id int32, name string) int32 {
	c := &p.callers[id]
	if c.recent != none && p.contenders[c.recent].name == name {
		return c.recent
	}
	lock, _ := number(p.lockIDs, name)
	at, isNew := number(p.contenderIDs, [2]int32{id, lock})
	if isNew {
		closed := [2][2]int32{{none, none}, {none, none}}
		if len(p.contenders) == cap(p.contenders) { // append would grow a long one in small steps
			p.contenders = slices.Grow(p.contenders, len(p.contenders))
		}
		p.contenders = append(p.contenders, contender{name: name, caller: id, lock: lock, open: closed})
	}
	c.recent = at
	return at
}

// number counts keys from zero in the order that they are first seen.
func number[K comparable](ids map[K]int32, key K) (id int32, isNew bool) {
	id, ok := ids[key]
	if !ok {
		id = int32(len(ids))
		ids[key] = id
	}
	return id, !ok
}
