package engine

import "github.com/zksim/zksim/internal/event"

// putsOff holds back a timer of the workload's while a waiter seems to sleep beside a free permit, since whatever
// the workload does next might wake it and hide the bug. If it stays asleep for long enough, the judge is told.
func (r *Run) putsOff(a *alarm) bool {
	if !a.kind.IsPace() || r.since(r.active) < 20*r.timings.write || a.lastActive != 0 && a.lastActive != r.active || !r.seemsStill() {
		return false
	}
	// The timers of unmodified code are out of sight, so it gets as long as it would for a hang.
	enough := 2 * r.timings.session
	if r.anyLiving(func(m *Machine) bool { return r.Harness.Process(m.ID) == nil }) {
		if enough = r.allowance(); r.RealTime {
			return false
		}
	}
	if r.since(r.active) >= enough {
		r.stoodStill = true
		r.Events.Emit(event.Event{Kind: event.Still})
		return false
	}
	a.lastActive, r.slept = r.active, r.Loop.Now()+r.timings.session
	r.Loop.At(r.Loop.Now()+r.timings.session, a)
	return true
}

func (r *Run) seemsStill() bool {
	awake := func(m *Machine) bool {
		return m.Link().State != Connected || m.client.Calling() || m.Scheduler().HasOwnTimer()
	}
	return !r.Steady && !r.stoodStill && !r.anyLiving(awake) && r.Harness.Judge.PermitUnused() &&
		r.Calm() && r.Servers.Leading() != 0 && !r.hasDyingSession() && !r.Servers.Sweeping()
}
