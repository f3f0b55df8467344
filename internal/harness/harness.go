// Package harness is the part of a run that is the same for every engine. It plays the workload on each client,
// and subscribes the judge and the recorder to the run's events. The engine decides what reaches each client, and when.
package harness

import (
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes/scenario"
)

// Harness serves one run after another, on the same memory.
type Harness struct {
	Events event.Stream
	Judge  judge.Judge

	config  *runconfig.Config
	pool    client.Pool
	memory  workload.Memory
	store   workload.Store
	players []player // from client 1
	// recorder is nil unless the steps are wanted, and lastRecorder is the latest that there has been.
	recorder, lastRecorder *record.Recorder
}

// player is a client with its part of the workload. The client is nil before it starts, and once it has crashed.
type player struct {
	part      workload.Part
	client    client.Client
	scheduler *client.Scheduler
}

func (p *player) play() { p.part.Play(p.scheduler, p.client) }

func (p *player) stop() {
	if p.client != nil {
		p.client = nil
		p.scheduler.Stop()
	}
}

// Reset starts a run, whose steps are kept if keepSteps is set.
func (h *Harness) Reset(config *runconfig.Config, clock event.Clock, keepSteps bool) {
	h.stopAll()
	h.pool.Recycle(keepSteps)
	h.memory.Recycle()
	h.config, h.store, h.recorder, h.players = config, config.NewStore(), nil, h.players[:0]
	for id := 1; id <= config.Fresh(); id++ {
		h.players = append(h.players, player{part: config.Part(id, &h.Events, &h.store)})
		h.players[id-1].part.Memory = &h.memory
	}
	h.Events.Reset(clock, keepSteps)
	h.Judge.Reset(&config.Setup)
	if keepSteps {
		h.recorder = record.New(&config.Setup, &h.Judge, h.lastRecorder)
		h.lastRecorder = h.recorder
		h.Events.Subscribe(h.recorder)
	}
	h.Events.SubscribeTo(judge.Follows, &h.Judge)
}

// Guard lets a watchdog see whether the recipes come back. It lasts across runs.
func (h *Harness) Guard(watchdog client.Watchdog) { h.pool.Watchdog = watchdog }

// Close ends the clients' threads.
func (h *Harness) Close() {
	h.stopAll()
	h.pool.Close()
}

func (h *Harness) stopAll() {
	for i := range h.players {
		h.players[i].stop()
	}
}

// StartRecipe starts a client that runs its recipe. One that has crashed starts again from its first round.
func (h *Harness) StartRecipe(id int, host client.Host) {
	p := &h.players[id-1]
	process := client.NewProcess(id, client.ProfileOf(p.part.Recipe.Profile), host, &h.pool, p.play)
	process.Name = p.part.Name
	h.start(p, process, &process.Scheduler)
}

// Start starts any other kind of client. The scheduler, which must be new, is the one that the client feeds.
func (h *Harness) Start(id int, c client.Client, s *client.Scheduler, machine client.Machine) {
	p := &h.players[id-1]
	s.Init(id, machine, &h.pool, p.play)
	h.start(p, c, s)
}

func (h *Harness) start(p *player, c client.Client, s *client.Scheduler) {
	if p.scheduler != nil {
		s.Succeed(p.scheduler)
	}
	p.client, p.scheduler, s.Events = c, s, &h.Events
	h.Feed(p.part.ID, 0, &client.Input{Kind: client.Start})
}

// Scheduler is a client's, or nil if the client has not started or has crashed.
func (h *Harness) Scheduler(id int) *client.Scheduler {
	if p := &h.players[id-1]; p.client != nil {
		return p.scheduler
	}
	return nil
}

// Process is like Scheduler, but is also nil for a client that runs no recipe.
func (h *Harness) Process(id int) *client.Process {
	process, _ := h.players[id-1].client.(*client.Process)
	return process
}

