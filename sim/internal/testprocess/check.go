package testprocess

import (
	"flag"
	"fmt"
	"hash/fnv"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/xslices"
)

// Check names one call of a check, in a way that is the same in a parent and in its children.
type Check struct {
	Test string
	// Site is a hash of the lines that have led to the call, and Repeat counts the test's earlier calls from there.
	Site   uint64
	Repeat int
	// Number counts all of the test's checks, from 1. A child may come to them in another order, if the test takes them from a map.
	Number int `json:"-"`
}

var (
	mu sync.Mutex
	// sites has those of the checks that each running test has made.
	sites = map[string][]uint64{}
)

// NewCheck names the check that the caller is making.
func NewCheck(t testing.TB) Check {
	hash := fnv.New64a()
	for _, f := range client.Stack() {
		_, _ = fmt.Fprintln(hash, path.Base(f.File), f.Line) // a hash never fails
	}
	c := Check{Test: t.Name(), Site: hash.Sum64()}

	mu.Lock()
	defer mu.Unlock()
	earlier := sites[c.Test]
	if len(earlier) == 0 {
		t.Cleanup(func() { // since go test -count runs it again
			mu.Lock()
			defer mu.Unlock()
			delete(sites, c.Test)
		})
	}
	c.Number, sites[c.Test] = len(earlier)+1, append(earlier, c.Site)
	c.Repeat = len(slices.DeleteFunc(slices.Clone(earlier), func(site uint64) bool { return site != c.Site }))
	return c
}

// pattern selects the check's test, for -test.run. The subtests beside it run too, as they may set it up, unless this process has been told to choose among them.
func (c Check) pattern() string {
	names := strings.Split(c.Test, "/")
	if !strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		names = names[:1]
	}
	return strings.Join(xslices.Map(names, func(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }), "/")
}
