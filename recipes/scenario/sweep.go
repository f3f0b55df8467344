package scenario

import (
	"time"

	"github.com/zksim/zksim/history"
)

// Sweep is a scenario measured at every combination of one or two settings.
type Sweep struct {
	// Scenario is what the points have in common, and Notes say in words how they were measured.
	Scenario Scenario
	Notes    []string
	// Axes has the setting along a figure's x axis first, and then the one that makes its series, if any.
	Axes   []Axis
	Points []Point
}

// Axis is a setting, and the values that it takes.
type Axis struct {
	// Name is as on the command line, and Label is for a figure, with the unit.
	Name  string `json:"name"`
	Label string `json:"label"`
	// Values are as the user wrote them. Numbers has the same in the label's unit, or is nil for names.
	Values  []string  `json:"values"`
	Numbers []float64 `json:"numbers,omitempty"`
}

// Point is the measurements of one combination.
type Point struct {
	// At has an index into the values of each axis.
	At []int
	// Real is set for measurements of real servers, which stand beside the simulated ones of the same At.
	Real bool
	Runs int
	// Failed counts the runs in which a property failed, and Property is that of the first.
	Failed   int
	Property history.Property
	// Enough marks the number of servers beyond which more take less than a tenth off the downtime.
	Enough bool
	// Estimates lacks a metric that there was nothing to measure for.
	Estimates map[Metric]Estimate
	// Sites is empty if there is only one, or if they are those of the user's own cluster.
	Sites []SiteShare
	// Warnings say how the point falls short of what was asked for.
	Warnings []string
}

// SiteShare is what stands in one site at a point.
type SiteShare struct {
	Name                        string
	Servers, Observers, Clients int
	// Leaders has the myid of each server here that led when a run began.
	Leaders []int
	// Estimates has the median latencies of the clients here, if other sites have clients too.
	Estimates map[Metric]Estimate
}

// Estimate is a value, and its 95% confidence interval across runs. With one run, Low and High are NaN.
type Estimate struct{ Value, Low, High float64 }

// Metric is a quantity or, if that is a latency, one of its Percentiles.
type Metric struct {
	Quantity   Quantity
	Percentile int
}

// Percentiles are those that each latency has.
func Percentiles() []int { return []int{50, 95, 99} }

// Quantity is something that a sweep measures.
type Quantity struct {
	// Name is for files, and Title for people.
	Name, Title, Unit string
	Latency           bool
}

// The quantities. Those from Availability onwards are measured only under faults.
var (
	WriteLatency    = Quantity{"write", "Write latency", "ms", true}
	ReadLatency     = Quantity{"read", "Read latency", "ms", true}
	AcquireLatency  = Quantity{"acquire", "Acquire latency", "ms", true}
	HandOverLatency = Quantity{"hand-over", "Hand-over latency", "ms", true}
	Throughput      = Quantity{"throughput", "Throughput", "holds/s", false}
	Messages        = Quantity{"messages", "Messages per hand-over", "messages", false}
	WakeUps         = Quantity{"wake-ups", "Wake-ups per hand-over", "events", false}
	Availability    = Quantity{"availability", "Availability", "%", false}
	Failover        = Quantity{"failover", "Failover time", "ms", false}
	StaleOverlap    = Quantity{"stale-overlap", "Longest stale overlap of a run", "ms", false}
)

// The quantities of a scenario with failure rates. Downtime is the sum of FailoverStalls and LostQuorum.
var (
	Downtime       = Quantity{"downtime", "Downtime", "min/year", false}
	FailoverStalls = Quantity{"stalls", "Failover stalls", "min/year", false}
	LostQuorum     = Quantity{"lost-quorum", "Lost quorum", "min/year", false}
	QuorumLosses   = Quantity{"quorum-losses", "Losses of quorum", "per year", false}
)

// Yearly lists those quantities.
func Yearly() []Quantity { return []Quantity{Downtime, FailoverStalls, LostQuorum, QuorumLosses} }

// Quantities lists them in the order in which they are shown.
func Quantities() []Quantity {
	return append(Yearly(), WriteLatency, ReadLatency, AcquireLatency, HandOverLatency, Throughput, Messages, WakeUps, Availability, Failover, StaleOverlap)
}

// Measurement is the length of one run of a sweep, in which the clients take the lock again and again.
type Measurement struct {
	// The run lasts for Window or, if that is zero, until it has measured Holds holds, or more if some client has had none of them.
	Window time.Duration
	Holds  int
	// Spares is how many of the scenario's clients start only as others crash.
	Spares int
}

// Readings are what one such run has measured.
type Readings struct {
	// Clients has an entry for each that starts at once, which its replacements share.
	Clients  []Latencies
	Failover []time.Duration
	// Leader is the myid of the first one.
	Leader int
	// Starts has the time of each hold, from the last one of the warm-up.
	Starts []time.Duration
	// Messages leaves out pings, and WakeUps counts the watch events that reached clients.
	Messages, WakeUps   int64
	LongestStaleOverlap time.Duration
	// Failed is the property that did, if any.
	Failed history.Property
	// Downtime is nil without failure rates.
	Downtime *YearsDowntime
}

// Latencies are the times that one client has seen. A hand-over counts for the client that gets the lock.
type Latencies struct{ Write, Read, Acquire, HandOver []time.Duration }

// YearsDowntime is one run's estimate for an average year: the minutes lost in each way, and how often the quorum is.
type YearsDowntime struct{ Stalls, LostQuorum, QuorumLosses float64 }
