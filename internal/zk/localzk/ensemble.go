// Package localzk runs a real ZooKeeper ensemble on loopback, whose servers can be killed and
// whose links can be cut. However the program ends, it leaves no process or file behind.
package localzk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/atexit"
)

// Ensemble is a set of servers, with ids from 1. Its methods are safe for concurrent use.
type Ensemble struct {
	dir     *atexit.Dir
	servers []*server
	network *network
	close   func() error
}

const (
	startAttempts = 3
	pollInterval  = 20 * time.Millisecond
	// servingLimit exceeds the longest pause between a server's election notifications, which is a minute.
	servingLimit = 90 * time.Second
)

// Start returns once every server serves. The context bounds only the start.
func Start(ctx context.Context, c Config) (*Ensemble, error) {
	return start(ctx, c, reservePort)
}

func start(ctx context.Context, c Config, reserve func() (port, error)) (*Ensemble, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		e := &Ensemble{network: newNetwork()}
		e.close = sync.OnceValue(e.tearDown)
		err := e.setUp(c, install, reserve)
		for i := 0; i < len(e.servers) && err == nil && !c.Down; i++ {
			err = e.servers[i].start()
		}
		if err == nil {
			err = e.AwaitServing(ctx)
		}
		if err == nil {
			return e, nil
		}
		err = errors.Join(err, e.Close())
		if !errors.Is(err, errPortTaken) || attempt == startAttempts {
			return nil, err
		}
	}
}

func (e *Ensemble) setUp(c Config, install installation, reserve func() (port, error)) (err error) {
	if e.dir, err = atexit.NewDir("zksim-zookeeper-"); err != nil {
		return fmt.Errorf("making a directory for ZooKeeper: %w", err)
	}
	for id := 1; id <= c.size(); id++ {
		s := &server{id: id, dir: e.dir, command: c.command(install)}
		e.servers = append(e.servers, s)
		for _, p := range s.ports() {
			if *p, err = reserve(); err != nil {
				return fmt.Errorf("finding a port for ZooKeeper: %w", err)
			}
		}
	}
	for _, s := range e.servers {
		view, err := e.network.view(s, e.servers)
		if err != nil {
			return fmt.Errorf("linking ZooKeeper's servers: %w", err)
		}
		if err := os.CopyFS(filepath.Join(e.dir.Path, strconv.Itoa(s.id)), c.files(s, view)); err != nil {
			return fmt.Errorf("configuring ZooKeeper: %w", err)
		}
	}
	return nil
}

// Address is where a server takes clients. It stays the same across restarts.
func (e *Ensemble) Address(id int) string { return e.servers[id-1].client.address() }

// Kill sends a server SIGKILL, if it is running, and returns once it is dead.
func (e *Ensemble) Kill(id int) { e.servers[id-1].kill() }

// Restart starts a server on the data that it left, and does not wait for it to serve. It does
// nothing to a server that is running.
func (e *Ensemble) Restart(id int) error { return e.servers[id-1].start() }

// Status asks a server for its mode and last zxid.
func (e *Ensemble) Status(id int) Status { return e.servers[id-1].status() }

// SetLink decides what becomes of the traffic from one server to another.
func (e *Ensemble) SetLink(from, to int, l Link) { e.network.set(route{from, to}, l) }

// AwaitServing waits until every running server serves. It fails if one has died by itself.
func (e *Ensemble) AwaitServing(ctx context.Context) error {
	deadline := time.After(servingLimit)
	for {
		var late *server
		for _, s := range e.servers {
			if err := s.failure(); err != nil {
				return err
			}
			if late == nil && !s.servingOrKilled() {
				late = s
			}
		}
		if late == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline:
			return late.complaint(fmt.Sprint("is not serving after ", servingLimit))
		case <-time.After(pollInterval):
		}
	}
}

// Close kills the servers and removes their files. Calling it again does nothing.
func (e *Ensemble) Close() error { return e.close() }

func (e *Ensemble) tearDown() error {
	var killers sync.WaitGroup
	for _, s := range e.servers {
		killers.Go(s.close)
	}
	killers.Wait()
	e.network.close()
	if e.dir == nil {
		return nil
	}
	return e.dir.Remove()
}
