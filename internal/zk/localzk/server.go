package localzk

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/atexit"
	"github.com/zksim/zksim/internal/zk/zkraw"
)

var (
	errClosed    = errors.New("the local ensemble is closed")
	errPortTaken = errors.New("another program took its port")
)

// server is one member of the ensemble, across its restarts.
type server struct {
	id                       int
	dir                      *atexit.Dir
	command                  []string
	client, quorum, election port

	mu sync.Mutex
	// process is nil while the server is meant to be down.
	process *process
	closed  bool
}

func (s *server) ports() []*port { return []*port{&s.client, &s.quorum, &s.election} }

func (s *server) start() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if s.process != nil && s.process.alive() {
		return nil
	}
	if s.process, err = run(s.dir, strconv.Itoa(s.id), s.command); err != nil {
		return fmt.Errorf("starting ZooKeeper server %d: %w", s.id, err)
	}
	return nil
}

func (s *server) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.kill()
		s.process = nil
	}
}

func (s *server) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.kill()
	for _, p := range s.ports() {
		p.release()
	}
}

func (s *server) current() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *server) servingOrKilled() bool {
	return s.current() == nil || s.status().Mode >= Following
}

// failure says why the server will never serve, if that is so.
func (s *server) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errClosed
	case s.process == nil:
		return nil
	}
	alive := s.process.alive() // asked first, since only a dead server's log is complete
	log := s.process.log.String()
	switch {
	case strings.Contains(log, "java.net.BindException: Address already in use"):
		// It would survive the loss of its quorum port, but could never lead.
		return fmt.Errorf("ZooKeeper server %d cannot listen, because %w%s", s.id, errPortTaken, log)
	case !alive:
		return fmt.Errorf("ZooKeeper server %d died (%v)%s", s.id, s.process.exit, log)
	}
	return nil
}

// complaint is an error about the server, with its log.
func (s *server) complaint(what string) error {
	var log string
	if p := s.current(); p != nil {
		log = p.log.String()
	}
	return fmt.Errorf("ZooKeeper server %d %s%s", s.id, what, log)
}

// Mode is what a server is doing.
type Mode int

// The modes.
const (
	Down      Mode = iota
	Looking        // running, but not serving
	Following      // serving as a follower
	Leading        // serving as the leader, or standalone
	Observing      // serving as an observer
)

func (m Mode) String() string {
	return [...]string{"down", "looking", "following", "leading", "observing"}[m]
}

// Status is what a server says of itself.
type Status struct {
	Mode Mode
	// Zxid is the last that a serving server has applied. A leader's is always of its own epoch.
	Zxid int64
}

const statusTimeout = time.Second

// status sends srvr to a running server. One that gives no answer is not serving.
func (s *server) status() Status {
	if p := s.current(); p == nil || !p.alive() {
		return Status{Mode: Down}
	}
	status := Status{Mode: Looking}
	answer, _ := zkraw.Ask(s.client.address(), "srvr", statusTimeout)
	for line := range strings.Lines(answer) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case key == "Zxid":
			status.Zxid, _ = strconv.ParseInt(value, 0, 64)
		case key == "Mode" && value == "follower":
			status.Mode = Following
		case key == "Mode" && value == "observer":
			status.Mode = Observing
		case key == "Mode" && (value == "leader" || value == "standalone"):
			status.Mode = Leading
		}
	}
	return status
}
