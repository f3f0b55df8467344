package verdicts

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/workload"
	"github.com/zksim/zksim/recipes"
)

// lock is the recipe of every design. An acquire goes through its stages in order.
type lock struct {
	design `state:"-"`
	stages []stage `state:"-"`
	c      recipes.Client
	dir    string
	// reader is the read side of a read-write lock, and isReader is set in that.
	reader   *lock
	isReader bool
	// member is the path of the node that it keeps for its session's life.
	member string
	// depth counts the acquires that have yet to be released, and tally is the last count that it has made.
	uses, depth int
	tally       int64

	// next is the index of the stage that is due.
	next                  int
	marker, queued, owner *seat
}

// A stage takes one step, and reports whether it is over. After a connection error it is called again.
type stage func(*lock, recipes.Limit) (over bool, err error)

const (
	leaseTime = 2 * time.Second
	// longestPause bounds each of a lock's short sleeps.
	longestPause = 200 * time.Millisecond
)

func (d design) newLock(c recipes.Client, dir string) *lock {
	l := &lock{design: d, c: c, dir: dir}
	add := func(wanted bool, s stage) {
		if wanted {
			l.stages = append(l.stages, s)
		}
	}
	add(d.has(sessionNode), (*lock).register)
	add(d.has(marker, numberedMarker), (*lock).mark)
	add(d.has(auditTrail), (*lock).audit)
	add(d.has(countsRequests), (*lock).count)
	add(d.has(extraReads), (*lock).lookAround)
	add(d.has(repeatedReads), (*lock).readThrice)
	add(d.has(watchesSettings), (*lock).watchSettings)
	add(d.has(listsThrice), (*lock).listThrice)
	add(d.has(watchesQueue), (*lock).watchQueue)
	add(d.has(sleepsFirst), (*lock).pause)
	add(d.has(waitsOutside), (*lock).awaitEmptyQueue)
	add(d.has(barges), (*lock).barge)
	add(d.kind != singleNode, (*lock).queue)
	add(d.kind == singleNode || d.has(ownerBehindQueue), (*lock).own)
	add(d.has(countsHolds), (*lock).count)
	add(d.has(sleepsLast), (*lock).pause)
	if d.kind == readWrite {
		l.reader = &lock{design: d, stages: l.stages, c: c, dir: dir, isReader: true}
	}
	return l
}

// Optional implements workload.Wrapper.
func (l *lock) Optional() (optional workload.Optional) {
	if l.has(lostSignal) {
		optional.Losable = l
	}
	if l.has(token) {
		optional.Fencing = l
	}
	if l.reader != nil {
		optional.ReadWrite = l
	}
	return optional
}

func (l *lock) Reader() recipes.Lock { return l.reader }

// held is the seat on which a hold rests.
func (l *lock) held() *seat {
	if l.kind == singleNode || l.has(ownerBehindQueue) {
		return l.owner
	}
	return l.queued
}

func (l *lock) Token() int64 {
	switch s := l.held(); {
	case l.has(countedToken, earlyToken):
		return l.tally
	case l.has(shortToken):
		return int64(uint16(s.czxid)) + 1
	case l.has(sequenceToken):
		number, _ := strconv.ParseInt(sequenceOf(s.Path), 10, 64)
		return number + 1
	default:
		return s.czxid
	}
}

func (l *lock) Lost() recipes.Signal {
	switch {
	case l.has(silentSignal):
		return &recipes.Latch{}
	case l.has(lateSignal):
		return expiry{l.c, l.c.SessionID()}
	case l.has(grace):
		return &l.held().gaveUp
	default:
		return l.held()
	}
}

// graceTime is under a third of the shortest session.
const graceTime = time.Second

