package historyfile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/zksim/zksim/history"
)

// unifySessions gives one spelling to each numeric session id, because ZooKeeper prints an id in hexadecimal and its clients return
// a number that may be signed.
func (b *builder) unifySessions() error {
	events, first := b.events, map[uint64]*history.Event{}
	// newcomers has the first event of each name that is left.
	var newcomers []*history.Event
	unified := map[string]string{}
	for i := range events {
		e := &events[i]
		if e.Session == "" || !e.Judged() {
			continue
		}
		name, known := unified[e.Session]
		if !known {
			name = e.Session
			if id, ok := sessionID(name, 10); ok {
				first[id] = cmp.Or(first[id], e)
				name = first[id].Session
			}
			if unified[e.Session] = name; name == e.Session {
				newcomers = append(newcomers, e)
			}
		}
		e.Session = name
	}
	for _, e := range newcomers {
		if _, decimal := sessionID(e.Session, 10); decimal && len(e.Session) <= 8 {
			continue // short numbers, such as 10 and 16, are too likely to match by chance
		}
		if id, ok := sessionID(e.Session, 16); ok && first[id] != nil && first[id].Session != e.Session {
			return b.errorAt(placeOf(e), fmt.Errorf(`session %q may be %q of %s, in hexadecimal; if so write "0x" before it, and if not give it another name`,
				e.Session, first[id].Session, b.locate(placeOf(first[id]))))
		}
	}
	return nil
}

// sessionID reads a name as 64 bits, in base unless it has "0x". Languages differ on which side of that a sign goes.
func sessionID(name string, base int) (id uint64, ok bool) {
	digits, negative := strings.CutPrefix(name, "-")
	if len(digits) > 2 && strings.EqualFold(digits[:2], "0x") {
		negative = negative || digits[2] == '-'
		digits, base = strings.TrimPrefix(digits[2:], "-"), 16
	}
	if digits == "" || base == 10 && digits[0] > '9' { // spares the usual name an allocated error
		return 0, false
	}
	id, err := strconv.ParseUint(digits, base, 64)
	if negative {
		id = -id
	}
	return id, err == nil
}
