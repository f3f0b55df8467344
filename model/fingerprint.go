package model

import (
	"encoding/binary"
	"math"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

// encoder writes values to key, so that two keys are equal only if the values are equal and share
// memory in the same way. It sets opaque if it meets a value that it cannot see into, such as a closure or a map.
type encoder struct {
	key    []byte
	spans  []span
	opaque bool
	// constants, if set, knows the values that outlive an execution.
	constants *constants
}

// span is the memory behind a pointer or a slice.
type span struct {
	start, size uintptr
	of          reflect.Type
}

// locate writes how a span overlaps those before it, and reports whether it is one of them.
func (e *encoder) locate(s span) (known bool) {
	for i, earlier := range e.spans {
		if s.start < earlier.start+earlier.size && earlier.start < s.start+s.size {
			e.number(uint64(i + 1))
			e.number(uint64(s.start - earlier.start))
			known = known || s == earlier
		}
	}
	e.number(0)
	if !known {
		e.spans = append(e.spans, s)
	}
	return known
}

func (e *encoder) number(n uint64) { e.key = binary.AppendUvarint(e.key, n) }

func (e *encoder) numbers(all ...int) {
	for _, n := range all {
		e.number(uint64(n))
	}
}

// request is value for a request that a recipe has made, and is far quicker.
func (e *encoder) request(r *znode.Request) {
	e.numbers(int(r.Op), int(r.Flags), int(r.Version), len(r.Ops), len(r.Data))
	e.flag(r.Watch)
	e.flag(r.Data == nil)
	e.text(r.Path)
	e.key = append(e.key, r.Data...)
	for i := range r.Ops {
		e.request(&r.Ops[i])
	}
}

func (e *encoder) flag(set bool) {
	if e.key = append(e.key, 0); set {
		e.key[len(e.key)-1] = 1
	}
}

// hasSeen reports whether the target of a pointer lies in memory that has been encoded.
func (e *encoder) hasSeen(pointer reflect.Value) bool {
	at := pointer.Pointer()
	return slices.ContainsFunc(e.spans, func(s span) bool { return s.start <= at && at < s.start+s.size })
}

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	e.key = append(e.key, s...)
}

// present writes whether v is nil, and reports whether there is more to write.
func (e *encoder) present(v reflect.Value) bool {
	e.flag(!v.IsNil())
	return !v.IsNil()
}

func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		e.flag(v.Bool())
	case v.CanInt():
		e.number(uint64(v.Int()))
	case v.CanUint():
		e.number(v.Uint())
	case v.CanFloat():
		e.number(math.Float64bits(v.Float()))
	case kind == reflect.String:
		e.text(v.String())
	case kind == reflect.Struct:
		for _, i := range stateFields(v.Type()) {
			e.value(v.Field(i))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		// The engine's own slices never share memory, and it treats nil and empty alike.
		if element := v.Type().Elem(); kind == reflect.Slice && !isEngineType(element) && e.present(v) {
			e.locate(span{v.Pointer(), uintptr(v.Cap()) * element.Size(), v.Type()})
		}
		e.number(uint64(v.Len()))
		for i := range v.Len() {
			e.value(v.Index(i))
		}
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		e.opaque = true
	case e.present(v):
		e.reference(v)
	}
}

func (e *encoder) reference(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		e.number(uint64(reflect.ValueOf(v.Elem().Type()).Pointer())) // two types can have one name
		e.value(v.Elem())
	case reflect.Pointer:
		switch {
		case e.locate(span{v.Pointer(), v.Type().Elem().Size(), v.Type()}):
		case e.constants.has(v):
			e.text("constant")
			e.number(uint64(v.Pointer()))
		default:
			e.text("")
			e.value(v.Elem())
		}
	case reflect.Func:
		e.number(uint64(v.Pointer()))
		e.opaque = e.opaque || !plainFunction(v.Pointer())
	default:
		e.opaque = true
	}
}

// constants recognizes what a recipe has built once for all its runs, such as its configuration, by
// seeing the same address in two executions. Such a value cannot change, so its address stands for its contents.
type constants struct {
	// execution is the number of the current execution.
	execution int
	// first keeps the first few values of each type alive, so that no other value gets their addresses.
	first map[reflect.Type][]sighting
}

type sighting struct {
	pointer   reflect.Value
	execution int
}

func (c *constants) has(pointer reflect.Value) bool {
	const kept = 8
	t := pointer.Type()
	// The engine reuses its memory, so a repeated address proves nothing about its own values, or the latches in them.
	if c == nil || isEngineType(t.Elem()) || t == reflect.TypeFor[*recipes.Latch]() {
		return false
	}
	for _, seen := range c.first[t] {
		if seen.pointer.Pointer() == pointer.Pointer() {
			return seen.execution != c.execution
		}
	}
	if len(c.first[t]) < kept {
		// The reflect.Value of a field changes when the field does, so take the target's address afresh.
		c.first[t] = append(c.first[t], sighting{pointer.Elem().Addr(), c.execution})
	}
	return false
}

func isEngineType(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return client.IsEngine(t.PkgPath())
}

var fieldCache, functionCache sync.Map

// stateFields leaves out the fields that the engine has marked as not being state.
func stateFields(t reflect.Type) []int {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]int)
	}
	var fields []int
	for i := range t.NumField() {
		if t.Field(i).Tag.Get("state") != "-" || !isEngineType(t) {
			fields = append(fields, i)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// closureName matches the compiler's names for function literals and method values.
var closureName = regexp.MustCompile(`\.func\d|-fm$|\.\d+$|^reflect\.`)

// plainFunction reports whether the function at address is not a closure, and so has no hidden state.
func plainFunction(address uintptr) bool {
	if cached, ok := functionCache.Load(address); ok {
		return cached.(bool)
	}
	plain := !closureName.MatchString(runtime.FuncForPC(address).Name())
	functionCache.Store(address, plain)
	return plain
}