// keepWatch gives up a hold once its client has been without the hold's session for graceTime.
func (l *lock) keepWatch(s *seat, session int64) {
	defer s.gaveUp.Fire()
	for {
		recipes.Await(l.c, l.c.SessionW(), &s.left)
		timer := l.c.After(graceTime)
		err := recipes.AwaitSession(l.c, recipes.Limit{Deadline: timer, Cancel: &s.left})
		if timer.Stop(); err != nil || s.left.Fired() || l.c.SessionID() != session {
			return
		}
	}
}

// expiry fires only once the client has been told that a session is over.
type expiry struct {
	c       recipes.Client
	session int64
}

func (e expiry) Fired() bool {
	return e.c.State() == zk.StateExpired || e.c.State() == zk.StateHasSession && e.c.SessionID() != e.session
}

func (l *lock) Acquire(limit recipes.Limit) error {
	if l.depth > 0 {
		if !l.has(forgetsDepth) {
			l.depth++
		}
		return nil
	}
	l.next, l.uses = 0, l.uses+1
	l.marker, l.queued, l.owner = l.newSeat("/markers", false), l.newSeat(l.dir, false), l.newSeat(l.ownerDir(), true)
	if l.has(ignoresLimit) {
		limit = recipes.Limit{}
	} else if l.has(ignoresCancel) {
		limit.Cancel = nil
	}
	for l.next < len(l.stages) {
		l.c.Checkpoint()
		if l.has(overruns) {
			_ = recipes.AwaitSession(l.c, recipes.Limit{}) // only a limit makes it fail
		}
		over, err := false, recipes.AwaitSession(l.c, limit)
		if err == nil {
			over, err = l.stages[l.next](l, limit)
		}
		switch {
		case err == nil && over:
			if l.next++; l.next == len(l.stages) && l.held().Fired() && !l.has(staleWinner) {
				l.next = l.lastContest()
			}
		case err == nil || recipes.IsTransient(err):
		case l.has(staysAfterLimit):
			return err
		default:
			return errors.Join(err, l.leave())
		}
	}
	if l.has(grace) {
		s, session := l.held(), l.c.SessionID()
		l.c.Go(func() { l.keepWatch(s, session) })
	}
	l.depth = 1
	return nil
}

// lastContest is the index of the stage that wins the lock.
func (l *lock) lastContest() int {
	last := len(l.stages) - 1
	for _, c := range all(countsHolds, sleepsLast) {
		if l.has(c) {
			last--
		}
	}
	return last
}

func (l *lock) Release() error {
	if l.depth = max(l.depth-1, 0); l.depth > 0 || l.has(keepsLostNode) && l.Lost().Fired() {
		return nil
	}
	return l.leave()
}

func (l *lock) leave() error {
	l.held().left.Fire()
	seats := all(l.owner, l.queued, l.marker)
	if l.has(leavesMarkers) {
		seats = seats[:2]
	}
	if !l.has(releasesLater) {
		return l.vacate(seats)
	}
	l.c.Go(func() { _ = l.vacate(seats) })
	return nil
}

func (l *lock) vacate(seats []*seat) (err error) {
	for _, s := range seats {
		if l.has(deletesOnce) && s.Path != "" {
			_ = s.c.Delete(s.Path, -1)
		} else {
			err = errors.Join(err, s.remove())
		}
	}
	if l.has(removesDirectory) && l.c.State() == zk.StateHasSession {
		_ = l.c.Delete(l.dir, -1) // it is often not empty
	}
	return err
}

// A seat is one node of an acquire.
type seat struct {
	recipes.Node
	c     recipes.Client
	czxid int64
	// session is the one that the client had before it sent the create. Only a lock that never reads its node keeps it.
	session int64
	// The node is known to exist, and to be the current session's, until one of these fires.
	sessionChanged, nodeChanged recipes.Signal
	lease                       recipes.Timer
	// left fires at the release, and gaveUp when a grace period runs out.
	left, gaveUp recipes.Latch
}

