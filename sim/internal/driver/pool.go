package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// lag adds up the time for which any of them has been slow to answer.
	lag      atomic.Int64
	pingers  sync.WaitGroup
	election bool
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
	const every, prompt, dead = 100 * time.Millisecond, 200 * time.Millisecond, 30 * time.Second
	for each.dead.Err() == nil {
		began := time.Now()
		time.Sleep(every)
		ctx, cancel := context.WithTimeout(context.Background(), dead)
		if _, err := each.ask(ctx, "ping"); errors.Is(err, context.DeadlineExceeded) {
			each.fail("the program has not answered ping for %v", dead)
		}
		cancel()
		if late := time.Since(began) - every; late > prompt {
			p.lag.Add(int64(late))
		}
	}
}

// Lag is how long in all the processes have been slow so far.
func (p *Pool) Lag() time.Duration { return time.Duration(p.lag.Load()) }

// Err says why some process is of no more use, or is nil.
func (p *Pool) Err() error {
	for _, each := range p.processes {
		if err := context.Cause(each.dead); err != nil {
			return err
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

// Client is one object of the user's class.
type Client struct {
	pool    *Pool
	process *process
	id      string
}

// NewClient returns a client that has yet to be made. Whatever it prints goes to listen.
func (p *Pool) NewClient(listen func(Remark)) *Client {
	number := p.lastID.Add(1)
	c := &Client{p, p.processes[number%int64(len(p.processes))], "k" + strconv.FormatInt(number, 10)}
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	c.process.listeners[c.id] = listen
	return c
}

func (c *Client) call(verb string, arguments ...string) (string, error) {
	return c.process.ask(context.Background(), append([]string{verb, c.id}, arguments...)...)
}

func (c *Client) do(verb string, arguments ...string) error {
	_, err := c.call(verb, arguments...)
	return err
}

// parsed gives the process up if an answer is not of the kind that its verb has.
func parsed[T any](c *Client, parse func(string) (T, error), verb string, arguments ...string) (value T, err error) {
	text, err := c.call(verb, arguments...)
	if err != nil {
		return value, err
	}
	if value, err = parse(strings.TrimSpace(text)); err != nil {
		c.process.fail("the answer to %s is %.40q, which is not a %T", verb, text, value)
	}
	return value, err
}

// Make calls the constructor.
func (c *Client) Make(servers []string, session time.Duration, name string) error {
	return c.do("new", strings.Join(servers, ","), millis(session), name)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// Lock calls lock.
func (c *Client) Lock() error { return c.do("lock") }

// Unlock calls unlock.
func (c *Client) Unlock() error { return c.do("unlock") }

// Start calls start.
func (c *Client) Start() error { return c.do("start") }

// TryLock calls tryLock.
func (c *Client) TryLock(limit time.Duration) (bool, error) {
	return parsed(c, strconv.ParseBool, "trylock", millis(limit))
}

// Held calls held. A program that gets an exception there does not go on as if it held the lock.
func (c *Client) Held() bool { return c.flag("held") }

// IsLeader calls isLeader, and likewise.
func (c *Client) IsLeader() bool { return c.flag("leader") }

func (c *Client) flag(verb string) bool {
	yes, err := parsed(c, strconv.ParseBool, verb)
	if remark, thrown := errors.AsType[Remark](err); thrown {
		c.process.tell(c.id, Remark{Text: c.process.program.method(verb) + " throws " + remark.Text, Place: remark.Place, Thrown: true})
	}
	return yes
}

// Token calls token.
func (c *Client) Token() (int64, error) {
	return parsed(c, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }, "token")
}

// Has reports whether the class has the optional method with that Go name.
func (c *Client) Has(method string) bool { return c.pool.Offers(strings.ToLower(method)) }

// Where returns the file and line at which the client's call is, if the program can tell.
func (c *Client) Where() string {
	if !c.pool.Offers("where") {
		return ""
	}
	stack, _ := c.call("where") // an error tells nothing either
	return c.process.program.remark(stack).Place
}

// Close calls close. The client's run is over or it has resigned, so an error changes nothing.
func (c *Client) Close() {
	_ = c.do("close")
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	delete(c.process.listeners, c.id)
}
