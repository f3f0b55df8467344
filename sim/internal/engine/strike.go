package engine

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// strike is one fault as it takes effect.
type strike struct {
	*faults.Fault
	world *World
	// behindReply is set when the fault arrives together with a reply.
	behindReply bool
	// victim is nil unless the fault names a client, and picked are the servers that it names.
	victim Target
	picked []ensemble.ID
	// heal undoes a lasting fault, and healed is the story's line for that.
	heal   func()
	healed string
}

// apply reports whether the fault had anything to act on.
func (s *strike) apply() bool {
	if s.Client != 0 {
		if s.victim = s.world.Clients.Target(s.Client); s.victim == nil || !s.victim.Alive() {
			return false
		}
	}
	s.picked = s.resolve(s.Servers)
	if len(s.Servers) > 0 && len(s.picked) == 0 {
		return false
	}
	switch s.Kind {
	case faults.Expire:
		return s.world.Servers.Expire(s.victim.Link().Session) && s.tell("the leader ends %s's session")
	case faults.Drop:
		return s.drop()
	case faults.Outage:
		s.sever(&ensemble.Cut{From: s.nodes(), Silent: s.Silent}, "%s's network is back")
		return s.tell("%s is cut off for %v%s", s.length(), s.manner())
	case faults.Pause:
		s.victim.Host().Clock.Freeze(s.For)
		s.heal, s.healed = func() {}, s.text("%s runs again")
		return s.tell("%s stalls for %v", s.For)
	case faults.CrashClient:
		s.tell("%s crashes")
		s.victim.Crash(s.Fault)
		return true
	case faults.RestartClient:
		s.tell("%s crashes")
		s.victim.Crash(s.Fault)
		s.heal = s.victim.Restart
		return true
	case faults.CrashServer:
		return s.crashServers()
	case faults.LoseSite:
		return s.loseSite()
	case faults.Partition:
		return s.partition()
	case faults.Delay:
		return s.delay()
	case faults.SlowDisk:
		return s.slowDisk()
	case faults.ClockSkew:
		return s.skew()
	default:
		return s.interfere()
	}
}

func (s *strike) drop() bool {
	if s.victim.Link().State != Connected {
		return false
	}
	s.tell("%s's connection drops")
	s.victim.Drop(s.behindReply && s.Step.Client == s.Client)
	return true
}

func (s *strike) sever(cut *ensemble.Cut, healed string) {
	s.world.Net.Sever(cut)
	s.heal, s.healed = func() { s.world.Net.Heal(cut) }, s.text(healed)
}

func (s *strike) crashServers() bool {
	s.picked = slices.DeleteFunc(s.picked, func(id ensemble.ID) bool { return s.world.Servers.Role(id) == ensemble.Down })
	if len(s.picked) == 0 {
		return false
	}
	s.tell("crash of %s, for %v%s", s.length(), s.manner())
	s.heal, s.healed = s.crashPicked(), s.text("restart of %s")
	return true
}

func (s *strike) crashPicked() (restart func()) {
	// A machine that loses power sends no reset until it is back.
	dark := &ensemble.Cut{From: s.nodes(), Silent: true}
	if s.Silent {
		s.world.Net.Sever(dark)
	}
	for _, id := range s.picked {
		s.world.Servers.Crash(id)
	}
	return func() {
		s.world.Net.Heal(dark)
		for _, id := range s.picked {
			s.world.Servers.Start(id)
		}
	}
}

func (s *strike) partition() bool {
	against := s.Against
	if len(against) == 0 {
		against = faults.Servers{faults.AllServers}
	}
	cut := &ensemble.Cut{From: s.nodes(), OneWay: s.OneWay, Silent: s.Silent}
	for _, id := range s.resolve(against) {
		if !slices.Contains(s.picked, id) {
			cut.To = append(cut.To, s.world.Servers.Node(id))
		}
	}
	if len(cut.To) == 0 {
		return false
	}
	s.sever(cut, "the partition around %s heals")
	direction := "from"
	if s.OneWay {
		direction = "one way from"
	}
	return s.tell("partition of %s %s %s, for %v%s", direction, nodeNames(cut.To), s.length(), s.manner())
}

func (s *strike) delay() bool {
	nodes := s.nodes()
	add := func(lag time.Duration) {
		for _, node := range nodes {
			node.Lag += lag
		}
	}
	add(s.By)
	s.heal = func() { add(-s.By) }
	return s.tell("messages of %s take %v longer, for %v", s.By, s.For)
}

