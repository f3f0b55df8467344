package gozk

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

type inputLog []string

func (l *inputLog) CallsFailFirst() bool { return false }

func (l *inputLog) Feed(in client.Input) {
	*l = append(*l, map[client.InputKind]string{
		client.Replied: fmt.Sprint(in.ID, ":", in.Err), client.Connected: in.Session.String(),
		client.Disconnected: "disconnected", client.Expired: "expired",
	}[in.Kind])
}

// In a script, the driver catches up at each comma, and at the end.
func TestDriverTellsWhatGoZooKeeperDoes(t *testing.T) {
	for _, test := range []struct {
		profile      recipes.Profile
		script, want string
	}{
		{recipes.Go, "call call up, send send reply send reply", "0x1 sent1 1:OK sent2 2:OK"},
		{recipes.Go, "up, call call send down, up, call send", "0x1 sent1 disconnected 1:ConnectionLoss 2:ConnectionLoss 0x1"},
		{recipes.Go, "up, down, call dial, dial", "0x1 disconnected"},
		{recipes.Go, "up, down, call dial, dial, dial", "0x1 disconnected 1:NoServer"},
		{recipes.Java, "up, down, call dial", "0x1 disconnected"},
		{recipes.Java, "up, down, call dial, dial", "0x1 disconnected 1:ConnectionLoss"},
		{recipes.Java, "up, renewed", "0x1 disconnected expired"},
		{recipes.Java, "up, renewed, open", "0x1 disconnected expired 0x2"},
		{recipes.Kazoo, "up, renewed, call open", "0x1 disconnected expired 1:SessionExpired 0x2"},
	} {
		var (
			log    inputLog
			status Status
			calls  int
		)
		d := NewDriver(client.ProfileOf(test.profile), &log, &status, 3)
		d.Open()
		steps := map[string]func(){
			"open":    d.Open,
			"up":      func() { status.Set(true, 1) },
			"renewed": func() { status.Set(true, 2) },
			"down":    func() { status.Hear(zk.Event{Type: zk.EventSession, State: zk.StateDisconnected}) },
			"dial":    func() { status.Hear(zk.Event{Type: zk.EventSession, State: zk.StateConnecting}) },
			"reply":   func() { d.Finish(Outcome{Reply: &znode.Reply{}}) },
			"call": func() {
				calls++
				d.Submit(&client.Call{Call: znode.Call{Caller: znode.Caller{Call: calls}}})
			},
			"send": func() {
				if call := d.Next(); call != nil {
					log = append(log, fmt.Sprint("sent", call.Caller.Call))
				}
			},
		}
		for part := range strings.SplitSeq(test.script, ",") {
			for word := range strings.FieldsSeq(part) {
				steps[word]()
			}
			for d.Step() {
			}
		}
		if got := strings.Join(log, " "); got != test.want {
			t.Errorf("%s, %q: got %q, want %q", test.profile, test.script, got, test.want)
		}
	}
}
