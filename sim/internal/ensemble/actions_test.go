package ensemble_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/recipes/scenario/trace"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// act performs one line of a run. Only wait and await-tick let time pass.
func (s *script) act(words []string) {
	switch verb, args := words[0], words[1:]; {
	case verb == "wait": // wait 20ms
		s.pass(s.duration(args[0]))
	case verb == "await-tick": // until the leader's clock is on a tick
		s.pass(s.tick - s.Leader().Node.Clock.Now()%s.tick)
	case verb == "status": // each server's role, log and top-level nodes
		s.printStatus()
	case isClient(verb):
		s.client(verb).act(args[0], args[1:])
	default:
		s.print(trace.Fault, strings.Join(words, " "))
		s.disturb(verb, args)
	}
}

func (s *script) disturb(verb string, args []string) {
	switch verb {
	case "start": // start s1 s2
		for _, name := range args {
			s.server(name).Start()
		}
	case "crash": // crash s1 s2
		for _, name := range args {
			s.server(name).Crash()
		}
	case "slow-disk": // slow-disk s1 1s
		s.server(args[0]).SlowDisk(s.duration(args[1]))
	case "reset", "silence": // silence s1 s2: their links to the other servers, not to clients
		s.cut(args, verb == "silence")
	case "heal":
		for _, cut := range s.cuts {
			s.net.Heal(cut)
		}
		s.cuts = nil
	default:
		s.data.Fatalf(s.t, "unknown action %q", verb)
	}
}

func (s *script) cut(names []string, silent bool) {
	var ids []ensemble.ID
	for _, name := range names {
		ids = append(ids, s.server(name).ID())
	}
	s.cuts = append(s.cuts, s.isolate(ids, silent))
}

// pass lets time go by, and shows each socket that a server closes.
func (s *script) pass(d time.Duration) {
	s.waitFor(d, func() bool {
		for _, c := range s.clients {
			if c.open && c.conn.Broken {
				c.open = false
				s.show(clients, c.node.Name, "socket closed")
			}
		}
		return false
	})
}

func (s *script) server(name string) *ensemble.Server {
	id, err := strconv.Atoi(strings.TrimPrefix(name, "s"))
	if err != nil || id < 1 || id > s.Size() {
		s.data.Fatalf(s.t, "unknown server %q", name)
	}
	return s.Server(ensemble.ID(id))
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.data.Fatalf(s.t, "%v", err)
	}
	return d
}

// client does nothing by itself: it does not even ping.
type client struct {
	script *script
	node   *ensemble.Node
	conn   *ensemble.RawConn
	open   bool
}

func isClient(name string) bool { return len(name) == 2 && name[0] == 'c' }

func (s *script) client(name string) *client {
	if i := slices.IndexFunc(s.clients, func(c *client) bool { return c.node.Name == name }); i >= 0 {
		return s.clients[i]
	}
	c := &client{script: s, node: s.newNode(name)}
	s.clients = append(s.clients, c)
	return c
}

func (c *client) act(verb string, args []string) {
	s := c.script
	switch verb {
	case "connect": // c1 connect s1 30s
		c.dial(args[0], ensemble.Hello{Timeout: s.duration(args[1])})
	case "resume": // c1 resume s2
		c.dial(args[0], c.helloAgain())
	case "take-over": // c2 take-over c1 s2: resume c1's session, while c1 keeps its socket
		c.dial(args[1], s.client(args[0]).helloAgain())
	case "ping":
		c.conn.Ping()
	default: // c1 exists /a, c1 create /a ephemeral
		op := operation{Op: verb, Path: args[0], Mode: strings.Join(args[1:], " ")}
		c.conn.Send(op.request(s.t))
	}
}

func (c *client) dial(server string, hello ensemble.Hello) {
	c.conn, c.open = c.script.DialRaw(c.node, c.script.server(server).ID(), hello), true
}

func (c *client) helloAgain() ensemble.Hello {
	hello := ensemble.Hello{Resume: true, Session: c.conn.Session, Timeout: c.conn.Timeout}
	if c.conn.Answered != nil {
		hello.Seen = c.conn.Answered.Reply.Zxid
	}
	return hello
}
