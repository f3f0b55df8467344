package simtest_test

import (
	"sync"
	"testing"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/recipes/locks"
	"github.com/zksim/zksim/sim/simtest"
)

func TestExplore(t *testing.T) {
	isolate(t, 1)
	simtest.Explore(t, locks.Textbook(), simtest.Faults(faults.Expire), simtest.MaxFaults(2))

	fake := &fakeTB{TB: t}
	var test sync.WaitGroup
	test.Go(func() { simtest.Explore(fake, locks.Textbook()) })
	test.Wait()
	find(t, `\AFAIL  orphan: `, fake.errors)
	find(t, `saved:  \S+`, fake.errors)
}
