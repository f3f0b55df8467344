package libraries

import (
	"testing"
	"time"
)

// OutrunWatcher has the lock's client watch path, create it and read it, with a watcher that does
// not return until the read has. It returns recipes.ErrTimeout if the read waits for the watcher.
func (l *Lock) OutrunWatcher(path string) error { return l.do("outrun-watcher", l.client, path) }

// KeepCalling has a kazoo lock's client make a call in each period, without waiting for replies, for that long.
func (l *Lock) KeepCalling(period, length time.Duration) error {
	return l.do("keep-calling", l.client, millis(period), millis(length))
}

// JavaClient is ZooKeeper's own client, without Curator.
type JavaClient struct {
	program *program
	// Version is 30904 for 3.9.4.
	Version int64
}

// Java returns the client that Curator runs on.
func Java(t testing.TB) JavaClient {
	t.Helper()
	p := curator.running(t)
	version, err := p.ask("version", "")
	if err != nil {
		t.Fatal(err)
	}
	return JavaClient{p, version}
}

// AwaitExpiry opens a session, creates an ephemeral node, and waits to hear that the session has expired.
// It returns recipes.ErrTimeout if that takes longer than limit.
func (c JavaClient) AwaitExpiry(servers string, session time.Duration, path string, limit time.Duration) error {
	_, err := c.program.ask("await-expiry", servers, millis(session), path, millis(limit))
	return err
}
