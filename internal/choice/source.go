// Package choice is where a run takes every choice from. The choices come in streams, one for each purpose, and
// each is a function of the seed, its stream and its place in that stream. So a run can be played again up to any
// choice and changed there, and whatever that change does not affect goes on as before.
package choice

import (
	"math/bits"
	"slices"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
)

// Source is the choices of one run: those of a seed, apart from some that have been changed.
type Source struct {
	Seed    int64
	Changes []scenario.Choice
	// Taken, if it is not nil, is added to whenever a Chance comes true. Changing such a choice to 0 makes it false.
	Taken *[]scenario.Choice
}

// Stream is a series of choices.
type Stream struct {
	source *Source
	id     int
	key    uint64
	made   int
	// hasChanges is set if the source changes any choice of this stream.
	hasChanges bool
}

// Stream returns the stream with that number, from its start. A change at index 0, where there is no choice, says how many to skip.
func (s *Source) Stream(id int) Stream {
	skipped, _ := s.Changed(id, 0)
	hasChanges := slices.ContainsFunc(s.Changes, func(change scenario.Choice) bool { return change.Stream == id })
	return Stream{source: s, id: id, key: mix(mix(uint64(s.Seed)) + uint64(id)*step), made: int(skipped), hasChanges: hasChanges}
}

// Changed returns the value to which a choice has been changed, if it has.
func (s *Source) Changed(stream, index int) (value int64, changed bool) {
	for _, change := range s.Changes {
		if change.Stream == stream && change.Index == index {
			return change.Value, true
		}
	}
	return 0, false
}

// Skip is the change that makes the stream start where it is now.
func (s *Stream) Skip() scenario.Choice { return scenario.Choice{Stream: s.id, Value: int64(s.made)} }

// step and mix are those of the generator SplitMix64, whose nth number needs none of those before it.
const step = 0x9e3779b97f4a7c15

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Int64N chooses a number in [0, n), or 0 when n is 0.
func (s *Stream) Int64N(n int64) int64 {
	s.made++
	if s.hasChanges {
		if value, changed := s.source.Changed(s.id, s.made); changed {
			return max(min(value, n-1), 0)
		}
	}
	high, _ := bits.Mul64(mix(s.key+uint64(s.made)*step), uint64(n))
	return int64(high)
}

// Within chooses a duration in [0, d).
func (s *Stream) Within(d time.Duration) time.Duration { return time.Duration(s.Int64N(int64(d))) }

// Chance is true for about percent of a hundred choices.
func (s *Stream) Chance(percent int) bool {
	value := s.Int64N(100)
	taken := value >= int64(100-percent)
	if taken && s.source.Taken != nil {
		*s.source.Taken = append(*s.source.Taken, scenario.Choice{Stream: s.id, Index: s.made, Value: value})
	}
	return taken
}

// Pick chooses one of some options.
func Pick[T any](s *Stream, options ...T) T { return options[s.Int64N(int64(len(options)))] }