func (s *strike) slowDisk() bool {
	add := func(extra time.Duration) {
		for _, id := range s.picked {
			s.world.Servers.SlowDisk(id, extra)
		}
	}
	add(s.By)
	s.heal = func() { add(-s.By) }
	return s.tell("fsyncs of %s take %v longer, for %v", s.By, s.For)
}

func (s *strike) skew() bool {
	for _, node := range s.nodes() {
		node.Clock.Skew(s.Percent, s.For)
	}
	s.heal = func() {}
	return s.tell("the clock of %s runs at %d%%, for %v", 100+s.Percent, s.For)
}

// interfere acts on the tree from outside. The story tells of it when it commits.
func (s *strike) interfere() bool {
	clients := s.world.Clients
	dir := clients.LockDirectory()
	if s.Step != nil && clients.LockNode(s.Step.Client) != "" {
		dir, _ = znode.Split(clients.LockNode(s.Step.Client))
	}
	var request znode.Request
	switch {
	case s.Kind == faults.DeleteNode:
		request = znode.Request{Op: znode.Delete, Path: clients.LockNode(s.Client), Version: znode.AnyVersion}
	case s.Kind == faults.SequenceLimit:
		request = znode.Request{Op: znode.SetCounter, Path: dir, Version: math.MaxInt32 - 1}
	case dir != "":
		request = znode.Request{Op: znode.Create, Path: path.Join(dir, cmp.Or(s.Name, "settings"))}
	}
	return request.Path != "" && s.world.Servers.WriteFromOutside(request)
}

// resolve turns picks into servers, as the ensemble stands now.
func (s *strike) resolve(picks faults.Servers) (servers []ensemble.ID) {
	e := s.world.Servers
	leader := e.Leading()
	add := func(id ensemble.ID) {
		if id != 0 && !slices.Contains(servers, id) {
			servers = append(servers, id)
		}
	}
	addUpTo := func(total int, wanted func(ensemble.ID) bool) {
		for id := ensemble.ID(1); int(id) <= e.Size() && len(servers) < total; id++ {
			if wanted(id) {
				add(id)
			}
		}
	}
	anyServer := func(ensemble.ID) bool { return true }
	for _, pick := range picks {
		switch pick {
		case faults.Leader:
			add(leader)
		case faults.Follower:
			addUpTo(len(servers)+1, func(id ensemble.ID) bool { return e.Role(id) == ensemble.Following })
		case faults.Observer:
			addUpTo(len(servers)+1, func(id ensemble.ID) bool { return int(id) > e.Voters() })
		case faults.Own:
			if own := s.world.Clients.Target(s.Step.Client); own != nil {
				add(own.Link().Server)
			}
		case faults.Majority:
			add(leader)
			addUpTo((e.Voters()+1)/2, anyServer)
		case faults.AllServers:
			addUpTo(e.Size(), anyServer)
		default:
			id, _ := strconv.Atoi(string(pick)) // Normalize has checked it
			add(ensemble.ID(id))
		}
	}
	slices.Sort(servers)
	return servers
}

// nodes are the victims: the servers first, and then the client.
func (s *strike) nodes() (nodes []*ensemble.Node) {
	for _, id := range s.picked {
		nodes = append(nodes, s.world.Servers.Node(id))
	}
	if s.victim != nil {
		nodes = append(nodes, s.victim.Host())
	}
	return nodes
}

func nodeNames(nodes []*ensemble.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return strings.Join(names, ", ")
}

func (s *strike) length() string {
	if s.For == UntilHealed {
		return "as long as it is wanted"
	}
	if !s.world.Events.Narrated {
		return ""
	}
	return s.For.String()
}

func (s *strike) manner() string {
	if s.Silent {
		return ", silently"
	}
	return ""
}

// text formats a line of the story, with the victims as the first argument.
func (s *strike) text(format string, args ...any) string {
	if !s.world.Events.Narrated {
		return ""
	}
	return fmt.Sprintf(format, append([]any{nodeNames(s.nodes())}, args...)...)
}

// tell announces the fault, and reports that it has struck.
func (s *strike) tell(format string, args ...any) bool {
	s.announce(event.Struck, s.text(format, args...))
	return true
}

func (s *strike) announce(kind event.Kind, text string) {
	e := event.Event{Kind: kind, Client: s.Client, Fault: s.Fault, Text: text}
	for _, id := range s.picked {
		e.Client, e.Servers = 0, append(e.Servers, int(id)) // any client may notice a server's fault
	}
	s.world.Events.Emit(e)
}
