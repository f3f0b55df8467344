package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"olympos.io/encoding/edn"
)

// decodeEDN feeds b from a stream of maps, or of vectors or lists of them. An error
// comes with its line.
//
// The library reports no positions, so it is given one event at a time, and what
// lies between events is skipped here.
func decodeEDN(text *bufio.Reader, lines *lineCounter, b *builder) (line int, err error) {
	here := func() int { return lines.at(lines.read - int64(text.Buffered())) }
	vector := 0 // the line of the open vector, if any
	for {
		next, _ := text.Peek(2)
		switch line = here(); {
		case len(next) == 0 && vector != 0:
			return vector, errors.New("the file is cut off: this vector is never closed")
		case len(next) == 0:
			return 0, nil
		case next[0] == ';':
			_, _ = text.ReadString('\n') // the end of the text is noticed above
			continue
		case strings.IndexByte(" \t\r\n,", next[0]) >= 0:
		case (next[0] == '[' || next[0] == '(') && vector == 0:
			vector = line
		case (next[0] == ']' || next[0] == ')') && vector != 0:
			vector = 0
		default:
			discarded := string(next) == "#_"
			if discarded {
				_, _ = text.Discard(len(next))
			}
			var value any
			if err := edn.NewDecoder(text).Decode(&value); err != nil {
				if rest, _ := text.Peek(1); len(rest) == 0 && isEndOfEDN(err) {
					return line, errCutOff
				}
				return line, badSyntax("EDN", err, line, here())
			}
			if !discarded {
				if err := addEDN(b, value, line); err != nil {
					return line, err
				}
			}
			continue
		}
		_, _ = text.Discard(1)
	}
}

// isEndOfEDN tells a lack of input from bad input. The library has no error value for it.
func isEndOfEDN(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "no more tokens") || strings.Contains(text, "unexpected end")
}

// addEDN gives b an event as the JSON that means the same, so that both formats
// pass through one set of rules.
func addEDN(b *builder, value any, line int) error {
	members, ok := plain(value).(map[string]any)
	if !ok {
		return fmt.Errorf("expected an event in braces, found %.40s", fmt.Sprint(value))
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		// The library replaces bad bytes, which could make two names one.
		if s, ok := members[name].(string); ok && strings.ContainsRune(s, utf8.RuneError) &&
			(strings.EqualFold(name, "process") || strings.EqualFold(name, "lock")) {
			return fmt.Errorf("%q is not valid UTF-8", name)
		}
		raw, err := json.Marshal(members[name])
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		b.set(b.key(appendString(nil, name)), raw)
	}
	return b.end(line)
}

// plain turns a decoded EDN value into one that JSON can express: keywords and
// symbols become strings, sets become arrays, and tags are dropped.
func plain(value any) any {
	switch v := value.(type) {
	case edn.Tag:
		return plain(v.Value)
	case *any: // how the library keeps a collection that is used as a key
		return plain(*v)
	case big.Int:
		return &v
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = plain(element)
		}
		return list
	case map[any]bool:
		set := make([]any, 0, len(v))
		for element := range v {
			set = append(set, plain(element))
		}
		slices.SortFunc(set, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return set
	case map[any]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[fmt.Sprint(plain(name))] = plain(member)
		}
		return object
	case edn.Keyword:
		return string(v)
	}
	return value
}