func (l *lock) newSeat(dir string, isOwner bool) *seat {
	s := &seat{Node: recipes.Node{Dir: dir}, c: l.c}
	if l.has(containerDirectory, removesDirectory) {
		s.Guard = "/guard"
	}
	if l.has(unguarded) {
		s.c = anyVersion{s.c}
	}
	if isOwner {
		s.c = owning{s.c, l.ownerPath(), l.has(ownsByName), l.has(deletesAnyOwner)}
	}
	return s
}

// anyVersion is a client whose creates do not depend on the guard.
type anyVersion struct{ recipes.Client }

func (a anyVersion) Multi(ops ...recipes.Op) ([]recipes.OpResult, error) {
	ops[0].Version = -1
	return a.Client.Multi(ops...)
}

func (s *seat) Fired() bool {
	return s.nodeChanged == nil || s.nodeChanged.Fired() || s.sessionChanged.Fired() || s.hasLapsed()
}

func (s *seat) hasLapsed() bool { return s.lease != nil && s.lease.Fired() }

func (s *seat) stopLease() {
	if s.lease != nil {
		s.lease.Stop()
	}
}

func (s *seat) remove() error {
	s.stopLease()
	return s.Remove(s.c)
}

// startOver gives up the node, so that the next step makes another.
func (s *seat) startOver() error {
	old := *s
	*s = seat{Node: old.Next(), c: old.c}
	return old.remove()
}

// create takes one step towards making the node.
func (l *lock) create(s *seat, flags int32) error {
	if s.Unsure && l.has(createsAgain) {
		s.Unsure, s.Prefix = false, ""
	}
	if s.Unsure {
		return s.Find(s.c)
	}
	if s.Prefix == "" {
		s.Prefix = s.Dir + "/" + l.newName()
	}
	if s.stopLease(); l.has(lease) && s == l.owner {
		s.lease = l.c.After(leaseTime)
	}
	if l.has(trustsListing) {
		s.session = l.c.SessionID()
	}
	err := s.Create(s.c, flags)
	if !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	dirFlags := int32(zk.FlagPersistent)
	if l.has(containerDirectory) {
		dirFlags = zk.FlagContainer
	}
	if s.Guard != "" {
		if err := recipes.MakePath(l.c, s.Guard, zk.FlagPersistent); err != nil {
			return err
		}
	}
	return recipes.MakePath(l.c, s.Dir, dirFlags)
}

const readMark, writeMark = "-read-", "-lock-"

func (l *lock) newName() string {
	mark := writeMark
	if l.isReader {
		mark = readMark
	}
	switch {
	case l.has(namedAtRandom):
		return strconv.Itoa(l.c.Rand(1<<30)) + "." + strconv.Itoa(l.c.Rand(1<<30)) + mark
	case l.has(namedByHost):
		return l.c.Name() + "." + l.c.GUID() + mark
	default:
		return "_c_" + l.c.GUID() + mark
	}
}

// verify watches the node and reads its czxid. It starts over if the node has gone, or is an earlier session's.
func (l *lock) verify(s *seat) error {
	sessionChanged := l.c.SessionW()
	if l.has(trustsListing) && s == l.queued {
		if s.session != l.c.SessionID() {
			return s.startOver()
		}
		s.sessionChanged, s.nodeChanged = sessionChanged, sessionChanged
		return nil
	}
	_, stat, nodeChanged, err := l.c.GetW(s.Path)
	if errors.Is(err, zk.ErrNoNode) || err == nil && (s.hasLapsed() || stat.Read().EphemeralOwner != l.c.SessionID()) {
		return s.startOver()
	}
	if err == nil {
		s.czxid, s.sessionChanged, s.nodeChanged = stat.Read().Czxid, sessionChanged, nodeChanged
	}
	return err
}

