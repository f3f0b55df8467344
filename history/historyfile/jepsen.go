package historyfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/zksim/zksim/history"
)

// fenceKey matches, as [bare] leaves it, another name for "token".
var fenceKey = regexp.MustCompile(`^(lock)?fenc(e|ing)(token|id|number)?$`)

// readValue takes from a lock event's "value" what Jepsen's tests put there: an independent key, which names the lock, and a fence.
func (b *builder) readValue(e *history.Event) error {
	value := b.value
	key, inner := independentPair(value)
	if e.F.IsCall() && e.Type == history.Invoke && !b.has(fieldLock) {
		if !b.invoked {
			b.invoked, b.independent = true, key != nil
		} else if b.independent && key == nil {
			return errors.New(`"value" is not a [key value] pair, though the first call's is, so this call's lock is unknown`)
		}
	}
	if b.independent && key != nil && !b.has(fieldLock) {
		name, ok := b.text(key)
		if e.Lock, value = "key "+name.text, inner; !ok {
			e.Lock = "key " + name.raw
		}
		if string(inner) == "false" {
			b.failureSign = fmt.Sprintf(`"value":%s`, b.value)
		}
	}
	if e.F != history.Acquire || e.Type != history.OK || e.HasToken {
		return nil
	}
	fence := b.fence
	if bytes.HasPrefix(value, []byte("{")) {
		for name, inner := range children(value) {
			if k := b.lookUp(name); k.role == roleFence || k.field == fieldToken {
				fence = inner
			}
		}
	}
	if len(fence) > 0 {
		// Hazelcast's fence is zero if there is none.
		if n, ok := wholeNumber(bytes.Trim(fence, `"`)); ok && n != 0 {
			e.Token, e.HasToken = n, true
		}
	}
	return nil
}

// independentPair returns the two items of value, or nils if it is not a pair.
func independentPair(value []byte) (key, inner []byte) {
	if !bytes.HasPrefix(value, []byte("[")) {
		return nil, nil
	}
	items := make([][]byte, 0, 3)
	for _, item := range children(value) {
		if items = append(items, item); len(items) > 2 {
			break
		}
	}
	if len(items) != 2 {
		return nil, nil
	}
	return items[0], items[1]
}

// retire adds a crash for each holder that Jepsen retires, and returns how many. When an operation of any kind ends in "info", Jepsen
// closes that client and never uses its number again.
func retire(events []history.Event) (_ []history.Event, retired int) {
	type process struct {
		holds, last   int
		open, unknown bool
	}
	processes := map[string]*process{}
	for i := range events {
		e := &events[i]
		p := processes[e.Process]
		if p == nil {
			p = &process{}
			processes[e.Process] = p
		}
		switch {
		case e.F == history.Acquire && e.Type == history.OK:
			p.holds++
		case e.F == history.Release && (e.Type == history.OK || e.Type == history.Info):
			p.holds = max(p.holds-1, 0)
		}
		isNotice := e.Judged() && !e.F.IsCall()
		p.last, p.open, p.unknown = i, e.Type == history.Invoke, p.open && e.Type == history.Info && !isNotice
	}
	after := map[int]bool{}
	for name, p := range processes {
		if _, err := strconv.Atoi(name); err == nil && p.unknown && p.holds > 0 {
			after[p.last] = true
		}
	}
	if len(after) == 0 {
		return events, 0
	}
	all := make([]history.Event, 0, len(events)+len(after))
	for i, e := range events {
		if all = append(all, e); after[i] {
			all = append(all, history.Event{
				Time: e.Time, Process: e.Process, Type: history.Info, F: history.Crash, Error: "retired by Jepsen", File: e.File, Line: e.Line,
			})
		}
	}
	return all, len(after)
}
