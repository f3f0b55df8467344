package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/sim/internal/ensemble"
)

// otherWords are the rest of ZooKeeper's four-letter commands.
var otherWords = strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr srst stat stmk wchc wchp wchs")

// answer is a server's reply to a four-letter command.
func (e *Ensemble) answer(id ensemble.ID, word string) string {
	switch server := e.service.Server(id); {
	case server.Role() == ensemble.Down:
		return ""
	case word == "ruok":
		return "imok"
	case word == "srvr" && !server.Serving():
		return "This ZooKeeper instance is not currently serving requests\n"
	case word == "srvr":
		return e.describe(server)
	case slices.Contains(otherWords, word):
		return word + " is not executed because it is not in the whitelist.\n"
	default:
		return ""
	}
}

// Clients parse the version and the date, so both are there: the release that is modelled, and when it was started.
const srvrFormat = `Zookeeper version: 3.8.0-zksim, built on %s
Latency min/avg/max: %d/%.4f/%d
Received: %d
Sent: %d
Connections: %d
Outstanding: %d
Zxid: %#x
Mode: %s
Node count: %d
`

func (e *Ensemble) describe(server *ensemble.Server) string {
	mode := "follower"
	if len(e.listeners) == 1 {
		mode = "standalone"
	} else if server.Role() == ensemble.Leading {
		mode = "leader"
	}
	t := e.service.Traffic(server.ID())
	// ZooKeeper counts the connection that asks, and the root under both of its names.
	return fmt.Sprintf(srvrFormat, e.started.UTC().Format("01/02/2006 15:04 MST"),
		t.Fastest.Milliseconds(), 1000*t.Total.Seconds()/float64(max(t.Answered, 1)), t.Slowest.Milliseconds(),
		t.Received, t.Sent, t.Connections+1, t.Outstanding, int64(server.Zxid()), mode, server.Tree().Size()+1)
}
