package history

import "math"

// never is the index of something that does not happen. It is above every real one.
const never = math.MaxInt32

// A hold is a stretch of a history in which a process believes that it has a lock.
type hold struct {
	// The events at which it begins, becomes stale and ends. A hold on a session
	// that has already expired is stale from its beginning.
	begin, stale, end int32
	contender         int32
	depth             int32 // acquires not yet released
	admission

	under     *hold // the open hold that this one is nested in, of the same contender and mode
	earlier   *hold // its process's previous hold
	onSession *hold // its session's previous hold

	// reentry is set for a re-entry that names another session than the valid hold
	// it re-enters. It is kept apart so that neither session's end excuses the other.
	reentry bool
}

// holders counts processes by mode.
type holders [2]int32

// admitted reports whether the hold makes its process a valid holder.
func (h *hold) admitted() bool { return !h.reentry && h.stale > h.begin }

func (h *hold) validAt(i int32) bool { return h.begin <= i && i < min(h.stale, h.end) }

// tracker follows a paired history and works out its holds.
type tracker struct {
	*pairing
	holds      []hold // in the order that they begin; never grows, since holds point at each other
	processes  []processState
	states     []contenderState
	locks      []lockState
	sessions   map[string]session
	reentries  []reentry
	contended  bool
	checkCache checkCache
}

// reentry is the OK of an acquire by a process that already holds that lock validly, in either mode.
type reentry struct {
	outer *hold
	inner int32
}

// processState is what the tracker keeps for each process.
type processState struct {
	latest *hold
	// Each of these is the latest event of its kind. The holds that began before it have been dealt with, so the next such event can
	// stop there, which keeps the work linear.
	ended, expired, expiredNamed int32
}

// contenderState is what the tracker keeps for each contender.
type contenderState struct {
	top   [2]*hold // the innermost standing hold, by mode
	valid [2]int32 // how many of the standing holds are valid
	busy  int32    // standing holds and open acquires
}

type lockState struct {
	busy int32   // the sum over its contenders
	left holders // becomes hold.left at the next admission
}

type session struct {
	latest  *hold
	expired bool
}

// track reuses the memory of t's last history.
func (t *tracker) track(p *pairing) {
	successes := 0
	for i := range p.events {
		if e := &p.events[i]; e.Type == OK && e.F == Acquire {
			successes++
		}
	}
	*t = tracker{
		pairing:    p,
		holds:      zeroed(t.holds, successes)[:0],
		processes:  zeroed(t.processes, len(p.callers)),
		states:     zeroed(t.states, len(p.contenders)),
		locks:      zeroed(t.locks, len(p.lockIDs)),
		reentries:  t.reentries[:0],
		sessions:   emptied(t.sessions),
		checkCache: t.checkCache,
	}
	for i := range p.events {
		t.step(int32(i))
	}
}

func (t *tracker) step(i int32) {
	e, l := &t.events[i], t.links[i]
	switch {
	case e.F == Acquire && e.Type == Invoke:
		t.contended = t.contended || t.locks[t.contenders[l.contender].lock].busy > t.states[l.contender].busy
		t.addBusy(l.contender, 1)
	case e.F == Acquire && l.invoke != none:
		t.addBusy(l.contender, -1)
		if e.Type == OK {
			t.acquire(i)
		}
	case e.F == Release && e.Type == Invoke && l.outcome != Failed:
		t.release(i)
	case !e.happened():
	case e.F == Lost && e.Lock != "":
		t.endAllHolds(l.contender, i)
	case e.F == Lost, e.F == Crash:
		o := t.processOf(l.contender)
		o.sweep(&o.ended, i, func(h *hold) { t.endAllHolds(h.contender, i) })
		if e.F == Crash {
			t.abandon(i)
		}
	case e.F == Expire:
		t.expire(i)
	}
}

