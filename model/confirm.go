package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/escape"
	"github.com/zksim/zksim/internal/harness"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/record"
	"github.com/zksim/zksim/internal/replay"
	"github.com/zksim/zksim/internal/runconfig"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
)

// confirm replays the path to a suspicion with the real code. It returns the run if some property fails, and otherwise nil.
func (s *search) confirm(st *state, suspect *suspicion) (*scenario.Run, error) {
	var path []pathMove
	if err := s.guarded(s.distinct, func(*escape.Watch) error {
		path = s.path(st, suspect.members)
		return nil
	}); err != nil {
		return nil, err
	}
	run, err := s.replayPath(path, suspect)
	if errors.Is(err, errDiverges) && s.doubtJoinedNodes() {
		return nil, errAssumption
	}
	if run == nil && err == nil && (suspect.property == history.Exclusion || suspect.property == history.Fencing) {
		// The judge checks each hold as it begins, so the violation may show only if a certain client acquires last. If the reordered path
		// cannot be replayed, the suspicion stays unconfirmed.
		run, _ = s.replayPath(acquiringLast(path, suspect.last), suspect)
	}
	if run == nil && err == nil && suspect.property == history.Fairness {
		run, _ = s.replayPath(askingLate(path, suspect.last), suspect)
	}
	return run, err
}

var errDiverges = errors.New("a path that the model checker found cannot be replayed with the real code")

// doubtJoinedNodes gives up one kind of join, since a path through any may be one that the code cannot take.
func (s *search) doubtJoinedNodes() (doubted bool) {
	found := s.assumed
	switch {
	case slices.ContainsFunc(s.distinct, func(t *table) bool { return t.merges > 0 }):
		found.doubt(byHint)
	case slices.ContainsFunc(s.distinct, func(t *table) bool { return t.randomWaits }):
		found.doubt(byWait)
	case slices.ContainsFunc(s.distinct, func(t *table) bool { return t.loops.folded }):
		found.doubt(byLap)
	default:
		return false
	}
	s.assume(found)
	return true
}

func (s *search) replayPath(path []pathMove, suspect *suspicion) (run *scenario.Run, err error) {
	err = s.guarded(s.distinct, func(watch *escape.Watch) error {
		p := pathPlayer{config: s.config, conns: make([]connRecord, len(s.tables))}
		p.harness.Guard(watch)
		defer p.harness.Close()
		p.replayer = replay.New(s.config, &p.harness, &p.cluster)
		for _, t := range path {
			if err := p.play(t); err != nil {
				return fmt.Errorf("%w: %w", errDiverges, err)
			}
		}
		if suspect.stands && p.stand(suspect) != nil {
			return nil // something was on its way after all
		}
		outcome := p.harness.Judge.Outcome()
		// Settling fails if a client is left disconnected, and then nothing is confirmed.
		needsTime := slices.Contains([]history.Property{history.LossNotice, history.Orphan, history.Progress}, suspect.property)
		if outcome.Violation == nil && needsTime && p.replayer.Settle() == nil {
			outcome = p.harness.Judge.Outcome()
		}
		if outcome.Violation != nil && !p.blamesByChance(outcome.Violation.Property, suspect) {
			run = p.harness.Record(&outcome)
			run.Faults = p.plan
		}
		return nil
	})
	return run, err
}

// pathPlayer converts the moves of a path into scenario steps, and feeds them to a replayer.
type pathPlayer struct {
	config   *runconfig.Config
	harness  harness.Harness
	cluster  replay.Replica
	replayer *replay.Replayer
	conns    []connRecord
	plan     faults.Plan
	now      time.Duration
}

// connRecord is what the pathPlayer tracks of one client's connection.
type connRecord struct {
	conn    int
	session znode.SessionID
	// zxids has the zxid of each reply in flight, and seen has that of the last reply delivered.
	zxids []znode.Zxid
	seen  znode.Zxid
	// inDoubt has the step that would commit each of the client's writes in doubt.
	inDoubt []scenario.Step
}

func (p *pathPlayer) follow(step scenario.Step) error {
	p.now += time.Millisecond
	step.Time = p.now
	if step.Kind == scenario.Serve {
		step.Zxid = p.cluster.Zxid + 1
	}
	return p.replayer.Follow(step)
}

func (p *pathPlayer) play(t pathMove) error {
	p.cluster.Zxid = max(p.cluster.Zxid, t.zxid-1)
	if t.client < 0 {
		return p.sweep(t.swept)
	}
	id := t.client + 1
	err := errors.Join(p.injectFault(id, t.fault), p.act(id, t.move))
	if err != nil || t.input == nil {
		return err
	}

	a, in := &p.conns[t.client], t.input
	step := scenario.Step{Client: id, Kind: record.InputSteps[in.kind], Draws: t.outcome.draws, Conn: a.conn}
	switch process := p.harness.Process(id); {
	case in.kind == client.Start:
	case process == nil || in.kind == client.Replied && len(process.Calls()) == 0 || in.kind == client.TimerFired && in.timer >= len(process.Timers()):
		return fmt.Errorf("%s does not expect a %s", p.config.Name(id), step.Kind)
	case in.kind == client.Replied:
		c := process.Calls()[0]
		step.ID, step.Call, step.Outcome = c.Caller.Call, &c.Request, &scenario.Outcome{Err: in.err}
		if in.reply != nil {
			a.seen, a.zxids = a.zxids[0], a.zxids[1:]
		}
	case in.kind == client.TimerFired:
		timer := process.Timers()[in.timer]
		if step.ID = timer.ID; timer.Kind == client.Exact { // the judge tells the end of a lease from a mistake by the time that has passed
			p.now += min(timer.Duration, judge.ShortestLease)
		}
	case in.kind == client.Notified:
		step.Event, step.Late = &in.event, in.late
	case in.kind == client.Connected:
		step.Session, step.Timeout = a.session, sessionTimeout(p.config)
	}
	return p.follow(step)
}

