package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/workload"
)

// Access implements workload.World.
func (m *member) Access(thread int, op workload.StoreOp) workload.StoreResult {
	s := m.stage
	result := s.store.Apply(op)
	if s.recorder != nil {
		m.tell(thread, op.Describe(result))
	}
	if result.Damage != "" {
		s.report(history.Resource, m.name(thread)+" "+result.Damage, nil)
	}
	return result
}

// wrongView describes a client whose view of the registry is not who is running, or is empty.
func (s *Stage) wrongView() string {
	if s.cast.TakesLocks() {
		return ""
	}
	var running []string
	for i := range s.members {
		if m := &s.members[i]; m.process != nil && !m.crashed {
			running = append(running, m.name(0))
		}
	}
	slices.Sort(running)
	want := strings.Join(running, " ")
	for i := range s.members {
		if m := &s.members[i]; m.process != nil && !m.crashed && m.view != want {
			return fmt.Sprintf("%s's view never converges: it sees [%s] online, and [%s] are", m.name(0), m.view, want)
		}
	}
	return ""
}
