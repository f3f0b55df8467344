// Package faults describes what goes wrong during a run. A plan is plain data:
// a scenario file can script one, and [Draw] makes one from a seed.
package faults

import (
	"errors"
	"slices"

	"github.com/zksim/zksim/internal/names"
)

// Kind is a kind of fault.
type Kind string

// The kinds that make up [All].
const (
	Expire        Kind = "expire"         // the leader ends a client's session
	Drop          Kind = "drop"           // a client's connection is reset
	Outage        Kind = "outage"         // a client is cut off for a while
	Pause         Kind = "pause"          // a client stalls, as in garbage collection
	CrashClient   Kind = "crash-client"   // a client dies, and its session is left to expire
	RestartClient Kind = "restart-client" // a client dies and starts again under its name, while its old session may live on
	CrashServer   Kind = "crash-server"   // servers die, lose their unsynced logs, and restart
	Partition     Kind = "partition"      // some servers cannot reach others
	Delay         Kind = "delay"          // a node's messages are slow
	SlowDisk      Kind = "slow-disk"      // a server's fsyncs are slow
	ClockSkew     Kind = "clock-skew"     // a node's clock runs fast or slow
	// OvertakenWrite is the leader's race: a write that was lost with its connection commits after later ones of its session.
	OvertakenWrite Kind = "overtaken-write"
)

// Outside interference, which has to be asked for by name.
const (
	DeleteNode    Kind = "delete-node"    // someone else deletes a client's node
	ForeignNode   Kind = "foreign-node"   // someone else puts a node that is no contender in a lock's directory
	SequenceLimit Kind = "sequence-limit" // a lock's directory runs out of sequence numbers
)

// LoseSite has to be asked for by name too. The servers and observers of a site crash, and its clients are cut off.
const LoseSite Kind = "lose-site"

// Words that stand for several kinds in a [Set].
const (
	All  Kind = "all"
	None Kind = "none"
)

// Kinds lists every kind of fault.
func Kinds() []Kind {
	return []Kind{
		Expire, Drop, Outage, Pause, CrashClient, RestartClient, CrashServer, Partition, Delay, SlowDisk, ClockSkew, OvertakenWrite,
		DeleteNode, ForeignNode, SequenceLimit, LoseSite,
	}
}

// IsInterference reports whether k is a write from outside the lock, which [All] leaves out.
func (k Kind) IsInterference() bool { return k == DeleteNode || k == ForeignNode || k == SequenceLimit }

// Set is the kinds that a search may draw, as the user named them.
type Set []Kind

// UnmarshalYAML accepts a list, or words joined by commas.
func (s *Set) UnmarshalYAML(unmarshal func(any) error) error { return names.DecodeList(s, unmarshal) }

// Normalize checks the names, and respells them in lower case.
func (s Set) Normalize() error {
	for i := range s {
		if err := names.Normalize(&s[i], "fault", append(Kinds(), All, None)); err != nil {
			return err
		}
	}
	if len(s) > 1 && slices.Contains(s, None) {
		return errors.New(`"none" cannot be joined with other faults`)
	}
	return nil
}

// Kinds lists the kinds that the set allows.
func (s Set) Kinds() []Kind {
	all := slices.Contains(s, All)
	return slices.DeleteFunc(Kinds(), func(k Kind) bool {
		return !slices.Contains(s, k) && (!all || k.IsInterference() || k == LoseSite)
	})
}

// Named lists the kinds that the set asks for by name. A search in which one of
// them never strikes is inconclusive.
func (s Set) Named() []Kind {
	return slices.DeleteFunc(Kinds(), func(k Kind) bool { return !slices.Contains(s, k) })
}
