package workload

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/event"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/recipes"
)

const registryPath = "/servers"

// registry is a client that is both of a tutorial's programs: a server that
// announces itself with an ephemeral node, and a watcher of who is online.
type registry struct {
	*thread
	c *client.Handle
	// node is its entry, made by session; empty while it is offline.
	node    string
	session int64
	// wanted says whether the repaired program should be online.
	wanted bool
}

// round goes offline and online again, except in the quiet phase: what is
// judged there is whether an earlier registration has lasted.
func (r *registry) round(offline, online func()) {
	if r.scheduler.Quiet.Fired() && r.Rounds > 0 {
		return
	}
	r.pause(client.Think)
	offline()
	r.pause(client.Work)
	online()
}

// connect needs a recipe's Client, since this workload is itself the code under test.
func (r *registry) connect() { r.c = r.client.Connect().(*client.Handle) }

func (r *registry) makeRoot() {
	for {
		r.connect()
		if _, err := r.c.Create(registryPath, nil, zk.FlagPersistent); err == nil || errors.Is(err, zk.ErrNodeExists) {
			return
		}
		r.pause(client.Backoff)
	}
}

func (r *registry) register() (err error) {
	r.session = r.c.SessionID()
	r.node, err = r.c.Create(registryPath+"/"+r.Name+"-", []byte(r.Name), zk.FlagEphemeralSequential)
	return err
}

// refresh reads the list, and reports it. With skipGone it passes over a server
// that leaves meanwhile. The watch is set even if a later read fails.
func (r *registry) refresh(skipGone bool) (recipes.Watch, error) {
	c := r.c
	children, _, watch, err := c.ChildrenW(registryPath)
	if err != nil {
		return nil, err
	}
	var online []string
	for _, child := range children {
		data, _, err := c.Get(registryPath + "/" + child)
		if err == nil {
			online = append(online, string(data))
		} else if !skipGone || !errors.Is(err, zk.ErrNoNode) {
			return watch, err
		}
	}
	r.emit(event.Event{Kind: event.Saw, Text: judge.ViewOf(online)})
	return watch, nil
}

// publishedRegistry registers once and never again, and never replaces a dead handle.
func publishedRegistry(t *thread) {
	if t.registry == nil {
		t.registry = &registry{thread: t}
		t.registry.startPublished()
	}
	r := t.registry
	r.round(func() {
		if r.node != "" {
			_ = r.c.Delete(r.node, -1) // an operator does this, by hand
		}
	}, func() {
		for r.register() != nil && !r.c.Dead() {
			r.pause(client.Backoff)
		}
	})
}

func (r *registry) startPublished() {
	r.makeRoot()
	changed := r.c.SessionW()
	watch, err := r.refresh(false)
	if err != nil {
		r.emit(event.Event{Kind: event.Failed, Text: "throws from main", Err: err.Error()})
	}
	r.c.Go(func() { // the default watcher, which hears every event
		for {
			recipes.Await(r.c, watch, changed)
			changed = r.c.SessionW()
			if watch, err = r.refresh(false); err != nil {
				r.emit(event.Event{Kind: event.Noted, Text: "loses a refresh: " + err.Error()})
			}
		}
	})
}

// repairedRegistry leaves the work to one thread, which keeps making things as they should be.
func repairedRegistry(t *thread) {
	if t.registry == nil {
		t.registry = &registry{thread: t}
		t.registry.makeRoot()
		t.registry.c.Go(t.registry.maintain)
	}
	r := t.registry
	r.round(func() { r.wanted = false }, func() { r.wanted = true })
}

func (r *registry) maintain() {
	for {
		r.connect()
		wanted, changed := r.wanted, r.c.SessionW()
		err := r.announce(wanted)
		var watch recipes.Watch
		if err == nil {
			watch, err = r.refresh(true)
		}
		if err != nil {
			r.pause(client.Backoff)
			continue
		}
		recipes.Await(r.c, watch, changed, recipes.When(func() bool { return r.wanted != wanted }))
	}
}

func (r *registry) announce(online bool) error {
	if r.node != "" && (!online || r.session != r.c.SessionID()) {
		node := r.node
		r.node = "" // a delete whose reply is lost may have worked
		if err := r.c.Delete(node, -1); err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
	if online && r.node == "" {
		return r.register()
	}
	return nil
}
