package engine

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// blow is one fault as it strikes.
type blow struct {
	*faults.Fault
	*scene
	// behindReply is set when the fault arrives together with a reply.
	behindReply bool
	victim      *ensemble.Node
	picked      []ensemble.ID
	// heal undoes a lasting fault, and healed is the story's line for that.
	heal   func()
	healed string
}

// land applies the fault, and reports whether it had anything to act on.
func (b *blow) land() bool {
	if b.Client != 0 {
		if b.victim = b.clients.victim(b.Fault); b.victim == nil {
			return false
		}
	}
	b.picked = b.resolve(b.Servers)
	if len(b.Servers) > 0 && len(b.picked) == 0 {
		return false
	}
	switch b.Kind {
	case faults.Expire:
		return b.servers.Expire(b.clients.link(b.Client).Session) && b.tell("the leader ends %s's session")
	case faults.Drop:
		return b.drop()
	case faults.Outage:
		b.sever(&ensemble.Cut{From: b.nodes(), Silent: b.Silent}, "%s's network is back")
		return b.tell("%s is cut off for %v%s", b.For, b.manner())
	case faults.Pause:
		b.victim.Clock.Freeze(b.For)
		b.heal, b.healed = func() {}, b.text("%s runs again")
		return b.tell("%s stalls for %v", b.For)
	case faults.CrashClient:
		b.tell("%s crashes")
		b.clients.crash(b.Client)
		return true
	case faults.CrashServer:
		return b.crashServers()
	case faults.Partition:
		return b.partition()
	case faults.Delay:
		return b.delay()
	case faults.SlowDisk:
		return b.slowDisk()
	case faults.ClockSkew:
		return b.skew()
	default:
		return b.interfere()
	}
}

func (b *blow) drop() bool {
	if b.clients.link(b.Client).State != Connected {
		return false
	}
	b.tell("%s's connection drops")
	b.clients.drop(b.Client, b.behindReply && b.Step.Client == b.Client)
	return true
}

func (b *blow) sever(cut *ensemble.Cut, healed string) {
	b.net.Sever(cut)
	b.heal, b.healed = func() { b.net.Heal(cut) }, b.text(healed)
}

func (b *blow) crashServers() bool {
	b.picked = slices.DeleteFunc(b.picked, func(s ensemble.ID) bool { return b.servers.Role(s) == ensemble.Down })
	if len(b.picked) == 0 {
		return false
	}
	b.tell("crash of %s, for %v%s", b.For, b.manner())
	// A machine that loses power sends no reset until it is back.
	dark := &ensemble.Cut{From: b.nodes(), Silent: true}
	if b.Silent {
		b.net.Sever(dark)
	}
	for _, s := range b.picked {
		b.servers.Crash(s)
	}
	b.healed = b.text("restart of %s")
	b.heal = func() {
		b.net.Heal(dark)
		for _, s := range b.picked {
			b.servers.Start(s)
		}
	}
	return true
}

func (b *blow) partition() bool {
	against := b.Against
	if len(against) == 0 {
		against = faults.Servers{faults.AllServers}
	}
	cut := &ensemble.Cut{From: b.nodes(), OneWay: b.OneWay, Silent: b.Silent}
	for _, s := range b.resolve(against) {
		if !slices.Contains(b.picked, s) {
			cut.To = append(cut.To, b.servers.Node(s))
		}
	}
	if len(cut.To) == 0 {
		return false
	}
	b.sever(cut, "the partition around %s heals")
	direction := "from"
	if b.OneWay {
		direction = "one way from"
	}
	return b.tell("partition of %s %s %s, for %v%s", direction, nodeNames(cut.To), b.For, b.manner())
}

func (b *blow) delay() bool {
	nodes := b.nodes()
	add := func(lag time.Duration) {
		for _, node := range nodes {
			node.Lag += lag
		}
	}
	add(b.By)
	b.heal = func() { add(-b.By) }
	return b.tell("messages of %s take %v longer, for %v", b.By, b.For)
}

func (b *blow) slowDisk() bool {
	add := func(extra time.Duration) {
		for _, s := range b.picked {
			b.servers.SlowDisk(s, extra)
		}
	}
	add(b.By)
	b.heal = func() { add(-b.By) }
	return b.tell("fsyncs of %s take %v longer, for %v", b.By, b.For)
}

func (b *blow) skew() bool {
	for _, node := range b.nodes() {
		node.Clock.Skew(b.Percent, b.For)
	}
	b.heal = func() {}
	return b.tell("the clock of %s runs at %d%%, for %v", 100+b.Percent, b.For)
}

// interfere acts on the tree from outside. The story tells of it when it commits.
func (b *blow) interfere() bool {
	request := znode.Request{Op: znode.Delete, Version: znode.AnyVersion}
	if b.Kind == faults.DeleteNode {
		request.Path = b.clients.claim(b.Client)
	} else {
		dir := b.clients.lockDirectory()
		if b.Step != nil && b.clients.claim(b.Step.Client) != "" {
			dir, _ = znode.Split(b.clients.claim(b.Step.Client))
		}
		request = znode.Request{Op: znode.SetCounter, Path: dir, Version: math.MaxInt32 - 1}
	}
	return request.Path != "" && b.servers.Disturb(request)
}

// resolve turns picks into servers, as the ensemble stands now.
func (b *blow) resolve(picks faults.Servers) (servers []ensemble.ID) {
	e := b.servers
	leader := e.Leading()
	add := func(s ensemble.ID) {
		if s != 0 && !slices.Contains(servers, s) {
			servers = append(servers, s)
		}
	}
	addUpTo := func(total int, wanted func(ensemble.ID) bool) {
		for s := ensemble.ID(1); int(s) <= e.Size() && len(servers) < total; s++ {
			if wanted(s) {
				add(s)
			}
		}
	}
	anyServer := func(ensemble.ID) bool { return true }
	for _, pick := range picks {
		switch pick {
		case faults.Leader:
			add(leader)
		case faults.Follower:
			addUpTo(len(servers)+1, func(s ensemble.ID) bool { return e.Role(s) == ensemble.Following })
		case faults.Own:
			add(b.clients.link(b.Step.Client).Server)
		case faults.Majority:
			add(leader)
			addUpTo((e.Size()+1)/2, anyServer)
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
func (b *blow) nodes() (nodes []*ensemble.Node) {
	for _, s := range b.picked {
		nodes = append(nodes, b.servers.Node(s))
	}
	if b.victim != nil {
		nodes = append(nodes, b.victim)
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

func (b *blow) manner() string {
	if b.Silent {
		return ", silently"
	}
	return ""
}

// text formats a line of the story, with the victims as the first argument.
func (b *blow) text(format string, args ...any) string {
	if !b.clients.narrating() {
		return ""
	}
	return fmt.Sprintf(format, append([]any{nodeNames(b.nodes())}, args...)...)
}

// tell adds a line to the story, and reports that the fault struck.
func (b *blow) tell(format string, args ...any) bool {
	b.clients.witness(b)
	b.announce(b.text(format, args...))
	return true
}

func (b *blow) announce(text string) {
	client := b.Client
	if len(b.picked) > 0 {
		client = 0 // any client may notice
	}
	b.clients.narrate(client, text)
}