// Feed gives a client an input, which came on its connection number conn.
func (h *Harness) Feed(id, conn int, in *client.Input) {
	p := &h.players[id-1]
	if p.client == nil || !p.client.Expects(in) {
		return
	}
	e := h.Events.Begin(in.Kind.Event(), id)
	e.Conn, e.Code, e.Reply, e.Change, e.Late, e.Session, e.Duration = conn, in.Err, in.Reply, in.Event, in.Late, in.Session, in.Timeout
	if in.Kind == client.Replied {
		e.Call = &h.Process(id).Call(in.ID).Call
	} else if in.Kind == client.TimerFired && (h.Events.Narrated || p.scheduler.Timer(in.ID).Kind == client.Patience) {
		e.Timer = in.ID
		e.Acquire.ID, e.Text = p.scheduler.DescribeTimer(in.ID)
	}
	h.Events.Publish()
	p.client.Feed(in)
	h.checkFailure(id)
}

// Wake runs a client's threads after a signal of theirs has been fired from outside.
func (h *Harness) Wake(id int) {
	if s := h.Scheduler(id); s != nil {
		s.Wake()
		h.checkFailure(id)
	}
}

func (h *Harness) checkFailure(id int) {
	if failure := h.players[id-1].scheduler.Failure; failure != nil {
		h.Events.Emit(failure.Event(id))
		h.Crash(id, nil)
	}
}

// Crash kills a client, unless it is dead already. The cause is nil if the client has failed by itself.
func (h *Harness) Crash(id int, cause *faults.Fault) {
	if p := &h.players[id-1]; p.client != nil {
		p.stop()
		h.Events.Emit(event.Event{Kind: event.Crashed, Client: id, Fault: cause})
	}
}

// Conclude ends a run whose clients have had all the time that they need, so that what is left undone is judged.
func (h *Harness) Conclude() {
	for e := range h.lastEvents {
		h.Events.Emit(e)
	}
}

func (h *Harness) lastEvents(yield func(event.Event) bool) {
	for i := range h.players {
		e := event.Event{Client: i + 1}
		switch c := h.players[i].client; {
		case c != nil && c.Dead():
			e.Kind = event.HandleDead
		case c != nil && c.Idle():
			e.Kind = event.Idle
		default:
			continue
		}
		if !yield(e) {
			return
		}
	}
	yield(event.Event{Kind: event.RunEnded})
}

// FailuresAtEnd lists those that Conclude would add at the time now, given all the run's events so far. The run can go on.
func (h *Harness) FailuresAtEnd(events []event.Event, now time.Duration) (added scenario.FailureIDs) {
	var second judge.Judge
	second.Reset(&h.config.Setup)
	for i, e := range slices.AppendSeq(slices.Clone(events), h.lastEvents) {
		if i >= len(events) {
			e.Time = now
		}
		if judge.Follows.Has(e.Kind) {
			second.Observe(&e)
		}
	}
	sofar := h.Judge.Outcome()
	for _, f := range second.Outcome().Failures {
		if !sofar.Focus(f.ID) {
			added = append(added, f.ID)
		}
	}
	return added
}

// Record returns the run, with its steps if they were kept.
func (h *Harness) Record(outcome *judge.Outcome) *scenario.Run {
	run := &scenario.Run{History: slices.Clone(h.Judge.History())}
	run.Scenario = h.config.Scenario
	s := &run.Scenario // what only a search needs is left out
	s.Faults, s.Plan, s.MaxFaults, s.Timeout, s.MaxMemory = nil, nil, 0, 0, 0
	s.Seed, s.Seeds, s.Workers, s.Out, s.Duration = 0, 0, 0, "", 0
	s.Accept, s.First = nil, false
	if v := outcome.Violation; v != nil {
		run.ID = outcome.ID
		run.Property, run.Summary, run.Details, run.Blamed = v.Property, v.Summary, outcome.Details, outcome.Blamed
	}
	if h.recorder != nil {
		run.Steps, run.Timeline = h.recorder.Steps(outcome.Violation), h.recorder.Timeline()
	}
	return run
}

// CoverageOf is what one run adds to a search, apart from what only its engine knows.
func CoverageOf(o *judge.Outcome) scenario.Coverage {
	c := scenario.Coverage{Runs: 1, Holds: int64(o.Holds), StaleOverlaps: int64(o.StaleOverlaps), LongestStaleOverlap: o.LongestStaleOverlap, Counts: o.Counts}
	if o.Contended {
		c.Contended = 1
	}
	return c
}
