// Package extra looks into the keys of an event that have no meaning in the format.
package extra

import (
	"regexp"
	"strings"
)

// Value returns the first string or number that has this key, at any depth of a compact JSON object. It has no quotes, and is empty
// if there is none.
func Value(object, key string) string {
	_, rest, _ := strings.Cut(object, `"`+key+`":`)
	if text, quoted := strings.CutPrefix(rest, `"`); quoted {
		text, _, _ = strings.Cut(text, `"`)
		return text
	}
	return rest[:max(strings.IndexAny(rest, ",[]{}"), 0)]
}

// contenderNode matches the end of a path that the common recipes give to one contender's node.
var contenderNode = regexp.MustCompile(`/[^/]*(lock-|lease-|seq-|__r?lock__|__read__|__writ__)\d{10}$`)

// LockOf returns the path of the lock if path is that of a contender's node, and else path itself.
func LockOf(path string) string {
	if n := len(path); n < 10 || strings.Trim(path[n-10:], "0123456789") != "" { // spares most paths the slow match
		return path
	}
	return contenderNode.ReplaceAllLiteralString(path, "")
}
