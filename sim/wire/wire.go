package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/loop"
	"github.com/zksim/zksim/sim/internal/remote"
	"github.com/zksim/zksim/sim/internal/service"
)

// Options are the settings that are not a scenario's.
type Options struct {
	// Port is the first server's, and the others follow it. With 0 each takes any free port.
	Port int
	// Log, if set, is given a line for each fault, election, refused request, and start and end of a session.
	// Nothing is served while it runs.
	Log func(line string)
	// Trace adds a line for every message.
	Trace bool
	// Control opens a port that takes commands such as "stop 2": ControlPort, or any free one if that is 0.
	Control     bool
	ControlPort int
}

// Ensemble is the simulated servers, each on a port of 127.0.0.1.
type Ensemble struct {
	service   *service.Service
	pacer     *loop.Pacer
	listeners []*remote.Listener
	// listening is whether each server's port should take connections.
	listening []bool
	log       func(string)
	started   time.Time
	scenario  scenario.Scenario
	// control is nil unless it has been asked for.
	control *control
}

// ErrListen is wrapped by the error for a port that cannot be had.
var ErrListen = errors.New("cannot listen")

// Listen boots an ensemble and opens its ports. The caller must then call [Ensemble.Serve].
//
// Of the scenario, which starts from [scenario.Default], it uses Servers, Observers, Timing, Network,
// Disk, the other costs, Seed, Faults and Plan. There are no faults unless the last two name some.
// A plan's client N is the Nth session to be opened.
func Listen(s scenario.Scenario, options Options) (*Ensemble, error) {
	if err := normalize(&s); err != nil {
		return nil, err
	}
	if err := field.Within("port", options.Port, 0, math.MaxUint16+1-s.Members()); err != nil {
		return nil, err
	}
	e := &Ensemble{service: service.New(s, options.Trace), log: options.Log, started: time.Now(), scenario: s}
	e.pacer, e.service.OnPower = loop.NewPacer(&e.service.Loop), e.power
	for i := range s.Members() {
		id, port := ensemble.ID(i+1), options.Port
		if port != 0 {
			port += i
		}
		listener, err := remote.Listen(port, e.pacer.Post,
			func(socket remote.Socket) func([]byte) { return e.service.Connect(id, socket) },
			func(word string) string { return e.answer(id, word) })
		if err != nil {
			e.close()
			return nil, fmt.Errorf("%w for server %d: %w", ErrListen, id, err)
		}
		e.listeners, e.listening = append(e.listeners, listener), append(e.listening, true)
	}
	if options.Control {
		var err error
		if e.control, err = e.listenForCommands(options.ControlPort); err != nil {
			e.close()
			return nil, fmt.Errorf("%w for commands: %w", ErrListen, err)
		}
	}
	return e, nil
}

// normalize checks a scenario whose clients come from outside, and are as many as they like.
func normalize(s *scenario.Scenario) error {
	s.Recipes, s.Clients = scenario.Names{"any"}, scenario.MaxClients
	if err := s.Normalize(); err != nil {
		return err
	}
	return field.In("plan", refuseHolds(s.Plan))
}

func refuseHolds(plan faults.Plan) error {
	for i, f := range plan {
		if f.Step != nil && f.Step.Call == faults.Hold {
			return field.Errorf(fmt.Sprintf("[%d].step.call", i), "a server cannot see a hold begin; anchor the fault to a call")
		}
	}
	return nil
}

// Addresses has the host and port of each server, from server 1.
func (e *Ensemble) Addresses() []string { return xslices.Map(e.listeners, (*remote.Listener).Address) }

// ConnectString is the addresses, as client libraries take them.
func (e *Ensemble) ConnectString() string { return strings.Join(e.Addresses(), ",") }

// Inject adds faults, whose times and steps count from now. It keeps the plan, and may be called from any goroutine.
func (e *Ensemble) Inject(plan ...faults.Fault) error {
	anyClient := e.scenario
	anyClient.Clients = math.MaxInt
	if err := cmp.Or(anyClient.NormalizePlan(plan), refuseHolds(plan)); err != nil {
		return field.In("plan", err)
	}
	e.pacer.Post(func() { e.service.Inject(plan) })
	return nil
}

// Serve answers clients until the context ends, and then closes every port and connection.
// It returns how often each kind of fault struck. An error is a breach of the ensemble's own invariants.
func (e *Ensemble) Serve(ctx context.Context) (struck map[faults.Kind]int64, err error) {
	defer e.close()
	e.pacer.Run(ctx, func() bool {
		e.flush()
		return e.service.Breach() != nil
	})
	return e.service.Struck(), e.service.Breach()
}

// answer is a server's reply to a four-letter command.
func (e *Ensemble) answer(id ensemble.ID, word string) string {
	return remote.Status{World: &e.service.World, Server: id, Port: e.listeners[id-1].Port(), Started: e.started, Traffic: e.service.Traffic(id)}.Answer(word)
}

func (e *Ensemble) close() {
	if e.control != nil {
		e.control.close()
	}
	for _, listener := range e.listeners {
		listener.Close()
	}
}

func (e *Ensemble) flush() {
	for _, line := range e.service.Trace {
		e.print(line)
	}
	e.service.Trace = nil
}

// print quotes a line in which a client's path would not stay text.
func (e *Ensemble) print(line trace.Line) {
	if e.log == nil {
		return
	}
	if !utf8.ValidString(line.Text) || strings.ContainsFunc(line.Text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		line.Text = strconv.Quote(line.Text)
	}
	e.log(line.String())
}

// power closes the port of a server that has crashed, and opens it again at the restart.
func (e *Ensemble) power(id ensemble.ID, listening bool) {
	if e.listening[id-1] == listening {
		return
	}
	e.listening[id-1] = listening
	if listening {
		e.reopen(id)
	} else {
		e.listeners[id-1].Suspend()
	}
}

// reopen keeps trying, since another program may have taken the port meanwhile.
func (e *Ensemble) reopen(id ensemble.ID) {
	if !e.listening[id-1] {
		return
	}
	if err := e.listeners[id-1].Resume(); err != nil {
		e.service.AddLine(id.String(), err.Error())
		e.service.Loop.After(time.Second, func() { e.reopen(id) })
	}
}
