package workload

import (
	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/slab"
)

// Memory holds what the threads allocate during a run, so that the next run can reuse it.
type Memory struct {
	threads slab.Slab[thread]
	holds   slab.Slab[hold]
	owners  slab.Slab[client.Owner]
}

// Recycle reuses the memory of the threads so far, which must all have been stopped.
func (m *Memory) Recycle() {
	m.threads.Recycle()
	m.holds.Recycle()
	m.owners.Recycle()
}

// noMemory is never recycled, so it always allocates, and all goroutines can share it.
var noMemory Memory

func (part *Part) memory() *Memory {
	if part.Memory == nil {
		return &noMemory
	}
	return part.Memory
}
