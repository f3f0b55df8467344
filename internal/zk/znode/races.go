package znode

import "slices"

// Overcounts are the directories whose children the leader counts too high. It checks each write against records of the
// changes in its pipeline, and a session's close does not lower the count in the record of its nodes' parent.
// Each later change to that parent copies the record, so the count is wrong until none of them is outstanding.
type Overcounts []overcount

type overcount struct {
	dir string
	// last is the latest write that has changed the directory.
	last Zxid
}

func (o Overcounts) index(dir string) int {
	return slices.IndexFunc(o, func(c overcount) bool { return c.dir == dir })
}

// Follow takes a write that the leader has proposed, and its changes.
func (o *Overcounts) Follow(op Op, zxid Zxid, changes []Event) {
	if op != CloseSession && len(*o) == 0 {
		return
	}
	for _, change := range changes {
		dir := change.Path
		if change.Type != NodeDataChanged {
			dir, _ = Split(change.Path)
		}
		if i := o.index(dir); i >= 0 {
			(*o)[i].last = zxid
		} else if op == CloseSession {
			*o = append(*o, overcount{dir, zxid})
		}
	}
}

// Commit forgets the directories that have no change outstanding after zxid.
func (o *Overcounts) Commit(zxid Zxid) {
	if len(*o) > 0 {
		*o = slices.DeleteFunc(*o, func(c overcount) bool { return c.last <= zxid })
	}
}

// Races follows a series of commits, and knows what the leader could have done besides, had its timing been different.
// It is for an engine that sees the order of the writes, but not how they overlapped. The zero Races is that of a new ensemble.
type Races struct {
	overcounts Overcounts
	// emptied are the paths at which the sweeper could have seen an empty container.
	emptied []string
}

// Follow takes a write's changes, and the tree that they have led to.
func (r *Races) Follow(op Op, changes []Event, after Tree) {
	r.overcounts.Follow(op, 0, changes)
	for _, change := range changes {
		dir, _ := Split(change.Path)
		if parent := after.Find(dir); parent != nil && parent.sweepable() && !slices.Contains(r.emptied, dir) {
			r.emptied = append(r.emptied, dir)
		}
	}
}

// Sweepable lists the nodes that a sweep could remove from a tree. They include those that were made again after the sweeper had looked.
func (r *Races) Sweepable(t Tree) []string {
	paths := t.Sweepable()
	for _, path := range r.emptied {
		if node := t.Find(path); node != nil && node.owner == 0 && len(node.children) == 0 && !node.sweepable() {
			paths = append(paths, path)
		}
	}
	return paths
}

// Refusal is the NotEmpty with which the leader could answer a session's write only because it counts children too high.
func (r *Races) Refusal(t Tree, request *Request, session SessionID) (reply Reply, possible bool) {
	_, exact, _ := t.Write(request, Stamp{Session: session}, nil)
	_, reply, _ = t.Write(request, Stamp{Session: session, Overcounts: r.overcounts}, nil)
	return reply, reply.Failure() != exact.Failure()
}
