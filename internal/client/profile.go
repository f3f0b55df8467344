package client

import (
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// Profile is how a client library behaves. A Process applies the first group of
// rules. The second is for whatever owns the socket, and for its Connection.
type Profile struct {
	// Renews opens a new session when one ends. Otherwise the handle dies.
	Renews bool
	// CarriesCalls sends the calls that are queued at that moment on the new session.
	CarriesCalls bool
	// Retries and GivesUp are Curator's layer: calls are retried, and a session is
	// given up once it has been out of reach for its whole timeout.
	Retries, GivesUp bool
	Watchers         WatcherRule
	// EventThread runs watchers on a thread of their own, so that a reply can overtake the event that came before it.
	EventThread bool
	// SharesWatchers keeps one of several equal watchers, so that they cannot pile
	// up in a process that lives long. Handle.Awaited cannot then tell them apart.
	SharesWatchers bool

	// FixedPing pings every third of the timeout, not only when idle that long.
	FixedPing bool
	// NoReadTimeout notices silence only when a ping is due and the last has had no answer.
	// Since each request puts off the ping, a client that keeps making requests never notices.
	NoReadTimeout bool
	// MayExpireItself is set if the library's newer releases end a session once they have reached no server for 4/3 of its timeout.
	MayExpireItself bool
	// DialTimeout, when set, bounds the TCP dial, and the handshake then gets ten
	// read timeouts. Otherwise both share the session timeout divided by the hosts.
	DialTimeout time.Duration
	// RedialJitter is the most that the client sleeps before each redial, and
	// LapPause is what it adds after each lap, which is one try at every host.
	RedialJitter, LapPause time.Duration
	// MaxLapPause, when set, selects kazoo's way to reconnect. A lap goes on across connections and sessions,
	// and each lap shuffles the hosts. The pause is jittered, and doubles up to this bound until a server answers.
	MaxLapPause time.Duration
	// FailsFirst fails the calls in flight before it announces a disconnection.
	// Their threads then race with the change of state, and may see either state.
	FailsFirst bool
	Errors     CallErrors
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

// CallErrors says how calls fail for want of a connection. Where an error is OK, the calls go on waiting.
type CallErrors struct {
	// InFlight is for the calls that were sent on a connection, when it ends.
	InFlight znode.Code
	// Unwritten is for a call whose write to the socket fails, which ends the connection. No server gets that call,
	// and it may fail before the state changes. If this is OK, the call fails as those in flight do.
	Unwritten znode.Code
	// These are for the calls that wait for a connection: when an attempt
	// at one fails, and when every host has been tried in vain.
	AtFailedAttempt, AtLapEnd znode.Code
	// AfterExpiry is for the calls that are made between the end of a session and the next dial.
	AfterExpiry znode.Code
}

// WhileWaiting lists the errors that a call can get while it waits for a connection, during an outage
// or between two sessions, for an engine that tries them all. Any of them may be OK.
func (e *CallErrors) WhileWaiting(outage, expired bool) (errs [3]znode.Code) {
	if outage {
		errs[0], errs[1] = e.AtFailedAttempt, e.AtLapEnd
	}
	if expired {
		errs[2] = e.AfterExpiry
	}
	return errs
}

var javaErrors = CallErrors{InFlight: znode.ConnectionLoss, AtFailedAttempt: znode.ConnectionLoss}

var profiles = map[recipes.Profile]*Profile{
	recipes.Java: {
		EventThread: true, MayExpireItself: true,
		RedialJitter: time.Second, LapPause: time.Second, FailsFirst: true, Errors: javaErrors, WatchesFirst: true,
	},
	recipes.Curator: {
		Renews: true, Retries: true, GivesUp: true, EventThread: true, MayExpireItself: true,
		RedialJitter: time.Second, LapPause: time.Second, FailsFirst: true, Errors: javaErrors, WatchesFirst: true,
	},
	recipes.Go: {
		Renews: true, CarriesCalls: true, Watchers: HearExpiry, FixedPing: true, DialTimeout: time.Second, LapPause: time.Second,
		Errors: CallErrors{InFlight: znode.ConnectionLoss, Unwritten: znode.SocketError, AtLapEnd: znode.NoServer},
	},
	recipes.Kazoo: {
		Renews: true, Watchers: DieWithConnection, EventThread: true, NoReadTimeout: true,
		LapPause: 100 * time.Millisecond, MaxLapPause: time.Hour, FailsFirst: true,
		Errors: CallErrors{InFlight: znode.ConnectionLoss, AfterExpiry: znode.SessionExpired},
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
