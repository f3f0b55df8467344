// Package verdicts tests that the engines give the right verdict, with default settings, on locks whose truth is known.
package verdicts

import (
	"slices"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/recipes"
)

// kind is a correct lock from which a design starts.
type kind string

const (
	queueLock  kind = "queue"
	singleNode kind = "single-node"
	semaphore  kind = "semaphore"
	readWrite  kind = "read-write"
)

// permits is how many a semaphore has.
const permits = 2

// A design is a kind of lock with changes, of which at most one is harmful.
type design struct {
	kind    kind
	changes []*change
}

func designOf(k kind, changes ...*change) design { return design{k, changes} }

func (d design) has(changes ...*change) bool {
	return slices.ContainsFunc(changes, func(c *change) bool { return slices.Contains(d.changes, c) })
}

func (d design) String() string {
	names := []string{string(d.kind)}
	for _, c := range d.changes {
		names = append(names, c.name)
	}
	return strings.Join(names, ",")
}

// with adds a change and those that it needs. It reports false if they do not suit the design.
func (d design) with(c *change) (_ design, suits bool) {
	if d.has(c) {
		return d, true
	}
	clashes := func(other *change) bool { return slices.Contains(other.clashes, c) }
	if c.kinds != nil && !slices.Contains(c.kinds, d.kind) || d.has(c.clashes...) || slices.ContainsFunc(d.changes, clashes) {
		return d, false
	}
	changed := design{d.kind, append(slices.Clone(d.changes), c)}
	for _, needed := range c.needs {
		if changed, suits = changed.with(needed); !suits {
			return d, false
		}
	}
	return changed, true
}

// breaks lists the properties that the design may rightly fail. It is empty if the design is correct.
func (d design) breaks() (properties []history.Property) {
	for _, c := range d.changes {
		properties = append(properties, c.breaks...)
	}
	return properties
}

func (d design) recipe() recipes.Recipe {
	r := recipes.Recipe{
		Name: "lock", Profile: recipes.Go, Timed: d.has(limits), Cancellable: d.has(limits), Fair: d.kind != singleNode || d.has(claimsToBeFair), Reentrant: d.has(reentrant),
		NoHerd: (d.kind == queueLock || d.kind == readWrite) && !d.has(watchesDirectory, watchesQueue, ownerBehindQueue, waitsOutside),
		New:    func(c recipes.Client, path string) (recipes.Lock, error) { return d.newLock(c, path), nil },
	}
	if d.kind == semaphore {
		r.Permits = permits
	}
	if d.has(onKazoo) {
		r.Profile = recipes.Kazoo
	} else if d.has(onCurator) {
		r.Profile = recipes.Curator
	}
	return r
}
