package main

import (
	"bufio"
	"fmt"
)

// busyHistory describes a file in which 200 clients all ask for a lock, and then have it in turn, round after round.
type busyHistory struct {
	syntax
	locks int
	// together is how many hold at once: as readers, or with that many permits.
	together int
	readers  bool
	// failsLate has all hold at once in the last round.
	failsLate bool
}

// syntax has the formats of a line, and of the members that an invoke and a hold add to it.
type syntax struct{ line, invoke, hold string }

var (
	compactJSON = syntax{`{"time":%d,"process":"c%d","type":%q,"f":%q,"lock":"/locks/%d"%s}`, `,"mode":%q,"permits":%d`, `,"token":%d,"session":"s%d"`}
	spacedJSON  = syntax{`{"time": %d, "process": "c%d", "type": %q, "f": %q, "lock": "/locks/%d"%s}`, `, "mode": %q, "permits": %d`, `, "token": %d, "session": "s%d"`}
	edn         = syntax{`{:time %d, :process %d, :type :%s, :f :%s, :value nil, :lock "/locks/%d"%s}`, ", :mode :%s, :permits %d", `, :token %d, :session "s%d"`}
)

// write returns the number of bytes. An operation is an acquire or a release, and takes two lines.
func (h busyHistory) write(out *bufio.Writer, operations int) (size int) {
	const clients = 200
	now, rounds, permits := int64(1_800_000_000e9), operations/2/clients, h.together
	if h.readers {
		permits = 1
	}
	for round := range rounds {
		together, illegal := h.together, h.failsLate && round == rounds-1
		if illegal {
			together = clients
		}
		emit := func(first, end int, kind, f string) {
			for client := first; client < end; client++ {
				turn, more := round*clients+client, ""
				switch {
				case kind == "ok" && f == "acquire":
					more = fmt.Sprintf(h.hold, turn, round/10*clients+client)
				case kind == "ok":
				case h.readers && client >= h.together:
					more = fmt.Sprintf(h.invoke, "shared", permits)
				default:
					more = fmt.Sprintf(h.invoke, "exclusive", permits)
				}
				if now += 12_345; illegal {
					turn = 0
				}
				n, _ := fmt.Fprintf(out, h.line+"\n", now, client, kind, f, turn*7919%h.locks, more) // Flush has the error
				size += n
			}
		}
		emit(0, clients, "invoke", "acquire")
		for first, count := 0, 0; first < clients; first += count {
			if count = together; h.readers && first < h.together && !illegal {
				count = 1
			}
			emit(first, first+count, "ok", "acquire")
			emit(first, first+count, "invoke", "release")
			emit(first, first+count, "ok", "release")
		}
	}
	return size
}
