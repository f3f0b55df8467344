package jute_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/zk/jute"
	"github.com/zksim/zksim/internal/zk/znode"
)

var operations = []znode.Request{
	{Op: znode.Create, Path: "/a", Data: []byte("x"), Flags: zk.FlagEphemeralSequential},
	{Op: znode.Create, Path: "/a", Flags: zk.FlagContainer},
	{Op: znode.Delete, Path: "/a", Version: -1},
	{Op: znode.SetData, Path: "/a", Data: []byte{}, Version: 7},
	{Op: znode.Exists, Path: "/a", Watch: true},
	{Op: znode.GetData, Path: "/a"},
	{Op: znode.GetChildren, Path: "/"},
	{Op: znode.Sync, Path: "/"},
	{Op: znode.RemoveWatches, Path: "/a", Flags: znode.AnyWatchers},
	{Op: znode.SetWatches, Watches: &znode.WatchList{Since: 9, Data: []string{"/a"}, Child: []string{"/b", "/c"}}},
	{Op: znode.Multi, Ops: []znode.Request{{Op: znode.Check, Path: "/", Version: -1}, {Op: znode.Create, Path: "/b"}}},
	{Op: znode.CloseSession},
}

func request(operation znode.Request) *jute.Request {
	return jute.NewRequest(1, operation, zk.WorldACL(zk.PermAll))
}

func TestRequestsSurviveTheWireOnlyWhole(t *testing.T) {
	for _, operation := range operations {
		body := request(operation).Append(nil)[4:]
		var got jute.Request
		if err := got.Decode(body); err != nil || !got.Equal(&operation) || !bytes.Equal(got.Append(nil)[4:], body) {
			t.Errorf("%v comes back as %v, with error %v", &operation, &got.Request, err)
		}
		for n := range len(body) {
			if err := new(jute.Request).Decode(body[:n]); !errors.Is(err, jute.ErrGarbled) {
				t.Errorf("the first %d bytes of %v give error %v", n, &operation, err)
			}
		}
	}
}

func TestARefusedMultiIsAnsweredAsZooKeeperDoes(t *testing.T) {
	multi := request(znode.Request{Op: znode.Multi, Ops: operations[:1]})
	// What 3.8.0 sent after the reply's header, for a create with a TTL.
	const want = "ffffffff00fffffffafffffffaffffffff01ffffffff"
	reply := jute.Reply{Reply: znode.Reply{Results: []znode.Reply{{Err: znode.Unimplemented}}}}
	if got := hex.EncodeToString(reply.Append(nil, multi)[16:]); got != "00000000"+want {
		t.Errorf("got %s, want no error and then %s", got, want)
	}
}

func TestAnOversizedPacketIsRefusedByItsLength(t *testing.T) {
	for _, prefix := range []string{"\x00\x10\x00\x00", "\xff\xff\xff\xff"} {
		_, readErr := jute.ReadPacket(strings.NewReader(prefix), jute.MaxRequest)
		if _, _, err := jute.CutPacket([]byte(prefix)); !errors.Is(err, jute.ErrGarbled) || !errors.Is(readErr, jute.ErrGarbled) {
			t.Errorf("%q gives errors %v and %v", prefix, err, readErr)
		}
	}
}

// FuzzDecode gives a body to every decoder. A request that is accepted must settle into one form.
func FuzzDecode(f *testing.F) {
	f.Add((&jute.Hello{Timeout: time.Second, Password: make([]byte, 16)}).Append(nil)[4:])
	f.Add(jute.Notification(znode.Event{Type: znode.NodeDeleted, Path: "/a"}).Append(nil, nil)[4:])
	for _, operation := range operations {
		f.Add(request(operation).Append(nil)[4:])
		reply := jute.Reply{Xid: 1, Reply: znode.Reply{Node: znode.Empty().Find("/"), Results: make([]znode.Reply, len(operation.Ops))}}
		f.Add(reply.Append(nil, request(operation))[4:])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second jute.Request
		errs := []error{first.Decode(body), new(jute.Hello).Decode(body), new(jute.Welcome).Decode(body)}
		for _, operation := range operations {
			errs = append(errs, new(jute.Reply).Decode(body, request(operation)))
		}
		for _, err := range errs {
			if err != nil && !errors.Is(err, jute.ErrGarbled) {
				t.Fatal(err)
			}
		}
		if errs[0] != nil {
			return
		}
		packet := first.Append(nil)
		if err := second.Decode(packet[4:]); err != nil || !second.Equal(&first.Request) || !bytes.Equal(second.Append(nil), packet) {
			t.Fatalf("%v comes back as %v, with error %v", &first.Request, &second.Request, err)
		}
	})
}