func (t *tracker) acquire(i int32) {
	e, at := &t.events[i], t.links[i].contender
	call := &t.events[t.links[i].invoke]
	p, o, lock := &t.states[at], t.processOf(at), t.contenders[at].lock
	for _, mode := range [...]Mode{call.Mode, call.Mode.other()} {
		if outer := p.top[mode]; outer != nil && outer.validAt(i) {
			t.reentries = append(t.reentries, reentry{outer, i})
			break
		}
	}
	top := p.top[call.Mode]
	if top != nil && t.continues(top, e.Session) {
		top.depth++
		return
	}
	t.holds = append(t.holds, hold{
		begin: i, stale: never, end: never,
		contender: at, depth: 1, under: top, earlier: o.latest, reentry: p.valid[call.Mode] > 0,
		admission: admission{lock: lock, limit: limitOf(call), mode: call.Mode, both: p.valid[call.Mode.other()] > 0},
	})
	h := &t.holds[len(t.holds)-1]
	p.top[h.mode], o.latest = h, h
	t.addBusy(at, 1)
	if e.Session != "" {
		s := t.sessions[e.Session]
		if s.expired {
			h.stale = i
			return
		}
		h.onSession = s.latest
		t.sessions[e.Session] = session{latest: h}
	}
	p.valid[h.mode]++
	if h.admitted() {
		h.left, t.locks[lock].left = t.locks[lock].left, holders{}
	}
}

// continues reports whether an acquire that succeeds on a session merely deepens h.
func (t *tracker) continues(h *hold, session string) bool {
	if session == "" {
		return h.stale == never
	}
	return session == t.events[h.begin].Session
}

// limitOf reads an acquire's permits. One is the default, so it cannot limit readers.
func limitOf(call *Event) int32 {
	if call.Mode == Shared && call.Permits <= 1 {
		return never
	}
	return int32(min(max(call.Permits, 1), never))
}

func (t *tracker) release(i int32) {
	e, p := &t.events[i], &t.states[t.links[i].contender]
	h := p.top[e.Mode]
	if h == nil && e.ModeOmitted {
		h = p.top[Shared]
	}
	if h == nil {
		return
	}
	h.depth--
	if h.depth == 0 {
		t.finish(h, i)
	}
}

// endAllHolds ends every hold of one contender.
func (t *tracker) endAllHolds(at, i int32) {
	for _, h := range t.states[at].top {
		for ; h != nil; h = h.under {
			t.finish(h, i)
		}
	}
}

// abandon stops counting, as contention, the acquires that a crash cut short.
func (t *tracker) abandon(crash int32) {
	for i := t.links[crash].invoke; i != none; i = t.links[i].invoke {
		if t.links[i].outcome == Invoke {
			t.addBusy(t.links[i].contender, -1)
		}
	}
}

// finish ends h, which is the innermost hold of its contender and mode.
func (t *tracker) finish(h *hold, i int32) {
	t.invalidate(h)
	h.end, t.states[h.contender].top[h.mode] = i, h.under
	t.addBusy(h.contender, -1)
}

func (t *tracker) expire(i int32) {
	name, o := t.events[i].Session, t.processOf(t.links[i].contender)
	markStale := func(h *hold) {
		if t.invalidate(h) {
			h.stale = i
		}
	}
	if name == "" {
		o.sweep(&o.expired, i, markStale)
		return
	}
	for h := t.sessions[name].latest; h != nil; h = h.onSession {
		markStale(h)
	}
	t.sessions[name] = session{expired: true}
	o.sweep(&o.expiredNamed, i, func(h *hold) {
		if t.events[h.begin].Session == "" {
			markStale(h)
		}
	})
}

// invalidate takes h out of the valid holds, and reports whether it was among them.
func (t *tracker) invalidate(h *hold) bool {
	if h.stale != never || h.end != never {
		return false
	}
	valid := &t.states[h.contender].valid[h.mode]
	*valid--
	if *valid == 0 {
		t.locks[h.lock].left[h.mode]++
	}
	return true
}

// sweep visits the holds that began since mark, and moves mark to now.
func (o *processState) sweep(mark *int32, now int32, visit func(*hold)) {
	for h := o.latest; h != nil && h.begin > *mark; h = h.earlier {
		visit(h)
	}
	*mark = now
}

func (t *tracker) processOf(at int32) *processState { return &t.processes[t.contenders[at].caller] }

func (t *tracker) addBusy(at, n int32) {
	t.states[at].busy += n
	t.locks[t.contenders[at].lock].busy += n
}