// queue is the stage in which an acquire takes a number, and waits for its turn.
func (l *lock) queue(limit recipes.Limit) (over bool, err error) {
	switch s := l.queued; {
	case l.owner.Path != "": // it has barged in
		return true, nil
	case s.Path == "" && l.has(persistentNode):
		return false, l.create(s, zk.FlagSequence)
	case s.Path == "":
		return false, l.create(s, zk.FlagEphemeralSequential)
	case s.Fired():
		return false, l.verify(s)
	default:
		return l.awaitTurn(limit)
	}
}

func (l *lock) awaitTurn(limit recipes.Limit) (over bool, err error) {
	var ahead recipes.Answer
	var changed recipes.Signal
	s := l.queued
	if !l.has(polls, watchesPredecessor, dozes) && (l.kind == semaphore || l.has(watchesDirectory, wakesEveryone)) {
		ahead, changed, err = l.c.SurveyW(s.Path, l.rule())
	} else {
		ahead, err = l.c.Survey(s.Path, l.rule())
	}
	switch {
	case errors.Is(err, zk.ErrNoNode) || err == nil && ahead.Missing:
		return false, s.startOver()
	case err != nil || s.Fired():
		return false, err
	case ahead.Name == "" || l.has(skipsFourthWait) && l.uses == 4:
		return true, nil
	}
	if changed == nil && !l.has(polls) {
		if changed, err = l.watch(l.dir + "/" + ahead.Name); changed == nil {
			return false, err
		}
	}
	if err = l.wait(limit, changed, s); l.has(winsAtLimit) && limit.Err() != nil {
		return true, nil
	}
	return l.has(trustsWakeUp) && changed.Fired() && !s.Fired(), err
}

// watch returns nil if the node has gone, or with an error.
func (l *lock) watch(path string) (recipes.Signal, error) {
	if l.has(missesWakeUp, leaksWatches) {
		exists, _, changed, err := l.c.ExistsW(path)
		if err != nil || !exists && l.has(leaksWatches) {
			return nil, err
		}
		return changed, nil
	}
	_, _, changed, err := l.c.GetW(path)
	if err != nil {
		return nil, recipes.Ignore(err, zk.ErrNoNode)
	}
	return changed, nil
}

// wait blocks until it is time to look again. A lock that polls has no use for the signals.
func (l *lock) wait(limit recipes.Limit, signals ...recipes.Signal) error {
	switch {
	case l.has(givesUpEarly) && limit.Deadline != nil:
		return recipes.ErrTimeout
	case l.has(pollsSlowly):
		return l.sleep(limit, 5*time.Second+l.c.Jitter(5*time.Second))
	case l.has(impatient):
		timer := l.c.After(10 * time.Second)
		defer timer.Stop()
		if err := l.c.Wait(limit, append(signals, timer)...); err != nil || !timer.Fired() {
			return err
		}
		return errors.New("the lock is still busy")
	case l.has(polls):
		return l.sleep(limit, longestPause/2+l.c.Jitter(longestPause))
	case l.has(safetyTimer):
		timer := l.c.After(time.Minute)
		defer timer.Stop()
		signals = append(signals, timer)
	}
	if err := l.c.Wait(limit, signals...); err != nil || !l.has(backsOff) {
		return err
	}
	return l.sleep(limit, l.c.Jitter(longestPause))
}

func (l *lock) sleep(limit recipes.Limit, d time.Duration) error {
	timer := l.c.After(d)
	defer timer.Stop()
	return l.c.Wait(limit, timer)
}

func sequenceOf(name string) string { return name[strings.LastIndexByte(name, '-')+1:] }

