package scenario

import (
	"fmt"
	"strconv"
	"strings"
)

// maxShards is as many as a Kubernetes indexed Job runs at once.
const maxShards = 100_000

// Shard is the seeds that leave the same remainder as Index when divided by Count.
// So 0/4 and 4/4 are one shard, and either way of numbering covers each seed once.
// The zero Shard is every seed.
type Shard struct{ Index, Count int64 }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// MarshalText gives I/N.
func (s Shard) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads I/N.
func (s *Shard) UnmarshalText(text []byte) error {
	i, n, _ := strings.Cut(string(text), "/")
	index, indexErr := strconv.ParseInt(strings.TrimSpace(i), 10, 64)
	count, countErr := strconv.ParseInt(strings.TrimSpace(n), 10, 64)
	if indexErr != nil || countErr != nil {
		return fmt.Errorf("expected I/N, such as 2/4 for the second of four shards, and found %.40q", text)
	}
	*s = Shard{index, count}
	return s.Check()
}

// Check refuses a shard that no set of shards has.
func (s Shard) Check() error {
	switch {
	case s.Count < 1 || s.Count > maxShards:
		return fmt.Errorf("%v: the number of shards must be from 1 to %d", s, maxShards)
	case s.Index < 0 || s.Index > s.Count:
		return fmt.Errorf("there is no shard %v; number them from 1 to %d, or from 0 to %d", s, s.Count, s.Count-1)
	default:
		return nil
	}
}

// stride is the distance from one of the shard's seeds to the next.
func (s Shard) stride() int64 { return max(s.Count, 1) }

// Of is the shard's share of a scenario's seeds.
func (s Shard) Of(search *Scenario) Span {
	stride := s.stride()
	skipped := (s.Index + stride - search.Seed%stride) % stride
	return Span{Shard: s, First: search.Seed + skipped, Runs: (search.Seeds - skipped + stride - 1) / stride}
}

// Span is consecutive seeds of one shard.
type Span struct {
	Shard       Shard
	First, Runs int64
}

// Seed is the span's seed number i, from 0.
func (s Span) Seed(i int64) int64 { return s.First + i*s.Shard.stride() }

// Last is the span's highest seed, or First if it has none.
func (s Span) Last() int64 { return s.Seed(max(s.Runs-1, 0)) }
