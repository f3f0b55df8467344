package zkconn

import "sync"

// mailbox hands functions to one goroutine, in order. Posting never blocks.
type mailbox struct {
	// ready has a value whenever there may be something to run.
	ready chan struct{}
	mu    sync.Mutex
	queue []func()
}

func newMailbox() *mailbox { return &mailbox{ready: make(chan struct{}, 1)} }

func (m *mailbox) post(f func()) {
	m.mu.Lock()
	m.queue = append(m.queue, f)
	m.mu.Unlock()
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

// run runs what has been posted so far.
func (m *mailbox) run() {
	m.mu.Lock()
	queue := m.queue
	m.queue = nil
	m.mu.Unlock()
	for _, f := range queue {
		f()
	}
}

// serve runs everything that is posted before done closes.
func (m *mailbox) serve(done <-chan struct{}) {
	for {
		select {
		case <-m.ready:
			m.run()
		case <-done:
			m.run()
			return
		}
	}
}
