package historyfile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/history/internal/extra"
)

// lockKey matches, as [bare] leaves it, a key that may name a lock.
var lockKey = regexp.MustCompile(`^(path|resource|mutex|znode|key|name|(zk)?lock)(name|path|key|id|dir)?$`)

// lockKeys lists the keys that may tell locks apart in a history with no "lock". Such a key has a likely name or a path for its
// value, and has several values, and no release has a value that no acquire has.
func lockKeys(events []history.Event) (keys []string) {
	first := slices.IndexFunc(events, func(e history.Event) bool { return e.F == history.Acquire && e.Judged() })
	if first < 0 || events[first].Lock != "" || events[first].Extra == "" {
		return nil
	}
	var finder memberFinder
	finder.add(member{value: []byte(events[first].Extra)})
	for _, m := range finder.take() {
		key := string(bytes.Trim(m.name, `"`))
		if (lockKey.MatchString(bare(key)) || bytes.HasPrefix(m.value, []byte(`"/`))) && tellsLocksApart(events, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func tellsLocksApart(events []history.Event, key string) bool {
	acquired := map[string]bool{}
	for i := range events {
		switch e := &events[i]; {
		case !e.F.IsCall() || e.Type != history.Invoke:
		case e.Lock != "":
			return false
		case e.F == history.Acquire:
			acquired[lockUnder(e, key)] = true
		case !acquired[lockUnder(e, key)] && lockUnder(e, key) != "":
			return false
		}
	}
	return len(acquired) > 1
}

func lockUnder(e *history.Event, key string) string { return extra.LockOf(extra.Value(e.Extra, key)) }

// nameLocks takes each call's lock from the keys on its invoke, or else from its process's call before.
func nameLocks(events []history.Event, keys []string) {
	latest, parts := map[string]string{}, make([]string, len(keys))
	for i := range events {
		e := &events[i]
		if !e.F.IsCall() {
			continue
		}
		for j, key := range keys {
			parts[j] = lockUnder(e, key)
		}
		if e.Type == history.Invoke && (e.F == history.Acquire || !slices.Contains(parts, "")) {
			latest[e.Process] = strings.Join(parts, " ")
		}
		e.Lock = latest[e.Process]
	}
}
