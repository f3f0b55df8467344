package shrink

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
)

// dropFault tries no fault at all, each one alone, and all but one.
func dropFault(s *shrinker) (batch []candidate) {
	plan := s.best.Config.Plan
	if len(plan) > 0 {
		batch = append(batch, s.edit(func(c *candidate) { c.Plan = nil }))
	}
	for i := 0; i < len(plan) && len(plan) > 2; i++ {
		batch = append(batch, s.edit(func(c *candidate) { c.Plan = c.Plan[i : i+1] }))
	}
	for i := range slices.Backward(plan) {
		batch = append(batch, s.edit(func(c *candidate) { c.Plan = slices.Delete(c.Plan, i, i+1) }))
	}
	return batch
}

// simplifyFault puts a fault of one client in place of the whole plan, or of one of its faults. A crash
// of a server, a partition or the leader's race often does its harm just by failing a call or ending a session.
func simplifyFault(s *shrinker) (batch []candidate) {
	const most = 6
	plan := s.best.Config.Plan
	effects := slices.DeleteFunc(s.best.plainEffects(), func(f faults.Fault) bool { return !slices.Contains(s.kinds, f.Kind) })
	effects = effects[:min(len(effects), most)]
	for i := 0; i < len(effects) && !isPlainPlan(plan); i++ {
		batch = append(batch, s.edit(func(c *candidate) { c.Plan = faults.Plan{effects[i]}.Clone() }))
	}
	for i := 0; i+1 < len(effects) && (len(plan) > 2 || s.best.size.races > 0); i++ {
		batch = append(batch, s.edit(func(c *candidate) { c.Plan = effects[i : i+2].Clone() }))
	}
	for i, f := range plan {
		for j := 0; j < len(effects) && len(plan) > 1 && !isPlain(f.Kind); j++ {
			batch = append(batch, s.edit(func(c *candidate) { c.Plan[i] = faults.Plan{effects[j]}.Clone()[0] }))
		}
	}
	return batch
}

// strikeEarlier anchors the faults to earlier steps, the earliest first.
func strikeEarlier(s *shrinker) (batch []candidate) {
	const most = 8
	latest := 0
	for _, f := range s.best.Config.Plan {
		if f.Step != nil {
			latest = max(latest, f.Step.Nth)
		}
	}
	for nth := 1; nth < min(latest, most); nth++ {
		batch = append(batch, s.edit(func(c *candidate) {
			for _, f := range c.Plan {
				if f.Step != nil {
					f.Step.Nth = max(f.Step.Nth-latest+nth, 1)
				}
			}
		}))
	}
	return batch
}

// shortenFaults makes a fault strike right at its step, or cuts its delay or its length to a quarter.
func shortenFaults(s *shrinker) (batch []candidate) {
	quarter := func(d time.Duration) time.Duration { return (d / 4).Truncate(time.Millisecond) }
	for i, f := range s.best.Config.Plan {
		if f.At > 0 {
			batch = append(batch, s.edit(func(c *candidate) { c.Plan[i].At = 0 }), s.edit(func(c *candidate) { c.Plan[i].At = quarter(f.At) }))
		}
		if f.For >= time.Second {
			batch = append(batch, s.edit(func(c *candidate) { c.Plan[i].For = quarter(f.For) }))
		}
	}
	return batch
}

// avoidRace puts two drops close together in place of an overtaken-write, which breaks two connections in a row.
func avoidRace(s *shrinker) (batch []candidate) {
	const furthest = 4
	i := slices.IndexFunc(s.best.Config.Plan, isRace)
	if i < 0 || !slices.Contains(s.kinds, faults.Drop) {
		return nil
	}
	effects := s.best.plainEffects()
	j := slices.IndexFunc(effects, func(f faults.Fault) bool { return f.Kind == faults.Drop && f.Client == s.best.Config.Plan[i].Client })
	for later := 1; later <= furthest && j >= 0; later++ {
		for _, when := range []faults.Phase{faults.Before, faults.Committed} {
			drops := faults.Plan{effects[j], effects[j]}.Clone()
			drops[0].Step.When, drops[1].Step.When, drops[1].Step.Nth = when, faults.Committed, effects[j].Step.Nth+later
			batch = append(batch, s.edit(func(c *candidate) { c.Plan = slices.Replace(c.Plan, i, i+1, drops...) }))
		}
	}
	return batch
}

// placeFault puts one drop or one expiry in place of a plan that has more to tell, at each of the first steps of that plan's first victim.
func placeFault(s *shrinker) (batch []candidate) {
	const steps = 8
	plan, effects := s.best.Config.Plan, s.best.plainEffects()
	if isPlainPlan(plan) || len(effects) == 0 {
		return nil
	}
	for nth := 1; nth <= steps; nth++ {
		for _, kind := range []faults.Kind{faults.Expire, faults.Drop} {
			if slices.Contains(s.kinds, kind) && slices.ContainsFunc(effects, func(f faults.Fault) bool { return f.Kind == kind }) {
				step := &faults.Step{Client: effects[0].Client, Call: faults.AnyCall, Nth: nth, When: faults.Committed}
				batch = append(batch, s.edit(func(c *candidate) { c.Plan = faults.Plan{{Kind: kind, Client: step.Client, Step: step}} }))
			}
		}
	}
	return batch
}

func isPlainPlan(plan faults.Plan) bool {
	return len(plan) == 0 || len(plan) == 1 && isPlain(plan[0].Kind)
}

// isPlain reports whether a kind of fault strikes one client at one moment, and so takes one line to tell.
func isPlain(k faults.Kind) bool { return k == faults.Drop || k == faults.Expire || k.IsInterference() }
