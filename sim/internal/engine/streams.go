package engine

import "github.com/zksim/zksim/internal/choice"

// The streams of a run's choices. A saved counterexample may name them, so they must keep their numbers.
const (
	timingsStream = iota
	faultsStream
	serversStream
	firstClientStream
)

// Others count down from -2, since runconfig varies a scenario with -1.
const (
	// rolesStream is never drawn from. A change at a client's number gives it the streams of another number.
	rolesStream = -2 - iota
	paceStream
	lingerStream
)

// streams are one client's choices.
type streams struct {
	// workload has the lengths of holds and pauses, and how the lock is used. stalls has how long each call is held up.
	// library has the order of the servers and the races inside the client library. recipe has the lock's own draws.
	workload, stalls, library, recipe choice.Stream
}

func firstStreamOf(role int) int { return firstClientStream + 4*(role-1) }

func streamsOf(source *choice.Source, client int) streams {
	first := firstStreamOf(roleOf(source, client))
	return streams{source.Stream(first), source.Stream(first + 1), source.Stream(first + 2), source.Stream(first + 3)}
}

// FaultChoices is the stream for a caller that draws a seed's faults in its own way.
func FaultChoices(seed int64) *choice.Stream {
	return new((&choice.Source{Seed: seed}).Stream(faultsStream))
}
