package history

import (
	"fmt"
	"regexp"
	"strings"
)

// lockNode matches the end of a path that the common recipes give to one contender's node.
var lockNode = regexp.MustCompile(`/[^/]*(lock-|lease-|seq-|__r?lock__|__read__|__writ__)\d{10}$`)

// aliases looks for one lock that different processes log under different names, and describes the first that it finds.
func (a *auditor) aliases(locks []usage) string {
	seen, nameless := make(map[string]usage, a.Locks), false
	if id, ok := a.lockIDs[""]; ok {
		nameless = locks[id].first != nil && a.Locks == 2
	}
	for _, u := range locks {
		if u.first == nil {
			continue
		}
		name := strings.TrimRight(strings.ToLower(u.first.name), "/")
		if nameless {
			name = ""
		} else if !u.common {
			name = lockNode.ReplaceAllLiteralString(name, "")
		}
		switch old, ok := seen[name]; {
		case !ok:
			seen[name] = u
		case !old.common && !u.common && old.first.caller == u.first.caller:
		case nameless:
			return fmt.Sprintf(`some acquires have no "lock" and the rest have %q, which makes two locks; name it on all or none`, old.first.name+u.first.name)
		default:
			return fmt.Sprintf(`%q and %q are judged as two locks, and look like one; "lock" is the lock's own path, spelt one way`, old.first.name, u.first.name)
		}
	}
	return ""
}
