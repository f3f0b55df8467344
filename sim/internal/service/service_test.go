package service_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/ensemble"
	"github.com/zksim/zksim/sim/internal/service"
)

// served is a service in virtual time.
type served struct {
	*service.Service
	t *testing.T
}

func serve(t *testing.T, change func(*scenario.Scenario)) served {
	s := scenario.Default("any")
	change(&s)
	if err := s.Normalize(); err != nil {
		t.Fatal(err)
	}
	return served{service.New(s, false), t}
}

func (s served) wait(d time.Duration) {
	if s.Loop.RunUntil(s.Loop.Now() + d); s.Breach() != nil {
		s.t.Fatal(s.Breach())
	}
}

// peer is a client's end of a connection, which checks that each packet answers the oldest request.
type peer struct {
	served
	packet func([]byte)
	jute.Welcome
	greeted, closed bool
	pending         []*jute.Request
	last            jute.Reply
}

func (s served) dial(server ensemble.ID) *peer {
	p := &peer{served: s}
	p.packet = s.Connect(server, p)
	return p
}

func (s served) greet(server ensemble.ID, hello jute.Hello) *peer {
	p := s.dial(server)
	hello.Timeout = 4 * time.Second
	p.packet(hello.Append(nil)[4:])
	s.wait(time.Millisecond)
	return p
}

func (p *peer) resume(server ensemble.ID) *peer {
	return p.greet(server, jute.Hello{Session: p.Session, Password: p.Password, Seen: p.last.Zxid})
}

func (p *peer) HangUp() { p.closed = true }

