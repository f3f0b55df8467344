package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/names"
	"github.com/zksim/zksim/internal/xslices"
)

// Pool is the running copies of a program.
type Pool struct {
	processes []*process
	lastID    atomic.Int64
	pingers   sync.WaitGroup
	election  bool
	// clients has each *Client that is not closed, by its id.
	clients sync.Map
	// flagError and closeError are the first exceptions of calls whose errors no run sees.
	flagError, closeError atomic.Pointer[Remark]
}

// Start starts a program, and checks that it offers a lock or an election.
func Start(ctx context.Context, program *Program) (*Pool, error) {
	p := &Pool{processes: make([]*process, program.copies)}
	errs := make([]error, program.copies)
	var starting sync.WaitGroup
	for i := range p.processes {
		starting.Go(func() { p.processes[i], errs[i] = start(ctx, program) })
	}
	starting.Wait()
	p.processes = slices.DeleteFunc(p.processes, func(each *process) bool { return each == nil })
	err := cmp.Or(errs...)
	if err == nil {
		err = p.checkOffers(program)
	}
	if err != nil {
		p.Stop()
		return nil, err
	}
	for _, each := range p.processes {
		p.pingers.Go(func() { p.ping(each) })
	}
	return p, nil
}

func (p *Pool) checkOffers(program *Program) error {
	p.election = p.Offers("leader") || p.Offers("start") && !p.Offers("lock")
	needed, subject := []string{"lock", "unlock", "close"}, "a lock"
	if p.election {
		needed, subject = []string{"start", "leader", "close"}, "an election"
	}
	if p.Offers("leader") && p.Offers("lock") {
		return &Error{fmt.Sprintf("%s: it has both lock() and %s; test a lock and an election separately", program.Name, program.method("leader"))}
	}
	if missing := slices.DeleteFunc(slices.Clone(needed), p.Offers); len(missing) > 0 {
		return &Error{fmt.Sprintf("%s: it lacks %s; %s needs %s", program.Name,
			names.JoinWithAnd(xslices.Map(missing, program.method)), subject, names.JoinWithAnd(xslices.Map(needed, program.method)))}
	}
	return nil
}

// Offers reports whether the program takes a verb of the protocol.
func (p *Pool) Offers(verb string) bool { return slices.Contains(p.processes[0].offers, verb) }

// IsElection reports whether the program's clients are candidates, and not locks.
func (p *Pool) IsElection() bool { return p.election }

// ping measures how promptly a process answers, which is also how promptly this one runs.
func (p *Pool) ping(each *process) {
	const every, dead = 100 * time.Millisecond, 30 * time.Second
	for each.dead.Err() == nil {
		each.promptness.expectAt(time.Now().Add(every))
		time.Sleep(every)
		limit := time.AfterFunc(dead, func() { each.fail("the program has not answered ping for %v", dead) })
		_, _ = each.await(each.send("ping", "")) // any answer will do
		limit.Stop()
	}
}

// Lag adds up the time for which each process has been slow so far. A run may have clients in any of them.
func (p *Pool) Lag() (lag time.Duration) {
	for _, each := range p.processes {
		lag += each.promptness.lagAt(time.Now())
	}
	return lag
}

// Busy reports whether some process has more work than it can do promptly.
func (p *Pool) Busy() bool {
	return slices.ContainsFunc(p.processes, func(each *process) bool { return each.promptness.isBusyAt(time.Now()) })
}

// Err says why some process is of no more use, or is nil.
func (p *Pool) Err() error {
	for _, each := range p.processes {
		if err := context.Cause(each.dead); err != nil {
			return err
		}
	}
	return nil
}

// FaultyCall says which call may be why a lone client gets nowhere, or is empty.
func (p *Pool) FaultyCall() string {
	for _, each := range p.processes {
		for _, call := range each.calls() {
			client, open := p.clients.Load(call.client)
			if !open || time.Since(call.since) < 2*time.Second {
				continue
			}
			text := each.program.method(call.verb) + " does not return"
			if place := client.(*Client).Where(); place != "" {
				text += "; it is blocked at " + place
			}
			return text
		}
	}
	if thrown := p.flagError.Load(); thrown != nil {
		return thrown.Error()
	}
	return ""
}

// AwaitClosed waits until every client is closed. It fails if close does not work, since a search would then pile up thousands of clients.
func (p *Pool) AwaitClosed(ctx context.Context) error {
	const limit = 8 * time.Second
	for began, lag := time.Now(), p.Lag(); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		open := false
		for range p.clients.Range {
			open = true
		}
		switch thrown := p.closeError.Load(); {
		case thrown != nil:
			return *thrown
		case !open:
			return nil
		case time.Since(began) > limit+p.Lag()-lag:
			return errors.New("close() does not return")
		}
	}
	return nil
}

// Stop kills the processes, and any that they have started.
func (p *Pool) Stop() {
	for _, each := range p.processes {
		each.stop()
	}
	p.pingers.Wait()
}
