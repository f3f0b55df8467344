// Package mailbox hands functions to one goroutine, in order.
package mailbox

import "sync"

// Mailbox is a queue of functions. Posting never blocks.
type Mailbox struct {
	// Ready has a value whenever there may be something to run.
	Ready chan struct{}
	mu    sync.Mutex
	queue []func()
	// spare is the memory of the last batch, and belongs to the goroutine that runs them.
	spare []func()
}

// New returns an empty mailbox.
func New() *Mailbox { return &Mailbox{Ready: make(chan struct{}, 1)} }

// Post adds a function, from any goroutine.
func (m *Mailbox) Post(f func()) {
	m.mu.Lock()
	m.queue = append(m.queue, f)
	m.mu.Unlock()
	select {
	case m.Ready <- struct{}{}:
	default:
	}
}

// Run runs what has been posted so far.
func (m *Mailbox) Run() {
	m.mu.Lock()
	queue := m.queue
	m.queue, m.spare = m.spare, nil
	m.mu.Unlock()
	for _, f := range queue {
		f()
	}
	clear(queue)
	m.spare = queue[:0]
}

// Serve runs everything that is posted before done closes.
func (m *Mailbox) Serve(done <-chan struct{}) {
	for {
		select {
		case <-m.Ready:
			m.Run()
		case <-done:
			m.Run()
			return
		}
	}
}