func (p *peer) Deliver(packets []byte) {
	for reader := bytes.NewReader(packets); reader.Len() > 0; {
		body, err := jute.ReadPacket(reader, len(packets))
		switch xid := jute.XidOf(body); {
		case err != nil:
		case !p.greeted:
			p.greeted, err = true, p.Decode(body)
		case xid == jute.XidEvent || xid == jute.XidPing:
		case xid != p.pending[0].Xid:
			p.t.Fatalf("the reply to %d comes in the place of that to %d", xid, p.pending[0].Xid)
		default:
			p.last = jute.Reply{}
			err, p.pending = p.last.Decode(body, p.pending[0]), p.pending[1:]
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

// send gives the request an xid of its own, and does not wait.
func (p *peer) send(body []byte) {
	request := &jute.Request{}
	if len(body) >= 4 {
		body = append([]byte{0, 0, 1, byte(len(p.pending))}, body[4:]...)
	}
	if request.Decode(body) == nil && request.Opcode != jute.OpPing {
		p.pending = append(p.pending, request)
	}
	p.packet(body)
}

func encode(request znode.Request) []byte {
	return jute.NewRequest(1, request, zk.WorldACL(zk.PermAll)).Append(nil)[4:]
}

// do gives ConnectionLoss if no answer comes at once.
func (p *peer) do(request znode.Request) znode.Reply {
	p.send(encode(request))
	if p.wait(time.Millisecond); len(p.pending) > 0 {
		return znode.Reply{Err: znode.ConnectionLoss}
	}
	return p.last.Reply
}

var (
	create = znode.Request{Op: znode.Create, Path: "/n", Flags: zk.FlagEphemeral}
	remove = znode.Request{Op: znode.Delete, Path: "/n", Version: znode.AnyVersion}
	exists = znode.Request{Op: znode.Exists, Path: "/n", Watch: true}
	list   = znode.Request{Op: znode.GetChildren, Path: "/", Watch: true}
	quit   = znode.Request{Op: znode.CloseSession}
)

func TestRequestsMayFollowTheHandshakeAtOnce(t *testing.T) {
	s := serve(t, func(s *scenario.Scenario) { s.Network.Delay = time.Millisecond })
	for server := ensemble.ID(1); server <= 3; server++ {
		p := s.dial(server)
		p.packet(new(jute.Hello).Append(nil)[4:])
		for _, request := range []znode.Request{create, list, exists, quit} {
			p.send(encode(request))
		}
		if s.wait(time.Second); len(p.pending) > 0 || !p.closed {
			t.Errorf("%v leaves %d requests unanswered; closed: %v", server, len(p.pending), p.closed)
		}
	}
}

func TestFaultsStrikeTheNthSessionAtItsStep(t *testing.T) {
	const ages = 20 * time.Second
	for name, c := range map[string]struct {
		fault faults.Fault
		when  faults.Phase
		// reply is what the second create gets, and made whether another client then sees its node.
		reply znode.Code
		made  bool
		// soon is whether the session can be resumed at once.
		soon bool
	}{
		"drop before":    {faults.Fault{Kind: faults.Drop}, faults.Before, znode.ConnectionLoss, false, true},
		"drop committed": {faults.Fault{Kind: faults.Drop}, faults.Committed, znode.ConnectionLoss, true, true},
		"drop replied":   {faults.Fault{Kind: faults.Drop}, faults.Replied, znode.OK, true, true},
		"expire":         {faults.Fault{Kind: faults.Expire}, faults.Replied, znode.OK, false, false},
		"outage":         {faults.Fault{Kind: faults.Outage, For: ages}, faults.Replied, znode.OK, true, false},
		"pause":          {faults.Fault{Kind: faults.Pause, For: ages}, faults.Before, znode.ConnectionLoss, false, false},
		"crash":          {faults.Fault{Kind: faults.CrashClient}, faults.Replied, znode.OK, true, false},
		"delete":         {faults.Fault{Kind: faults.DeleteNode}, faults.Replied, znode.OK, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			c.fault.Client, c.fault.Step = 2, &faults.Step{Call: faults.Create, Nth: 2, When: c.when}
			s := serve(t, func(s *scenario.Scenario) { s.Plan = faults.Plan{c.fault} })
			first, second := s.greet(1, jute.Hello{}), s.greet(2, jute.Hello{})
			for _, p := range []*peer{first, first, second} {
				if p.do(create).Err != znode.OK || p.do(remove).Err != znode.OK {
					t.Fatal("the fault strikes early")
				}
			}
			reply, made, soon := second.do(create).Err, first.do(exists).Err == znode.OK, second.resume(1).Timeout > 0
			if reply != c.reply || made != c.made || soon != c.soon || s.Struck()[c.fault.Kind] != 1 {
				t.Errorf("reply %v, made %v, resumed %v, struck %v", reply, made, soon, s.Struck())
			}
			if s.wait(ages / 2); c.fault.For > 0 && second.resume(1).greeted {
				t.Error("the client hears of its expiry before the fault is over")
			}
			s.wait(ages)
			if p := second.resume(1); !p.greeted || p.Timeout != 0 {
				t.Error("the client is never told that its session has expired")
			}
		})
	}
}

// TestStormsLeaveTimeToWork also has servers fall behind compaction, and new leaders take over sessions from before it.
func TestStormsLeaveTimeToWork(t *testing.T) {
	struck := scenario.Coverage{}
	for seed := range int64(8) {
		s := serve(t, func(s *scenario.Scenario) {
			s.Seed, s.Servers, s.Faults = seed, 3+int(seed%2)*2, faults.Set{faults.All, faults.DeleteNode, faults.ForeignNode, faults.SequenceLimit}
			s.Disk.Delay = time.Duration(seed%3) * 100 * time.Microsecond
		})
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		peers, answered := []*peer{{served: s}, {served: s}, {served: s}}, 0
		const rounds = 3000
		for range rounds {
			for i, p := range peers {
				if p.Timeout == 0 || p.closed || len(p.pending) > 5 {
					if p.packet != nil {
						p.packet(nil)
					}
					if peers[i] = p.resume(ensemble.ID(1 + random.IntN(3))); !peers[i].greeted {
						peers[i].Welcome, peers[i].last, peers[i].closed = p.Welcome, p.last, true
					}
				} else if p.do(znode.Request{Op: znode.Create, Path: "/n", Flags: zk.FlagEphemeralSequential}).Err.Answered() {
					answered++
					p.send(encode(znode.Request{Op: znode.Delete, Path: p.last.Path, Version: znode.AnyVersion}))
				}
			}
			s.wait(200 * time.Millisecond)
		}
		if answered < rounds*len(peers)/2 {
			t.Errorf("seed %d: only %d of %d turns got a write through", seed, answered, rounds*len(peers))
		}
		struck.Add(&scenario.Coverage{Struck: s.Struck()})
	}
	for _, kind := range faults.Kinds() {
		if struck.Struck[kind] == 0 && kind != faults.LoseSite { // there are no sites
			t.Errorf("%s never struck", kind)
		}
	}
}

func TestSessionsAndDataOutlastCompaction(t *testing.T) {
	s := serve(t, func(*scenario.Scenario) {})
	s.Server(1).Crash()
	owner, closed := s.greet(2, jute.Hello{}), s.greet(2, jute.Hello{})
	owner.do(create)
	closed.do(quit)
	for range 1000 {
		owner.do(create) // it fails, and takes a txn
	}
	s.Server(1).Start()
	s.wait(time.Second)
	s.Server(2).Crash()
	s.Server(3).Crash()
	s.Server(2).Start()
	s.wait(time.Second)
	if n := len(s.Server(1).Log()); n > 300 {
		t.Errorf("server 1 has %d txns", n)
	}
	if p := owner.resume(1); p.Timeout == 0 || p.do(exists).Err != znode.OK {
		t.Error("the session or its node is lost")
	}
	if p := closed.resume(1); !p.greeted || p.Timeout != 0 {
		t.Error("a closed session is back")
	}
	if s.wait(10 * time.Second); s.greet(1, jute.Hello{}).do(exists).Err != znode.NoNode {
		t.Error("the session never expires")
	}
}

func TestMemoryIsFlat(t *testing.T) {
	s := serve(t, func(*scenario.Scenario) {})
	s.Server(1).Crash()
	load := func() int64 {
		for i := range 3000 {
			p := s.greet(ensemble.ID(2+i%2), jute.Hello{})
			for _, request := range []znode.Request{create, exists, remove, quit} {
				if err := p.do(request).Err; err != znode.OK {
					t.Fatal(err)
				}
			}
			p.resume(2)
		}
		s.Trace = nil // as its caller takes each line
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := load(), load(); after-before > 100<<10 {
		t.Errorf("the heap grows from %d to %d bytes", before, after)
	}
	runtime.KeepAlive(s)
}

// FuzzService deals packets, which the input parts with "|||", to a follower's and the leader's
// connections. Whatever they hold, replies keep their order and a bystander is served.
func FuzzService(f *testing.F) {
	hello := new(jute.Hello).Append(nil)[4:]
	var all [][]byte
	for _, request := range []znode.Request{
		create, exists, list, {Op: znode.GetData, Path: "/n", Watch: true}, {Op: znode.SetData, Path: "/n", Data: []byte("x")},
		{Op: znode.Sync, Path: "/"}, {Op: znode.RemoveWatches, Path: "/n", Flags: znode.AnyWatchers},
		{Op: znode.SetWatches, Watches: &znode.WatchList{Data: []string{"/n"}, Exist: []string{""}, Child: []string{"/"}}},
		{Op: znode.Create, Path: "/c", Flags: zk.FlagContainer}, {Op: znode.Create, Path: "/c/", Flags: zk.FlagEphemeralSequential},
		{Op: znode.Multi, Ops: []znode.Request{remove, create, {Op: znode.Check, Path: "/n"}}}, remove, quit,
	} {
		all = append(all, encode(request))
		f.Add(hello, bytes.Join([][]byte{encode(create), encode(request), encode(list)}, []byte("|||")))
	}
	f.Add(hello, bytes.Join(all, []byte("|||")))
	f.Add((&jute.Hello{Session: 1<<56 | 1, Seen: 1 << 40, Timeout: -time.Second}).Append(nil)[4:], all[0])
	f.Fuzz(func(t *testing.T, hello, packets []byte) {
		s := serve(t, func(s *scenario.Scenario) { s.Timing.ContainerSweep = time.Second })
		bystander, peers := s.greet(1, jute.Hello{}), []*peer{s.dial(1), s.dial(3)}
		for _, p := range peers {
			p.packet(slices.Concat([]byte{}, hello))
			for body := range strings.SplitSeq(string(packets), "|||") {
				p.send([]byte(body))
			}
		}
		s.wait(2 * time.Second)
		for _, p := range peers {
			if !p.closed && len(p.pending) > 0 {
				t.Errorf("%v is neither answered nor hung up on", &p.pending[0].Request)
			}
		}
		if bystander.do(list).Err != znode.OK {
			t.Error("a bystander is not served")
		}
		s.wait(time.Minute)
	})
}

// FuzzCommands checks that no commands, one to a line, keep the servers from coming back.
func FuzzCommands(f *testing.F) {
	f.Add("stop leader\nleader\nstop 1,s2\nexpire c1\nstart 1\ndrop c2\nheal now")
	f.Add("cut 1, 2\ncut c1\ncut leader\ncut 1,2,3\nexpire 0x100000000000001\ndrop c1\nheal\nstop 9\nGET /")
	f.Fuzz(func(t *testing.T, lines string) {
		s := serve(t, func(*scenario.Scenario) {})
		s.greet(1, jute.Hello{}).do(create)
		s.greet(3, jute.Hello{}).do(list)
		for line := range strings.Lines(lines) {
			if answer, err := s.Obey(line); strings.ContainsAny(fmt.Sprint(answer, err), "\r\n") {
				t.Fatalf("the answer to %q is not one line: %q, %q", line, answer, err)
			}
			s.wait(time.Duration(len(line)%8) * 300 * time.Millisecond)
		}
		for _, line := range []string{"heal", "start 1,2,3"} {
			if _, err := s.Obey(line); err != nil {
				t.Fatal(err)
			}
		}
		s.wait(3 * time.Minute)
		for server := range ensemble.ID(3) {
			if reply := s.greet(server+1, jute.Hello{}).do(list); reply.Err != znode.OK {
				t.Errorf("server %d answers %v", server+1, reply.Err)
			}
		}
	})
}
