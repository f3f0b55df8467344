package ensemble_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// recording is testdata/conformance.json: what a real ensemble answered over raw sockets.
type recording struct {
	Server     string
	TickTimeMs int
	Servers    int
	Leader     ensemble.ID
	Cases      []recordedCase
}

// recordedCase starts from an empty tree, with its Sessions already open.
type recordedCase struct {
	Name, Note string
	// UnorderedDeletes lets the paths of NodeDeleted events swap places.
	UnorderedDeletes bool
	Sessions         map[string]handshake
	Steps            []step
}

type handshake struct {
	Server    ensemble.ID
	TimeoutMs int
}

// step is one thing that session S does. Every server catches up before the next.
type step struct {
	S string
	operation
	handshake
	// ZxidAhead inflates the last seen zxid of a reconnect.
	ZxidAhead znode.Zxid
	// Via is "old" for the socket that a reconnect left open.
	Via                                     string
	DataWatches, ExistWatches, ChildWatches []string
	Want                                    outcome
}

type operation struct {
	Op, Path, Data, Mode string
	Version              *int32
	Watch                bool
	Ops                  []operation
}

// outcome is all that a step shows. Zxids count from the start of the case.
type outcome struct {
	Err               znode.Code
	Zxid              *int64             `json:",omitzero"`
	Path              string             `json:",omitzero"`
	Data              *string            `json:",omitzero"`
	Children          []string           `json:",omitzero"` // sorted
	Stat              *stat              `json:",omitzero"`
	Results           []outcome          `json:",omitzero"`
	TimeoutMs         int64              `json:",omitzero"`
	EventsBeforeReply []event            `json:",omitempty"`
	Events            map[string][]event `json:",omitempty"` // the rest, by session
}

type stat struct {
	Czxid, Mzxid, Pzxid                        int64
	Version, Cversion, DataLength, NumChildren int32
	EphemeralOwner                             string // a session's name
}

type event struct{ Type, Path string }

func (e *event) UnmarshalJSON(text []byte) error {
	var pair []string
	if err := json.Unmarshal(text, &pair); err != nil || len(pair) != 2 {
		return fmt.Errorf("%s is not [type, path]", text)
	}
	*e = event{pair[0], pair[1]}
	return nil
}

// readRecording refuses unknown keys, so that no expectation is skipped.
func readRecording(t *testing.T) recording {
	text, err := os.ReadFile("testdata/conformance.json")
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var r recording
	if err := decoder.Decode(&r); err != nil {
		t.Fatal(err)
	}
	return r
}

var createModes = map[string]int32{
	"": zk.FlagPersistent, "ephemeral": zk.FlagEphemeral, "container": zk.FlagContainer,
	"persistent_sequential": zk.FlagSequence, "ephemeral_sequential": zk.FlagEphemeralSequential,
}

func (o operation) request(t *testing.T) znode.Request {
	flags, known := createModes[o.Mode]
	if !known {
		t.Fatalf("unknown create mode %q", o.Mode)
	}
	request := znode.Request{Path: o.Path, Data: []byte(o.Data), Flags: flags, Watch: o.Watch, Version: znode.AnyVersion}
	if err := request.Op.UnmarshalText([]byte(o.Op)); err != nil {
		t.Fatal(err)
	}
	if o.Version != nil {
		request.Version = *o.Version
	}
	for _, op := range o.Ops {
		request.Ops = append(request.Ops, op.request(t))
	}
	return request
}

// canonical is the text by which two outcomes are compared.
func (o outcome) canonical(t *testing.T, unorderedDeletes bool) string {
	if unorderedDeletes {
		for _, events := range o.Events {
			sortDeletes(events)
		}
	}
	text, err := json.Marshal(o)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// sortDeletes orders the paths of the NodeDeleted events, and moves no other event.
func sortDeletes(events []event) {
	var places []int
	var paths []string
	for i, e := range events {
		if e.Type == znode.NodeDeleted.String() {
			places, paths = append(places, i), append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	for i, place := range places {
		events[place].Path = paths[i]
	}
}
