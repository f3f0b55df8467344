package historyfile

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

const flatLine = `{"time": -10.25, "process":0,"f" : "a b", "x":null, "y":true,"z":false }`

// agreesWithDecoder reports whether flatObject takes text, and fails the test if the general decoder would see something else.
func agreesWithDecoder(t *testing.T, text []byte) (taken bool) {
	got, length := flatObject(nil, text)
	if length == 0 {
		return false
	}
	if value, _ := firstValue(text); len(value) != length || !json.Valid(value) {
		t.Fatalf("%q: took %d bytes, and the decoder %d", text, length, len(value))
	}
	var want []member
	for name, value := range children(text[:length]) {
		want = append(want, member{name: name, value: value})
	}
	if !slices.EqualFunc(got, want, func(a, b member) bool { return bytes.Equal(a.name, b.name) && bytes.Equal(a.value, b.value) }) {
		t.Fatalf("%q: got %v, want %v", text, got, want)
	}
	return true
}

func TestAFlatObjectIsSplitAsTheDecoderWould(t *testing.T) {
	line := []byte(flatLine)
	if !agreesWithDecoder(t, line) {
		t.Error("a flat object is left to the decoder")
	}
	for at := range line {
		agreesWithDecoder(t, line[:at])
		agreesWithDecoder(t, slices.Concat(line[:at], line[at+1:]))
		for c := range 256 {
			agreesWithDecoder(t, slices.Concat(line[:at], []byte{byte(c)}, line[at:]))
			agreesWithDecoder(t, slices.Concat(line[:at], []byte{byte(c)}, line[at+1:]))
		}
	}
}

func FuzzFlatObject(f *testing.F) {
	f.Add([]byte(flatLine))
	f.Fuzz(func(t *testing.T, text []byte) { agreesWithDecoder(t, text) })
}
