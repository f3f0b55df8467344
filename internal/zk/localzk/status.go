package localzk

import (
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/zk/zkraw"
)

// Mode is what a server is doing.
type Mode int

// The modes.
const (
	Down      Mode = iota
	Looking        // running, but not serving
	Following      // serving as a follower
	Leading        // serving as the leader, or standalone
)

func (m Mode) String() string { return [...]string{"down", "looking", "following", "leading"}[m] }

// Status is what a server says of itself.
type Status struct {
	Mode Mode
	// Zxid is the last that a serving server has applied. A leader's is always of its own epoch.
	Zxid int64
}

const statusTimeout = time.Second

// askStatus sends srvr to a running server. One that gives no answer is not serving.
func askStatus(address string) Status {
	status := Status{Mode: Looking}
	answer, _ := zkraw.Ask(address, "srvr", statusTimeout)
	for line := range strings.Lines(answer) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case key == "Zxid":
			status.Zxid, _ = strconv.ParseInt(value, 0, 64)
		case key == "Mode" && value == "follower":
			status.Mode = Following
		case key == "Mode" && (value == "leader" || value == "standalone"):
			status.Mode = Leading
		}
	}
	return status
}
