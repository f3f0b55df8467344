package unmodified

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/event"
)

// While go-zookeeper has no connection it queues calls, and fails them after each lap of the servers. Nothing on the wire shows
// that, so the story takes them from the goroutines' stacks. The loop is not woken for this, since that might change the run.

// mostLooks bounds how often a run reads the stacks, which takes long in a process with many goroutines.
const mostLooks = 20

// unsentCalls are the lines that the libraries' goroutines have found for the story, and the loop has yet to tell.
type unsentCalls struct {
	mu    sync.Mutex
	looks int
	lines []unsentCall
}

type unsentCall struct {
	client *goClient
	text   string
}

// noteFailedCalls runs on a library's goroutine, just before that fails its queued calls.
func (c *goClient) noteFailedCalls() {
	c.noteQueuedCalls("gets NoServer from %s (never sent)")
}

// noteWaitingCalls runs on a library's goroutine as it dials. It is for a connection that the lock has made itself, whose laps are out of sight.
func (c *goClient) noteWaitingCalls() {
	if !c.lapsSeen.Load() {
		c.noteQueuedCalls("has no connection for %s")
	}
}

func (c *goClient) noteQueuedCalls(format string) {
	u := c.run.unsent
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.looks++; u.looks <= mostLooks {
		aside(func() {
			for _, call := range queuedCalls(allStacks()) {
				u.lines = append(u.lines, unsentCall{c, fmt.Sprintf(format, call)})
			}
		})
	}
}

func (r *run) tellOfUnsentCalls() {
	u := r.unsent
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, line := range u.lines {
		if !line.client.Muted {
			r.engine.Events.Emit(event.Event{Kind: event.Unsent, Client: line.client.ID, Text: line.text})
		}
	}
	u.lines = nil
}

func allStacks() string {
	for size := 1 << 16; ; size *= 4 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size {
			return string(buffer[:n])
		}
	}
}

var (
	dialling = regexp.MustCompile(`\.\(\*Conn\)\.connect\((0x[0-9a-f]+)`)
	// inCall matches the Conn, the method that made the request, and the first line of code outside that Conn.
	inCall = regexp.MustCompile(`\.\(\*Conn\)\.request\((0x[0-9a-f]+).*\n.*\n.*\.\(\*Conn\)\.(\w+).*\n.*\n(?:.*\.\(\*Conn\)\..*\n.*\n)*.*\n\t(.*:\d+)`)
)

// queuedCalls lists the calls that are blocked on the Conn for which the first of the goroutines is dialling.
// One whose goroutine is runnable has had its answer already.
func queuedCalls(stacks string) (calls []string) {
	own, others, _ := strings.Cut(stacks, "\n\n")
	conn := dialling.FindStringSubmatch(own)
	for stack := range strings.SplitSeq(others, "\n\n") {
		header, _, _ := strings.Cut(stack, "\n")
		if conn == nil || strings.Contains(header, "[runn") || !strings.Contains(stack, ".request("+conn[1]) {
			continue
		}
		if call := inCall.FindStringSubmatch(stack); call != nil && call[1] == conn[1] {
			calls = append(calls, call[2]+" at "+path.Base(call[3]))
		}
	}
	slices.Sort(calls)
	return calls
}
