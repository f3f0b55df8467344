//go:build live

package simtest_test

import (
	"testing"

	"github.com/zksim/zksim/internal/testkit/short"
	"github.com/zksim/zksim/internal/testkit/zktest"
	"github.com/zksim/zksim/sim/simtest"
)

func init() { short.Thorough = true }

// A child that was built without the tag would not have this test.
func TestChildrenKeepTheBuildTags(t *testing.T) {
	simtest.CheckConn(t, newCareful, simtest.Seeds(1, 20))
}

func TestAFailureIsTriedOnRealServers(t *testing.T) {
	zktest.Need(t)
	newUser(t).runs("on-real-servers", false, `FAIL  exclusion.*real: .*came back in [1-5] of 5 repeats`)
}
