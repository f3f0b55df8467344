// Package stage is the clients' side of one run, whatever the engine: it runs
// the processes, keeps the history and the steps, and judges the properties.
// The engine feeds the clients, and says what the ensemble commits.
package stage

import (
	"time"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// Engine is what a stage runs on.
type Engine interface {
	// Now is the time since the clients started.
	Now() time.Duration
	// Host returns the engine's side of a client that is starting.
	Host(id int) client.Host
	// Marked is told what the workload does. It must not call back in.
	Marked(id int, mark *workload.Mark)
}

// Stage is the clients of one run.
type Stage struct {
	config   *runconfig.Config
	engine   Engine
	pool     client.Pool
	members  []member // from client 1
	history  []history.Event
	claims   []claim
	evidence Evidence
	holds    int
	store    workload.Store
	// details belong to the violations that were reported into the history.
	details map[history.Property][]string
	// disturbed is set once a fault has struck that could explain any client's error.
	disturbed bool
	// recorder is nil unless the steps are wanted.
	recorder *recorder
}

// member is one client.
type member struct {
	stage   *Stage
	id      int
	part    workload.Part
	locks   []string        // the names that its lock has in the history
	process *client.Process // nil until it starts
	crashed bool
	// disturbed is set once a fault has struck this client, or it has lost a connection.
	disturbed bool
	sessions  []session
	tasks     workload.Tasks
	// waiters are the numbers of the acquires that have yet to return.
	waiters []int
	// leaving is the number of the acquire whose release is under way, or 0; of the latest, if there are several.
	leaving int
	// roundsDone and finished count its threads that have come so far.
	roundsDone, finished int
	// view is whom it last saw in the registry.
	view string
}

type session struct {
	id    znode.SessionID
	label string
	ended bool
}

// Reset starts a run, with the memory of the last one. Steps are kept if record is set.
func (s *Stage) Reset(config *runconfig.Config, engine Engine, record bool) {
	s.stopAll()
	s.pool.Recycle(record)
	members := s.members
	if len(members) != config.Fresh() {
		members = make([]member, config.Fresh())
	}
	*s = Stage{config: config, engine: engine, pool: s.pool, members: members, history: s.history[:0], claims: s.claims[:0]}
	for i := range members {
		m := &members[i]
		*m = member{stage: s, id: i + 1, sessions: m.sessions[:0], tasks: m.tasks[:0], waiters: m.waiters[:0]}
		m.part, m.locks = config.Part(m.id, m), config.Locks(m.id)
	}
	s.store = config.NewStore()
	if record {
		s.recorder = &recorder{}
	}
}

// Guard lets a watchdog see whether the recipes come back. It lasts across runs.
func (s *Stage) Guard(watchdog client.Watchdog) { s.pool.Watchdog = watchdog }

// Close ends the clients' threads.
func (s *Stage) Close() {
	s.stopAll()
	s.pool.Close()
}

func (s *Stage) stopAll() {
	for i := range s.members {
		if m := &s.members[i]; m.process != nil {
			m.crashed = true
			m.process.Stop()
		}
	}
}

// Process is a client's process, or nil if it has not started or has crashed.
func (s *Stage) Process(id int) *client.Process {
	if m := &s.members[id-1]; !m.crashed {
		return m.process
	}
	return nil
}

// Start starts a client.
func (s *Stage) Start(id int) {
	m := &s.members[id-1]
	host := s.engine.Host(id)
	var guest client.Guest
	if host, ok := host.(client.GuestHost); ok {
		guest = host.Guest()
	}
	if s.recorder != nil {
		host = recordingHost{host, s.recorder}
	}
	m.process = client.NewProcess(id, client.ProfileOf(m.part.Recipe.Profile), host, &s.pool, func() { m.part.Play(m.process) })
	m.process.Guest = guest
	s.Feed(id, 0, &client.Input{Kind: client.Start})
}

// Feed gives a client an input, which came on its connection number conn.
func (s *Stage) Feed(id, conn int, in *client.Input) {
	m := &s.members[id-1]
	if m.process == nil || m.crashed || !m.process.Expects(in) {
		return
	}
	if in.Kind == client.Disconnected || in.Kind == client.Expired || in.Kind == client.Replied && in.Reply == nil {
		m.disturbed = true
	}
	if s.recorder != nil {
		s.recorder.input(s.engine.Now(), m, conn, in)
	}
	m.process.Feed(in)
	s.checkFailure(m)
}

// Wake runs a client whose guest has done something.
func (s *Stage) Wake(id int) {
	if p := s.Process(id); p != nil {
		p.Wake()
		s.checkFailure(&s.members[id-1])
	}
}

func (s *Stage) checkFailure(m *member) {
	if failure := m.process.Failure; failure != nil {
		s.reportFailure(m, failure)
		s.crash(m)
	}
}

// Crash kills a client, and reports whether it was alive.
func (s *Stage) Crash(id int) bool {
	if s.Process(id) == nil {
		return false
	}
	s.record(scenario.Step{Kind: scenario.Crash, Client: id})
	s.crash(&s.members[id-1])
	return true
}

func (s *Stage) crash(m *member) {
	m.crashed = true
	m.process.Stop()
	for thread := range m.part.Threads {
		s.log(m, history.Event{Process: m.name(thread), Type: history.Info, F: history.Crash})
	}
}

func (m *member) name(thread int) string { return m.stage.config.Process(m.id, thread) }

// Fault tells of a fault, which from now on explains that client's errors, or
// any client's if id is 0.
func (s *Stage) Fault(id int, text string) {
	if id == 0 {
		s.disturbed = true
	} else {
		s.members[id-1].disturbed = true
	}
	s.record(scenario.Step{Kind: scenario.Fault, Client: id, Text: text})
}

// Excuse lets something that is no fault explain a client's errors from now on.
func (s *Stage) Excuse(id int) { s.members[id-1].disturbed = true }

// RoundsDone reports whether every client that lives is waiting for the quiet phase.
func (s *Stage) RoundsDone() bool {
	for i := range s.config.Clients {
		if m := &s.members[i]; !m.crashed && m.roundsDone < m.part.Threads {
			return false
		}
	}
	return true
}

// Finished reports whether every client that lives, the fresh one too, has ended.
func (s *Stage) Finished() bool {
	for i := range s.members {
		if m := &s.members[i]; !m.crashed && m.finished < m.part.Threads {
			return false
		}
	}
	return true
}
