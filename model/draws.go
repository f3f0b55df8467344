package model

import (
	"encoding/binary"
	"time"

	"github.com/zksim/zksim/internal/client"
)

const (
	// maxDrawValues is the widest random draw that is tried in full.
	maxDrawValues = 8
	// wideBound is the least bound of a wide draw, which is one that is too unlikely to equal another.
	wideBound = 1_000_000_000
	// guidsPerLife keeps the GUIDs of a client that has restarted apart from its earlier ones. guidBits has room for all its lives.
	guidsPerLife, guidBits = 1 << 16, 20
)

// makesName reports whether a draw is taken to be a GUID of the recipe's own making, or a part of one.
func (x *execution) makesName(kind client.DrawKind, n int64) bool {
	return kind == client.DrawRandom && n > maxDrawValues && x.assumed.names&widthOf(n) != 0
}

// Draw implements client.Host.
func (x *execution) Draw(kind client.DrawKind, n int64) (value int64) {
	switch {
	case x.outcome != nil:
		value = x.choose(kind, n)
	case len(x.known) > 0:
		value, x.known = x.known[0], x.known[1:]
	default:
		x.known = []int64{0} // a draw too many, which repeat will notice
	}
	switch {
	case kind == client.DrawGUID || x.makesName(kind, n):
		x.guids++
	case kind == client.DrawRandom && n > maxDrawValues:
		if x.noteSampled(n); widthOf(n) == x.varied {
			x.variation++
			value = scattered(x.variation, 0, n)
		}
	case kind == client.DrawClock:
		x.clock = time.Duration(value)
	}
	return value
}

func (x *execution) choose(kind client.DrawKind, n int64) int64 {
	value := x.chooseValue(kind, n)
	x.outcome.draws = append(x.outcome.draws, value)
	if kind == client.DrawLimit && value == n-1 && x.config.Recipe(x.id).Cancellable {
		x.outcome.options = cancellations
	} else if kind >= client.DrawLimit && value != 0 {
		x.outcome.options = max(x.outcome.options, timeouts)
	}
	if kind == client.DrawLimit && x.config.Threads == 1 {
		x.done.acquireLimit = value + 1
	} else if kind >= client.DrawLimit {
		x.appendTrace(traceEntry{kind: kind, value: value})
	}
	if x.checkpoint != nil {
		x.checkpoint = binary.AppendVarint(x.checkpoint, value)
	}
	return value
}

func (x *execution) chooseValue(kind client.DrawKind, n int64) int64 {
	unique := int64(x.id)<<guidBits | int64(x.guids)
	switch {
	case kind == client.DrawJitter:
		return 0
	case kind == client.DrawGUID:
		return unique
	case x.makesName(kind, n):
		return scattered(uint64(unique), 1, n)
	case kind == client.DrawClock:
		x.found.readsClock = true
		return int64(x.clock + time.Duration(x.choices.Next(2))*time.Hour)
	case kind == client.DrawRandom && n > maxDrawValues:
		var apart int64
		if x.sampled = true; n >= wideBound {
			// Each client, and each of its lives, has values of its own. The first client's include the extremes.
			x.found.Identity, apart = true, int64(x.id-1+x.done.life*MaxClients)
		}
		return [...]int64{apart, (n-1)/2 + apart, n - 1 - apart}[x.choices.Next(3)]
	default:
		return int64(x.choices.Next(int(n)))
	}
}
