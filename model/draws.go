package model

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
)

const (
	// maxDrawValues is the widest random draw that is tried in full.
	maxDrawValues = 8
	// wideBound is the least bound of a wide draw, which is one that is too unlikely to equal another.
	wideBound = 1_000_000_000
	// guidsPerLife keeps the GUIDs of a client that has restarted apart from its earlier ones. guidBits has room for all its lives.
	guidsPerLife, guidBits = 1 << 16, 20
)

// wideDraw is a value, and the widthOf its bound.
type wideDraw struct {
	value int64
	width uint64
}

func widthOf(bound int64) uint64 { return 1 << bits.Len64(uint64(bound)) }

// makesName reports whether a draw is taken to be a GUID of the recipe's own making.
func (x *execution) makesName(kind client.DrawKind, n int64) bool {
	return kind == client.DrawRandom && n >= wideBound && x.assumed.nameWidths&widthOf(n) != 0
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
	case kind == client.DrawRandom && n >= wideBound:
		x.wide = append(x.wide, wideDraw{value, widthOf(n)})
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
		return n/2 + unique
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

// findNames looks for the digits of wide draws in the calls. The search then starts again, and treats such draws as it does GUIDs.
func (x *execution) findNames() {
	for _, draw := range x.wide {
		for _, base := range []int{10, 16, 36} {
			digits := strconv.FormatInt(draw.value, base)
			// Few digits could be there by chance.
			if draw.value >= wideBound/4 && slices.ContainsFunc(x.process.Calls(), func(c *client.Call) bool { return mentions(&c.Request, digits) }) {
				x.found.nameWidths |= draw.width
			}
		}
	}
}

func mentions(request *znode.Request, text string) bool {
	return strings.Contains(request.Path, text) || bytes.Contains(request.Data, []byte(text)) ||
		slices.ContainsFunc(request.Ops, func(op znode.Request) bool { return mentions(&op, text) })
}
