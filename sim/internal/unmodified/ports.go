package unmodified

import (
	"sync"
	"time"

	"github.com/zksim/zksim/sim/internal/remote"
)

// ports lends listeners to one client after another. Those of a client that has not been closed are never given back, so that it cannot stray into a later run.
type ports struct {
	mu   sync.Mutex
	all  []*remote.Listener
	next int
	// free are in the order in which they were given back.
	free []freePort
}

type freePort struct {
	*remote.Listener
	since time.Time
}

// quarantine outlasts the last dial of a client that has just been closed.
const quarantine = 3 * time.Second

// lastPort is the highest that Linux gives out by itself.
const lastPort = 60999

func (p *ports) take(post func(func()), accept func(remote.Socket) func([]byte), word func(string) string) (*remote.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) > 0 && time.Since(p.free[0].since) > quarantine {
		listener := p.free[0].Listener
		p.free = p.free[1:]
		listener.HandOver(post, accept, word)
		return listener, nil
	}
	// Linux is slow to choose a port once thousands are in use. It dials from even ones, so the next odd one is mostly free.
	listener, err := remote.Listen(p.next, post, accept, word)
	if err != nil {
		listener, err = remote.Listen(0, post, accept, word)
	}
	if err == nil {
		if p.next = listener.Port() + 2; p.next > lastPort {
			p.next = 0
		}
		p.all = append(p.all, listener)
	}
	return listener, err
}

func (p *ports) giveBack(listeners []*remote.Listener) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range listeners {
		p.free = append(p.free, freePort{listener, time.Now()})
	}
}

func (p *ports) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.all {
		listener.Close()
	}
}
