package simtest

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim/internal/unmodified"
)

// Candidate is one candidate in a leader election that was not written for zksim.
// For a library that calls back in place of having a flag, use [Callbacks].
type Candidate struct {
	// Start makes it stand, and is called once. It must stand again by itself after each loss. Start may be nil.
	Start func() error
	// IsLeader is polled from the return of Start until the call of Close.
	IsLeader func() bool
	// Close makes it resign, whether or not it leads. Its client then builds a new candidate for its next round.
	Close func()

	// onChange, if set, is given a function to call whenever IsLeader changes.
	onChange func(func())
}

// Callbacks makes a Candidate of a library that says when it is elected and when it is deposed.
// The two functions that start is given may be called from any goroutine.
func Callbacks(start func(elected, deposed func()) error, resign func()) Candidate {
	var leads atomic.Bool
	changed := func() {}
	set := func(value bool) func() {
		return func() {
			leads.Store(value)
			changed()
		}
	}
	return Candidate{
		Start: func() error { return start(set(true), set(false)) }, IsLeader: leads.Load, Close: resign,
		onChange: func(f func()) { changed = f },
	}
}

// CheckElection is [CheckConn] for a leader election. There must be at most one leader whose session lives, every
// candidate must get to lead once the faults are over and the others resign, and one whose session has ended must step down.
//
// Each candidate has a connection of its own, which is closed as soon as its Close has returned. Close may be nil.
func CheckElection(t *testing.T, build func(conn *zk.Conn, events <-chan zk.Event) Candidate, opts ...Option) {
	t.Helper()
	check(t, opts, election(func(e unmodified.Endpoint) (Candidate, error) {
		conn, events := e.Connect()
		c := build(conn, events)
		resign := c.Close
		c.Close = func() {
			if resign != nil {
				resign()
			}
			conn.Close()
		}
		return c, nil
	}))
}

// CheckElectionDialer is [CheckDialer] for a leader election. The candidate's Close must close its connection.
func CheckElectionDialer(t *testing.T, build func(Network) (Candidate, error), opts ...Option) {
	t.Helper()
	check(t, opts, election(func(e unmodified.Endpoint) (Candidate, error) { return build(networkOf(e)) }))
}

// CheckElectionServers is [CheckServers] for a leader election. The candidate's Close must close its connection.
func CheckElectionServers(t testing.TB, build func(servers []string) (Candidate, error), opts ...Option) {
	t.Helper()
	check(t, opts, election(func(e unmodified.Endpoint) (Candidate, error) { return build(e.Servers) }).byAddresses())
}

func election(build func(unmodified.Endpoint) (Candidate, error)) subject {
	return subject{election: true, build: func(_ *setup, e unmodified.Endpoint) (unmodified.Built, error) {
		c, err := build(e)
		if err == nil && (c.IsLeader == nil || c.Close == nil) {
			err = fmt.Errorf("%w: a Candidate needs IsLeader and Close", errors.ErrUnsupported)
		}
		return unmodified.Built{Candidate: candidate{c}, Close: c.Close}, err
	}}
}

// candidate gives a Candidate's functions as methods.
type candidate struct{ of Candidate }

func (c candidate) IsLeader() bool { return c.of.IsLeader() }

func (c candidate) Start() error {
	if c.of.Start == nil {
		return nil
	}
	return c.of.Start()
}

func (c candidate) OnChange(f func()) {
	if c.of.onChange != nil {
		c.of.onChange(f)
	}
}
