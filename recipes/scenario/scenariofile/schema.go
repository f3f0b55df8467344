package scenariofile

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/names"
)

// The YAML and JSON decoders silently accept a null, a repeated key or a fraction for a count, and word their errors in terms of Go
// types. So each reader first checks a file against the schema that the json tags give.

// maxDepth bounds nesting, at several times what either format needs.
const maxDepth = 16

var errTooDeep = fmt.Errorf("lists and keys nest more than %d deep", maxDepth)

// position is a place in a file, with the type that belongs there.
type position struct {
	path  string
	typ   reflect.Type
	depth int
	// key is the last one in path. optional is set if a zero there reads as if the key were left out.
	key      string
	optional bool
}

func (p position) errorf(format string, args ...any) error {
	if p.path == "" {
		return fmt.Errorf(format, args...)
	}
	return field.Errorf(p.path, format, args...)
}

func (p position) item(i int) position {
	return position{path: fmt.Sprintf("%s[%d]", p.path, i), typ: p.typ.Elem(), depth: p.depth + 1}
}

// entry looks up a key in any letter case. seen holds the keys that came before it.
func (p position) entry(word string, seen map[string]bool) (position, error) {
	if p.typ.Kind() == reflect.Map {
		return position{path: p.path + "." + word, typ: p.typ.Elem(), depth: p.depth + 1}, nil
	}
	keys := keysOf(p.typ)
	i, err := names.Index("key", word, keys.names)
	if err != nil {
		for _, inner := range keys.positions {
			if inner.typ.Kind() == reflect.Struct && slices.Contains(keysOf(inner.typ).names, strings.ToLower(word)) {
				return p, p.errorf("unknown key %q; it belongs under %q", word, inner.key)
			}
		}
		return p, p.errorf("%w", err)
	}
	entry := keys.positions[i]
	if seen[entry.key] {
		return p, p.errorf("the key %q is given twice", entry.key)
	}
	seen[entry.key] = true
	entry.path, entry.depth = strings.TrimPrefix(p.path+"."+entry.key, "."), p.depth+1
	return entry, nil
}

type keys struct {
	names     []string
	positions []position
}

// keysByType caches the parsed tags, which every step of a long counterexample needs.
var keysByType sync.Map

func keysOf(t reflect.Type) *keys {
	if known, ok := keysByType.Load(t); ok {
		return known.(*keys)
	}
	k := &keys{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Type.Kind() == reflect.Pointer {
			f.Type = f.Type.Elem()
		}
		if options == "string" {
			f.Type, options = reflect.TypeFor[string](), ""
		}
		if name != "" && name != "-" {
			k.names = append(k.names, name)
			k.positions = append(k.positions, position{key: name, typ: f.Type, optional: options != ""})
		}
	}
	keysByType.Store(t, k)
	return k
}

func (p position) isDuration() bool { return p.typ == reflect.TypeFor[time.Duration]() }

// isText reports whether the value is written as a string, whatever it is in Go.
func (p position) isText() bool {
	return p.typ.Kind() == reflect.String || p.typ == reflect.TypeFor[[]byte]() ||
		reflect.PointerTo(p.typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// mismatch says that the file has found where it should have the place's type.
func (p position) mismatch(found string) error {
	wanted := "a whole number"
	switch kind := p.typ.Kind(); {
	case p.isText():
		wanted = "a string"
	case strings.HasSuffix(p.path, "max-memory"):
		wanted = "a whole number of MiB"
	case kind == reflect.Struct:
		wanted = fmt.Sprintf("keys, such as %q", keysOf(p.typ).names[0])
	case kind == reflect.Map:
		wanted = "keys"
	case kind == reflect.Slice:
		wanted = "a list"
	case kind == reflect.Bool:
		wanted = "true or false"
	}
	return p.errorf("expected %s, and found %s", wanted, found)
}