// rule names the nearest contender that keeps the lock's own waiting.
func (l *lock) rule() recipes.Rule {
	room, isReader, order := 1, l.isReader, sequenceOf
	switch {
	case l.has(admitsTooMany):
		room = permits + 1
	case l.kind == semaphore && !l.has(admitsTooFew):
		room = permits
	}
	if l.has(comparesTwoDigits) {
		order = func(name string) string { return name[len(name)-2:] }
	}
	passesReaders := isReader && !l.has(readersTakeTurns) || l.has(writersPassReaders)
	seesLater := isReader && l.has(readersAwaitLaterWriters)
	return func(names []string, own string) recipes.Answer {
		if !slices.Contains(names, own) {
			return recipes.Answer{Missing: true}
		}
		nearest, count := "", 0
		for _, name := range names {
			if (order(name) < order(own) || seesLater) && (!passesReaders || strings.Contains(name, writeMark)) {
				if count++; nearest == "" || order(name) > order(nearest) {
					nearest = name
				}
			}
		}
		if count < room {
			return recipes.Answer{}
		}
		return recipes.Answer{Name: nearest}
	}
}

// owning is a client that makes and deletes the owner's node together with a seat's own. That one is a
// receipt: it shows what a lost create did, and keeps a repeated delete from removing a successor's node.
type owning struct {
	recipes.Client
	path                    string
	writesName, deletesFree bool
}

func (o owning) Multi(ops ...recipes.Op) ([]recipes.OpResult, error) {
	data := ops[len(ops)-1].Path
	if o.writesName {
		data = o.Name()
	}
	return o.Client.Multi(append(ops, recipes.Op{Kind: recipes.OpCreate, Path: o.path, Data: []byte(data), Flags: zk.FlagEphemeral})...)
}

func (o owning) Delete(receipt string, version int32) error {
	if o.deletesFree {
		if err := recipes.Ignore(o.Client.Delete(o.path, version), zk.ErrNoNode); err != nil {
			return err
		}
		return o.Client.Delete(receipt, version)
	}
	_, err := o.Client.Multi(recipes.Op{Kind: recipes.OpDelete, Path: receipt, Version: version}, recipes.Op{Kind: recipes.OpDelete, Path: o.path, Version: version})
	return err
}

func (l *lock) ownerDir() string {
	if l.kind == singleNode {
		return l.dir
	}
	return l.dir + "-owner"
}

func (l *lock) ownerPath() string { return l.ownerDir() + "/owner" }

// barge is the stage in which an acquire tries for the owner's node before it queues.
func (l *lock) barge(recipes.Limit) (over bool, err error) {
	if err = l.create(l.owner, zk.FlagEphemeral); errors.Is(err, zk.ErrNodeExists) {
		return true, nil
	}
	return l.owner.Path != "", err
}

// awaitEmptyQueue is the stage in which an acquire waits before it has a place.
func (l *lock) awaitEmptyQueue(limit recipes.Limit) (over bool, err error) {
	sessionChanged := l.c.SessionW()
	found, changed, err := l.c.SurveyW(l.dir+"/any", func(names []string, _ string) recipes.Answer { return recipes.Answer{Missing: len(names) == 0} })
	if err != nil || found.Missing {
		return true, recipes.Ignore(err, zk.ErrNoNode)
	}
	return false, l.wait(limit, changed, sessionChanged)
}

// own is the stage in which an acquire competes for the owner's node.
func (l *lock) own(limit recipes.Limit) (over bool, err error) {
	switch s := l.owner; {
	case s.Path == "":
		if err = l.create(s, zk.FlagEphemeral); errors.Is(err, zk.ErrNodeExists) {
			s.stopLease()
			return l.awaitOwner(limit)
		}
		return false, err
	case s.Fired():
		return false, l.verify(s)
	default:
		return true, nil
	}
}

