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
	client *goClient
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
	c := cd.client
	c.lastAcquire = c.scheduler.CurrentAcquire().ID // a candidate makes calls at any time
	if c.built.Candidate == nil {
		if err := cd.start(); err != nil {
			return err
		}
	}
	f := c.flag
	leads := signal(func() bool {
		f.passOnPanic()
		return f.isUp()
	})
	for {
		if err := c.scheduler.Wait(limit, leads); err != nil {
			return errors.Join(err, cd.Release())
		}
		if cd.term = f.term; c.confirm(cd.term) && !cd.term.Fired() {
			return nil
		}
	}
}

func (cd *candidacy) start() error {
	c := cd.client
	if err := c.build(); err != nil {
		return err
	}
	candidate := c.built.Candidate
	if a, ok := candidate.(announcer); ok {
		a.OnChange(func() { c.post(c.pollSoon) })
	}
	if err := c.callWithTimeouts(recipes.Limit{}, func(context.Context) error { return candidate.Start() }); err != nil {
		_ = cd.Release() // it never fails
		return err
	}
	c.startPolling(candidate.IsLeader, true)
	return nil
}

func (cd *candidacy) Release() error {
	c := cd.client
	if c.flag != nil {
		c.flag.stop()
	}
	err := c.closeBuilt()
	c.traffic = traffic{retired: append(c.retired, c.calledIn, c.Link().Session)}
	return err
}
