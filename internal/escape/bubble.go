package escape

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
)

// bubbleTicks is how many ticks one bubble may take, even if its virtual time keeps advancing.
const bubbleTicks = 60 * int64(time.Second/tick)

// Pulse tells the watchdog that a run in a synctest bubble is making progress.
type Pulse struct {
	// These count the watchdog's ticks since the last Beat and the last Begin.
	silent, running atomic.Int64
}

// Begin comes before each bubble.
func (p *Pulse) Begin() { p.running.Store(0) }

// Beat comes whenever all the other goroutines of the bubble have blocked, or its time has passed.
func (p *Pulse) Beat() {
	if p.silent.Load() != 0 {
		p.silent.Store(0)
	}
}

// WatchBubbles calls work, which runs one bubble after another, on a goroutine of its own.
// If virtual time stops, it abandons work and says which goroutine is in the way.
func WatchBubbles(work func(*Pulse) error) error {
	var pulse Pulse
	worker, done := make(chan string, 1), make(chan error, 1)
	go func() {
		err := errors.New("the test has failed inside a run")
		defer func() { done <- err }()
		worker <- parseGoroutine(dump(false)).id
		err = work(&pulse)
	}()
	id, ticker := <-worker, time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		if pulse.running.Add(1) > bubbleTicks {
			return errors.New("one run has taken a minute: some goroutine keeps waking from very short sleeps")
		}
		if pulse.silent.Add(1)%stallTicks == 0 {
			if err := diagnose(id); err != nil && pulse.silent.Load() >= stallTicks {
				return err
			}
		}
	}
}

var dumpBubble = regexp.MustCompile(`^.*(synctest bubble \d+)[],]`)

// diagnose names the goroutines of a worker's bubble that are not blocked in a way that lets its time pass.
func diagnose(worker string) error {
	var bubble string
	members := map[string][]goroutine{}
	for text := range strings.SplitSeq(dump(true), "\n\n") {
		if match := dumpBubble.FindStringSubmatch(text); match != nil {
			g := parseGoroutine(text)
			members[match[1]] = append(members[match[1]], g)
			if g.id == worker {
				bubble = match[1]
			}
		}
	}
	var lines []string
	for _, g := range members[bubble] {
		why := explainStall(g.state)
		if slices.ContainsFunc(g.stack, func(f client.Frame) bool { return sameReceiver(f, (*sync.Once).Do) }) {
			why = "waits for a sync.Once that another goroutine is blocked in, as when a connection is closed twice at once"
		}
		frames := client.InRecipe(g.stack)
		// The lock's call of go-zookeeper is more useful than the frames inside the library.
		own := slices.IndexFunc(frames, func(f client.Frame) bool { return !sameReceiver(f, (*zk.Conn).Close) })
		frames = frames[max(own, 0):]
		if len(frames) > 0 && !strings.Contains(g.state, "(durable)") && !strings.HasPrefix(g.state, "GC ") {
			for _, cause := range blame(frames, fmt.Sprintf("goroutine %s, in %s, %s", g.id, frames[0].Name(), why)) {
				lines = append(lines, cause.String())
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("virtual time has stopped, since it passes only while every goroutine waits inside the run:\n%s",
		strings.Join(lines[:min(len(lines), 2*shownCauses)], "\n"))
}

// sameReceiver reports whether a frame is in any method of the type that has the given method.
func sameReceiver(f client.Frame, method any) bool {
	name := client.FrameOf(method).Function
	return strings.HasPrefix(f.Function, name[:strings.LastIndexByte(name, '.')+1])
}

func explainStall(state string) string {
	switch {
	case strings.Contains(state, "Mutex"):
		return "waits for a mutex that is held across a blocking call; that needs the patch to Go, and a lock that no goroutine outside the run ever wakes"
	case strings.HasPrefix(state, "runn"), state == "preempted":
		return "loops without waiting; a loop that retries must end once the connection's event channel is closed"
	case strings.HasPrefix(state, "chan "), strings.HasPrefix(state, "select"):
		return "waits on a channel or context that was made outside the run; make it in the function that builds the lock"
	default:
		return "waits for something outside the run (" + state + "); CheckServers with the option InProcess runs in real time"
	}
}