func (l *lock) awaitOwner(limit recipes.Limit) (over bool, err error) {
	// Among quick rivals it may never have to block, and so would not meet its limit in a wait.
	if err := limit.Err(); err != nil {
		return false, err
	}
	s, sessionChanged := l.owner, l.c.SessionW()
	var changed recipes.Signal
	if !l.has(polls) {
		if changed, err = l.watch(l.ownerPath()); changed == nil {
			return false, err
		}
	}
	if !l.has(lease, steals, ownsByName, ownsBySession) {
		return false, l.wait(limit, changed, sessionChanged)
	}
	data, stat, err := l.c.Get(l.ownerPath())
	switch {
	case err != nil:
		return false, recipes.Ignore(err, zk.ErrNoNode)
	case l.has(ownsByName) && string(data) == l.c.Name(), l.has(ownsBySession) && stat.Read().EphemeralOwner == l.c.SessionID():
		s.czxid, s.sessionChanged, s.nodeChanged = stat.Read().Czxid, sessionChanged, sessionChanged
		return true, nil
	case !l.has(lease, steals):
		return false, l.wait(limit, changed, sessionChanged)
	}
	// The owner began to count before it made its node, so its lease is over well before this timer.
	lapsed := l.c.After(leaseTime * 3 / 2)
	defer lapsed.Stop()
	if err := l.wait(limit, changed, sessionChanged, lapsed); err != nil || !lapsed.Fired() {
		return false, err
	}
	return false, recipes.Ignore(s.c.Delete(string(data), -1), zk.ErrNoNode)
}

// The stages below have nothing to do with winning the lock.

func (l *lock) register(recipes.Limit) (over bool, err error) {
	if l.member == "" {
		l.member = "/members/" + l.c.GUID()
	}
	if _, err = l.c.Create(l.member, nil, zk.FlagEphemeral); errors.Is(err, zk.ErrNoNode) {
		return false, recipes.MakePath(l.c, "/members", zk.FlagPersistent)
	}
	return true, recipes.Ignore(err, zk.ErrNodeExists)
}

func (l *lock) mark(recipes.Limit) (over bool, err error) {
	flags := int32(zk.FlagEphemeral)
	if l.has(numberedMarker) {
		flags = zk.FlagEphemeralSequential
	}
	err = l.create(l.marker, flags)
	return l.marker.Path != "", err
}

func (l *lock) audit(recipes.Limit) (over bool, err error) {
	_, err = l.c.Create("/request-", nil, zk.FlagSequence)
	return true, err
}

func (l *lock) count(recipes.Limit) (over bool, err error) {
	stat, err := l.c.Set("/tally", nil, -1)
	if errors.Is(err, zk.ErrNoNode) {
		return false, recipes.MakePath(l.c, "/tally", zk.FlagPersistent)
	}
	if err == nil && l.has(countedToken, earlyToken) {
		l.tally = int64(stat.Version())
	}
	return true, err
}

func (l *lock) lookAround(recipes.Limit) (over bool, err error) {
	if _, _, err = l.c.Exists(l.dir); err == nil {
		_, _, err = l.c.Children(l.dir)
	}
	if err = recipes.Ignore(err, zk.ErrNoNode); err == nil {
		err = l.c.Sync("/")
	}
	return true, err
}

func (l *lock) readThrice(recipes.Limit) (over bool, err error) {
	for i := 0; i < 3 && err == nil; i++ {
		_, _, err = l.c.Exists("/settings")
	}
	return true, err
}

func (l *lock) listThrice(recipes.Limit) (over bool, err error) {
	for i := 0; i < 3 && err == nil; i++ {
		_, _, err = l.c.Children(l.dir)
	}
	return true, recipes.Ignore(err, zk.ErrNoNode)
}

func (l *lock) watchQueue(recipes.Limit) (over bool, err error) {
	_, _, err = l.c.SurveyW(l.dir+"/any", recipes.ByPrefix)
	return true, recipes.Ignore(err, zk.ErrNoNode)
}

func (l *lock) watchSettings(recipes.Limit) (over bool, err error) {
	path := "/settings"
	if l.has(leaksAbortWatch) {
		path = "/abort-" + l.c.GUID()
	}
	_, _, _, err = l.c.ExistsW(path)
	return true, err
}

func (l *lock) pause(limit recipes.Limit) (over bool, err error) {
	return true, l.sleep(limit, l.c.Jitter(longestPause))
}
