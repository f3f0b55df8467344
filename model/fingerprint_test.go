package model

import (
	"bytes"
	"reflect"
	"testing"
)

type pair struct {
	a, b    int
	current *int
	x, y    []int
	f       func()
	m       map[int]int
	any     any
}

func encode(p *pair) encoder {
	var e encoder
	e.value(reflect.ValueOf(p))
	return e
}

func TestFingerprintsTellStatesApart(t *testing.T) {
	builders := map[string]func(*pair){
		"zero":           func(*pair) {},
		"a value":        func(p *pair) { p.b = 1 },
		"points at a":    func(p *pair) { p.current = &p.a },
		"points at b":    func(p *pair) { p.current = &p.b },
		"points outside": func(p *pair) { p.current = new(int) },
		"an empty slice": func(p *pair) { p.x = []int{} },
		"two copies":     func(p *pair) { p.x, p.y = []int{1}, []int{1} },
		"a local type":   func(p *pair) { type step int; p.any = step(0) },
		"its namesake":   func(p *pair) { type step int; p.any = step(0) },
		"shared memory":  func(p *pair) { p.x = []int{1}; p.y = p.x },
	}
	keys := map[string]string{}
	for name, build := range builders {
		first, second := &pair{}, &pair{}
		build(first)
		build(second)
		e := encode(first)
		if e.opaque || !bytes.Equal(e.key, encode(second).key) {
			t.Errorf("%s: equal states differ", name)
		}
		if other, taken := keys[string(e.key)]; taken {
			t.Errorf("%q and %q look the same", name, other)
		}
		keys[string(e.key)] = name
	}
}

func TestWhatCannotBeSeenIsOpaque(t *testing.T) {
	hidden := 0
	for name, p := range map[string]*pair{"a closure": {f: func() { hidden++ }}, "a map": {m: map[int]int{}}} {
		if !encode(p).opaque {
			t.Errorf("%s is taken to be known", name)
		}
	}
}
