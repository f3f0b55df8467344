package client_test

import (
	"errors"
	"testing"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/recipes"
)

// offline is a host that never connects, and whose timers never fire.
type offline struct{ sent int }

func (h *offline) Send(*client.Call)               { h.sent++ }
func (*offline) Open()                             {}
func (*offline) SetTimer(*client.Timer)            {}
func (*offline) Draw(client.DrawKind, int64) int64 { return 0 }

func TestCuratorSendsNothingIfInterruptedWhileItWaitsForAConnection(t *testing.T) {
	var (
		host      offline
		pool      client.Pool
		interrupt recipes.Latch
		p         *client.Process
		err       error
	)
	defer pool.Close()
	p = client.NewProcess(1, client.ProfileOf(recipes.Curator), &host, &pool, func() {
		err = p.Handle().Interruptibly(&interrupt, func() error { return p.Handle().Delete("/a", -1) })
	})
	defer p.Stop()
	p.Feed(&client.Input{Kind: client.Start})
	interrupt.Fire()
	p.Wake()
	if !errors.Is(err, recipes.ErrCancelled) || host.sent != 0 || len(p.Timers()) != 0 {
		t.Errorf("got %v, with %d calls sent and %d timers left", err, host.sent, len(p.Timers()))
	}
}
