package unmodified

import (
	"context"
	"errors"

	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Candidate is an unmodified candidate in an election. Its methods and Built.Close are called
// one at a time, unless the run is over or IsLeader has not returned for two session timeouts.
type Candidate interface {
	// Start makes it stand. It is called once.
	Start() error
	IsLeader() bool
}

// announcer is a Candidate that knows when its flag changes. It is given a function to call then, from any goroutine.
type announcer interface{ OnChange(func()) }

// candidacy makes a client's candidates, one after another, a recipes.Lock. To acquire is to wait until it leads, and to release is to resign.
type candidacy struct {
	thread *thread
	// term is the latest leadership that the workload has been told of.
	term *term
}

// Optional implements workload.Wrapper.
func (cd *candidacy) Optional() workload.Optional { return workload.Optional{Losable: cd, Polled: cd} }

func (cd *candidacy) Lost() recipes.Signal { return cd.term }

// Confirm has nothing left to do, since a candidate that is not confirmed goes on waiting.
func (cd *candidacy) Confirm(znode.SessionID) (znode.SessionID, error) { return cd.term.session, nil }

// Acquire starts a new candidate, unless the last has been deposed and is left to stand again by itself.
func (cd *candidacy) Acquire(limit recipes.Limit) error {
	t := cd.thread
	t.lastAcquire = t.owner.Open().ID // a candidate makes calls at any time
	if t.built.Candidate == nil {
		if err := cd.start(); err != nil {
			return err
		}
	}
	f := t.flag
	leads := signal(func() bool {
		f.passOnPanic()
		return f.isUp()
	})
	for {
		if err := t.scheduler.Wait(limit, leads); err != nil {
			return errors.Join(err, cd.Release())
		}
		if cd.term = f.term; t.confirm(cd.term) && !cd.term.Fired() {
			return nil
		}
	}
}

func (cd *candidacy) start() error {
	t := cd.thread
	if err := t.build(); err != nil {
		return err
	}
	candidate := t.built.Candidate
	if a, ok := candidate.(announcer); ok {
		a.OnChange(func() { t.post(t.pollSoon) })
	}
	if err := t.callWithTimeouts(recipes.Limit{}, func(context.Context) error { return candidate.Start() }); err != nil {
		_ = cd.Release() // it never fails
		return err
	}
	t.startPolling(candidate.IsLeader, true)
	return nil
}

func (cd *candidacy) Release() error {
	t := cd.thread
	if t.flag != nil {
		t.flag.stop()
	}
	err := t.closeBuilt()
	t.traffic = traffic{retired: append(t.retired, t.calledIn, t.Link().Session)}
	t.sessionUse = sessionUse{}
	return err
}
