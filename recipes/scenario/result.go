package scenario

import (
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes/scenario/trace"
)

// Result is what an engine found, and what it covered on the way.
type Result struct {
	Scenario Scenario
	Verdict  history.Verdict
	// Reason says why the verdict is inconclusive, or why a merged failure may not be the first.
	Reason string
	// Notes are what else the user should know of it.
	Notes []string
	// FailedSeed is the seed at which a search that failed found the failure that Run shows.
	FailedSeed int64
	// Replayed says what a replay followed, and is empty for a search.
	Replayed ReplayMode
	// Attempts counts the tries of a live replay, or the repeats of an unmodified lock's failure, and
	// Reproduced those that ended as the saved run did.
	Attempts, Reproduced int
	// Real is set when the servers were real ones.
	Real *Real
	// Explored is set by an exhaustive check, in place of the Coverage of runs.
	Explored *Explored
	Coverage
	// Spans are the seeds that a simulated search ran, shard by shard.
	Spans []Span
	// Part is set by the search of one shard.
	Part *Part
	// Failures are the distinct failures, the gravest first, and then in the order in which they were met.
	Failures []Finding
	// Run shows the gravest failure that is not accepted or, if one was asked for, a run that did not fail.
	Run *Run
}

// Real is what live runs ran on.
type Real struct {
	// Local is set for an ensemble that zksim started.
	Local bool
	// LeftOut are the kinds of fault that "all" stands for, but that could not be injected.
	LeftOut []faults.Kind
}

// Explored is what an exhaustive check covered.
type Explored struct {
	// States counts the states of the ensemble. Each stands for every combination
	// of some of the ClientStates, which are those of one client.
	States, ClientStates int64
	// Depth is the most changes to the ensemble in any behaviour that was reached.
	Depth int
	// Faults are the kinds that were modelled. Complete is the largest number of faults for which the search finished, or -1.
	Faults   []faults.Kind
	Complete int
	// Reductions names the state-space reductions that were sound for the recipe, and so were used.
	Reductions []string
	// Sampled names the choices of the recipe that had too many values to try them all.
	Sampled []string
	// StaleOverlaps counts the states in which a holder whose session has ended can overlap another holder.
	StaleOverlaps int64
}

// ReplayMode is what a replay followed.
type ReplayMode string

// The modes.
const (
	FromSeed  ReplayMode = "seed"
	FromSteps ReplayMode = "steps"
	// FromFaults gives clients that run in real time the saved faults, again and again, since they cannot be made to follow steps.
	FromFaults ReplayMode = "faults"
	// Live follows the steps on a real cluster.
	Live ReplayMode = "live"
)

// Run is the full record of one run.
type Run struct {
	Counterexample
	History  []history.Event
	Timeline Timeline
	Blamed   Blame
	// Trace has every message, and is only kept on request.
	Trace []trace.Line
	// Shrunk is set when the run was reduced from a larger failure.
	Shrunk bool
}

// Blame is what a failure is about, so that its page can mark that. A counterexample does not keep it.
type Blame struct {
	// Threads are those whose latest wait or hold is a part of it, and Nodes are paths.
	Threads []string `json:"threads,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
}

// Coverage adds up what a number of runs did.
type Coverage struct {
	Runs int64 `json:"runs"`
	// Contended counts the runs in which one client asked for a lock that another held or wanted.
	Contended int64 `json:"contended"`
	Holds     int64 `json:"holds"`
	// Messages counts those delivered between nodes, Pings among them.
	Messages int64 `json:"messages"`
	Pings    int64 `json:"pings"`
	// StaleOverlaps counts the holds that overlapped another after their session had ended.
	StaleOverlaps       int64         `json:"stale_overlaps"`
	LongestStaleOverlap time.Duration `json:"longest_stale_overlap"`
	Counts
	Placements Placements `json:"placements,omitzero"`
	// Struck counts the faults that really took effect.
	Struck map[faults.Kind]int64 `json:"struck,omitempty"`
	// Digest sums a hash of everything that happened in each run.
	Digest uint64 `json:"digest,string"`
}

// Counts are the costs of a lock that break no property.
type Counts struct {
	// Overruns counts the acquires that returned well after their limit because of a fault.
	Overruns       int64         `json:"overruns,omitempty"`
	LongestOverrun time.Duration `json:"longest_overrun,omitempty"`
	// NodesLeft counts the persistent nodes that clients made, and that were still there at the end of their run.
	NodesLeft int64 `json:"nodes_left,omitempty"`
	// HoldsGivenUp counts those that a lost signal ended, though their session and their node lived on.
	HoldsGivenUp int64 `json:"holds_given_up,omitempty"`
}

// Add adds other's runs to c. The order of adding does not matter.
func (c *Coverage) Add(other *Coverage) {
	c.Runs += other.Runs
	c.Contended += other.Contended
	c.Holds += other.Holds
	c.Messages += other.Messages
	c.Pings += other.Pings
	c.StaleOverlaps += other.StaleOverlaps
	c.LongestStaleOverlap = max(c.LongestStaleOverlap, other.LongestStaleOverlap)
	c.Digest += other.Digest
	c.Overruns, c.LongestOverrun = c.Overruns+other.Overruns, max(c.LongestOverrun, other.LongestOverrun)
	c.Placements.Add(&other.Placements)
	c.NodesLeft += other.NodesLeft
	c.HoldsGivenUp += other.HoldsGivenUp
	for kind, n := range other.Struck {
		c.AddStruck(kind, n)
	}
}

// AddStruck counts n faults of one kind.
func (c *Coverage) AddStruck(kind faults.Kind, n int64) {
	if c.Struck == nil {
		c.Struck = make(map[faults.Kind]int64)
	}
	c.Struck[kind] += n
}

// Timeline records the faults and the changes of leader in a run, so that a failure's page
// can draw them. It is not saved, and a run that was replayed from steps has none.
type Timeline struct {
	Faults []AppliedFault
	// Leaders are in time order.
	Leaders []LeaderChange
}

// AppliedFault is a fault that took effect, with the machines that it hit.
type AppliedFault struct {
	Kind      faults.Kind
	Time, For time.Duration
	// Client is zero if the fault hit only servers.
	Client  int
	Servers []int
}

// LeaderChange is a server starting to serve as leader, or ceasing to.
type LeaderChange struct {
	Time   time.Duration
	Server int
	Leads  bool
}
