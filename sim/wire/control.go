package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/zksim/zksim/sim/internal/service"
)

// control is the port that takes commands, one to a line.
type control struct {
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// ControlAddress is the host and port that take commands, or empty if the options did not ask for them.
func (e *Ensemble) ControlAddress() string {
	if e.control == nil {
		return ""
	}
	return e.control.listener.Addr().String()
}

func (e *Ensemble) listenForCommands(port int) (*control, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &control{listener: listener, stop: stop}
	c.workers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.workers.Go(func() { e.takeCommands(ctx, conn) })
		}
	})
	return c, nil
}

func (c *control) close() {
	c.stop()
	_ = c.listener.Close() // nothing is written to it
	c.workers.Wait()
}

// takeCommands hangs up at the first line that is no command, so that a web page cannot give any in the body of a request.
func (e *Ensemble) takeCommands(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		var answer string
		line, done := lines.Text(), make(chan error, 1)
		if strings.TrimSpace(line) == "" {
			continue
		}
		e.pacer.Post(func() {
			var err error
			answer, err = e.service.Obey(line)
			done <- err
		})
		select {
		case <-ctx.Done():
			return
		case err := <-done:
			text := strings.TrimSpace("ok " + answer)
			if err != nil {
				text = "error " + err.Error()
			}
			if _, failed := fmt.Fprintln(conn, text); failed != nil || errors.Is(err, service.ErrUnknownCommand) {
				return
			}
		}
	}
}
