package client

import (
	"time"

	"github.com/zksim/zksim/recipes"
)

// Profile is how a client library behaves. A Process applies the first group of
// rules; the engine, which owns the connection, applies the second.
type Profile struct {
	// Renews opens a new session when one ends. Otherwise the handle dies.
	Renews bool
	// CarriesCalls sends the calls that are queued at that moment on the new session.
	CarriesCalls bool
	// Retries and GivesUp are Curator's layer: calls are retried, and a session is
	// given up once it has been out of reach for its whole timeout.
	Retries, GivesUp bool
	Watchers         WatcherRule
	// SharesWatchers keeps one of several equal watchers, so that they cannot pile
	// up in a process that lives long. Handle.Awaited cannot then tell them apart.
	SharesWatchers bool

	// FixedPing pings every third of the timeout, not only when idle that long.
	FixedPing bool
	// DialTimeout, when set, bounds the TCP dial, and the handshake then gets ten
	// read timeouts. Otherwise both share the session timeout divided by the hosts.
	DialTimeout time.Duration
	// RedialJitter is the most that the client sleeps before each redial, and
	// LapPause what it adds each time it has tried every host.
	RedialJitter, LapPause time.Duration
	// MaxLapPause, when set, selects kazoo's loop. A lap goes on across connections and sessions, and each
	// has a new order. The pause is jittered, and doubles up to this bound until a server answers.
	MaxLapPause time.Duration
	// RefusesExpired fails calls with SessionExpired from the end of a session until the next dial.
	RefusesExpired bool
	// FailsFirst fails the calls in flight before it announces a disconnection.
	// Their threads then race with the change of state, and may see either.
	FailsFirst bool
	// Queued says when calls that are waiting for a connection fail.
	Queued QueueRule
	// WatchesFirst sends setWatches ahead of the queued calls, not among them.
	WatchesFirst bool
}

// WatcherRule is what a node's watchers hear of the session.
type WatcherRule uint8

// The rules.
const (
	// HearSession watchers get every session event, and stay until expiry.
	HearSession WatcherRule = iota
	// HearExpiry watchers get nothing until EventNotWatching at expiry.
	HearExpiry
	// DieWithConnection watchers get one event when the connection ends, and are dropped.
	DieWithConnection
)

// QueueRule is when calls that are waiting for a connection fail.
type QueueRule uint8

// The rules.
const (
	FailEachAttempt QueueRule = iota // with ConnectionLoss
	FailEachLap                      // with NoServer
	FailOnDisconnect
)

// FailsAtClose reports whether they fail when a connection ends, or else an attempt at one.
func (r QueueRule) FailsAtClose(wasConnected bool) bool {
	return r == FailEachAttempt || r == FailOnDisconnect && wasConnected
}

var profiles = map[recipes.Profile]*Profile{
	recipes.Java: {RedialJitter: time.Second, LapPause: time.Second, FailsFirst: true, WatchesFirst: true},
	recipes.Curator: {
		Renews: true, Retries: true, GivesUp: true,
		RedialJitter: time.Second, LapPause: time.Second, FailsFirst: true, WatchesFirst: true,
	},
	recipes.Go: {
		Renews: true, CarriesCalls: true, Watchers: HearExpiry,
		FixedPing: true, DialTimeout: time.Second, LapPause: time.Second, Queued: FailEachLap,
	},
	recipes.Kazoo: {
		Renews: true, Watchers: DieWithConnection,
		LapPause: 100 * time.Millisecond, MaxLapPause: time.Hour, RefusesExpired: true, FailsFirst: true, Queued: FailOnDisconnect,
	},
}

// ProfileOf returns the rules of a named profile, or nil.
func ProfileOf(name recipes.Profile) *Profile { return profiles[name] }

// Curator's default connection timeout, and the ExponentialBackoffRetry(1000, 3)
// of its documentation.
const (
	curatorConnectionTimeout = 15 * time.Second
	curatorBackoffBase       = time.Second
	curatorRetries           = 3
)

// CuratorBackoff sleeps before retry number k, from 0, and reports whether to make it. It is
// not made once the retries have run out, or the thread's interrupt, which may be nil, has fired.
func CuratorBackoff(c recipes.Client, k int, interrupt recipes.Signal) bool {
	if k >= curatorRetries {
		return false
	}
	c.Sleep(max(c.Jitter(curatorBackoffBase<<(k+1)).Truncate(curatorBackoffBase), curatorBackoffBase))
	return interrupt == nil || !interrupt.Fired()
}