// blamesByChance reports whether the judge has found an orphan that the model did not suspect, and that keeps nobody waiting.
// The judge excuses a node once a rival has taken the lock beside it, and with no quiet phase every rival may have given up.
func (p *pathPlayer) blamesByChance(found history.Property, suspect *suspicion) bool {
	for id := 1; id <= len(p.conns); id++ {
		if p.harness.Judge.Unfinished(id) {
			return false
		}
	}
	return found == history.Orphan && suspect.property != history.Orphan
}

// stand shows the judge that the clients stay as they are, even once the suspect's limit has been reached.
func (p *pathPlayer) stand(suspect *suspicion) error {
	if suspect.limit < 0 {
		return p.follow(scenario.Step{Kind: scenario.Still})
	}
	id, timeout := suspect.last+1, sessionTimeout(p.config)
	err := p.follow(scenario.Step{Kind: scenario.Timer, Client: id, ID: p.harness.Process(id).Timers()[suspect.limit].ID})
	p.now += timeout
	return cmp.Or(err, p.follow(scenario.Step{Kind: scenario.Note, Text: fmt.Sprintf("%v pass", timeout)}))
}

func (p *pathPlayer) sweep(deletions []znode.Event) (err error) {
	for _, deletion := range deletions {
		request := &znode.Request{Op: znode.SweepContainer, Path: deletion.Path, Version: znode.AnyVersion}
		err = errors.Join(err, p.follow(scenario.Step{Kind: scenario.Serve, Call: request}))
	}
	return err
}

var faultTexts = [faultKinds]string{
	expire: "the leader ends %s's session", drop: "%s's connection drops", outage: "%s is cut off", crash: "%s crashes",
	restart: "%s crashes, and starts again", overtake: "%s's connection drops, and its write is held up on the way to the leader",
}

func (p *pathPlayer) injectFault(id int, f fault) error {
	if f == noFault {
		return nil
	}
	injected := faults.Fault{Kind: faultNames[f], Client: id, At: p.now}
	if f == outage || f == overtake {
		injected.For = sessionTimeout(p.config)
	}
	p.plan = append(p.plan, injected)
	return p.follow(scenario.Step{Kind: scenario.Fault, Client: id, Fault: injected.Kind, Text: fmt.Sprintf(faultTexts[f], p.config.Name(id))})
}

// act carries out the part of a move that belongs to the ensemble or the network.
func (p *pathPlayer) act(id int, m move) error {
	a := &p.conns[id-1]
	serving := func(request *znode.Request, call int) scenario.Step {
		return scenario.Step{Kind: scenario.Serve, Client: id, ID: call, Conn: a.conn, Session: a.session, Call: request, Server: 1}
	}
	servingCall := func(i int) scenario.Step {
		c := p.harness.Process(id).Calls()[i]
		return serving(&c.Request, c.Caller.Call)
	}
	for i, left := len(a.zxids), m.leftInDoubt; left > 0; i++ {
		if step := servingCall(i); step.Call.Op.IsWrite() {
			a.inDoubt, left = append(a.inDoubt, step), left-1
		}
	}
	switch m.action {
	case serve:
		err := p.follow(servingCall(len(a.zxids)))
		a.zxids = append(a.zxids, p.cluster.Zxid)
		return err
	case commitInDoubt:
		i := slices.IndexFunc(a.inDoubt, func(step scenario.Step) bool {
			return ordinalOf(step.Session) == m.late.session && step.Call.Equal(&m.late.call.request)
		})
		step := a.inDoubt[i]
		a.inDoubt = slices.Delete(a.inDoubt, i, i+1)
		return p.follow(step)
	case open:
		a.conn, a.session = a.conn+1, sessionID(id, m.input.session)
		return p.follow(serving(&znode.Request{Op: znode.CreateSession}, 0))
	case resume:
		a.conn++
		err := p.follow(serving(&znode.Request{Op: znode.ResumeSession}, 0))
		if watches := p.harness.Process(id).Handle().WatchList(); watches != nil && err == nil {
			step := serving(&znode.Request{Op: znode.SetWatches, Watches: watches}, 0)
			step.Since = a.seen
			return p.follow(step)
		}
		return err
	case endSession:
		return p.follow(scenario.Step{Kind: scenario.Serve, Session: sessionID(id, m.session), Call: &znode.Request{Op: znode.CloseSession}})
	case breakConn:
		a.zxids = nil
	case crashClient:
		a.zxids = nil
		return p.follow(scenario.Step{Kind: scenario.Crash, Client: id})
	case nothing:
	}
	return nil
}
