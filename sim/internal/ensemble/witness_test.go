package ensemble_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// TestWitness shows a witness true replies and events, in right and wrong orders.
func TestWitness(t *testing.T) {
	const late = "a reply at 1:2 came before the event NodeCreated /a of 1:2"
	tests := []struct{ name, shown, breach string }{
		{"reads move forwards", "before before after", ""},
		{"a read goes back", "after before", "session 0x100000000000001 reads backwards, from 1:2 to 1:1"},
		{"a read goes back on a new connection", "after reconnect before", "session 0x100000000000001 reads backwards"},
		{"the event comes first", "watch event after", ""},
		{"the data comes first", "watch after event", late},
		{"only another event comes", "watch other-event after", late},
		{"a stale read owes no event", "watch before", ""},
		{"a watch dies with its connection", "watch reconnect after", ""},
		{"a restored watch fires", "watch restore setWatches event after", ""},
		{"a restored watch fires ahead of the reply", "watch restore event setWatches after", ""},
		{"a restored watch stays silent", "watch restore setWatches after", late},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newUncheckedCluster(zooCfg(3, time.Second), 1, 0)
			sights := sightsOfACreate(c)
			for name := range strings.FieldsSeq(test.shown) {
				sights[name]()
			}
			wantBreach(t, c, test.breach)
		})
	}
}

// sightsOfACreate creates /a, and returns by name the things that one witness can be shown.
func sightsOfACreate(c *cluster) map[string]func() {
	c.Boot()
	conn, w := c.open(1), ensemble.Witness{}
	w.Reset(c.Ensemble)
	reply := func(request znode.Request) func() {
		call := conn.Send(request)
		c.wait(settle)
		return func() { w.Replied(call) }
	}
	return map[string]func(){
		"before":      reply(znode.Request{Op: znode.Exists, Path: "/a"}),
		"watch":       reply(znode.Request{Op: znode.Exists, Path: "/a", Watch: true}),
		"setWatches":  reply(znode.Request{Op: znode.SetWatches, Watches: &znode.WatchList{Exist: []string{"/a"}}}),
		"after":       reply(znode.Request{Op: znode.Create, Path: "/a"}),
		"event":       func() { w.Notified(znode.Event{Type: znode.NodeCreated, Path: "/a"}) },
		"other-event": func() { w.Notified(znode.Event{Type: znode.NodeCreated, Path: "/b"}) },
		"reconnect":   func() { w.Reconnected(false) },
		"restore":     func() { w.Reconnected(true) },
	}
}
