package shrink

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/story"
	"github.com/zksim/zksim/recipes/scenario"
)

// size is how hard a failure is to read.
type size struct {
	scenario.Size
	// outranked is 1 if the run also has a graver failure, which is the one that its history shows.
	outranked int
	// races is 1 if the plan has an overtaken-write. The leader's race is rare in practice, so any run without it counts as smaller.
	races int
	// stalls are the long gaps between a client's calls, which a reader must follow as if they were faults.
	stalls int
	// bulk is the number of steps, with a few more for each line of the story.
	bulk int
	// setting is the scenario's clients, threads and rounds together, and length the run's, as a power of two.
	setting, length int
	// lasting is the time for which the faults last.
	lasting       time.Duration
	firstSequence int32
	firstZxid     int64
}

func isRace(f faults.Fault) bool { return f.Kind == faults.OvertakenWrite }

func sizeOf(record *scenario.Run) size {
	c := &record.Scenario
	s := size{Size: record.Size(), setting: c.Clients + c.Threads + c.Rounds, firstSequence: c.FirstSequence, firstZxid: c.FirstZxid}
	if slices.ContainsFunc(record.Faults, isRace) {
		s.races = 1
	}
	for _, f := range record.Faults {
		s.lasting += f.At + f.For + f.By
	}
	for i := range record.Steps {
		step := &record.Steps[i]
		if s.length = bits.Len64(uint64(step.Time / time.Second)); step.Stall {
			s.stalls++
		}
	}
	return s
}

// measureStory completes a failure's size with what takes longest to work out.
func (f *failure) measureStory() *failure {
	f.size.bulk = f.size.Steps + 4*len(story.Lines(f.steps))
	return f
}

// compareMain compares by what matters most.
func (a size) compareMain(b size) int {
	return cmp.Or(a.outranked-b.outranked, a.races-b.races, a.Clients-b.Clients, a.Faults-b.Faults, a.stalls-b.stalls)
}

func (a size) less(b size) bool {
	return cmp.Or(
		a.compareMain(b), a.bulk-b.bulk, a.setting-b.setting,
		cmp.Compare(a.firstSequence, b.firstSequence), cmp.Compare(a.firstZxid, b.firstZxid),
		a.length-b.length, cmp.Compare(a.lasting, b.lasting),
	) < 0
}
