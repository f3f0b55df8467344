package verdicts

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim/simtest"
)

const leaderPath = dir + "/leader"

// single is a correct election on one ephemeral node, which holds its owner's
// name. A receipt is made and deleted with it, so that a late release cannot
// remove a successor's node.
type single struct {
	*link
	name, receipt string

	// ownName decides about a node that bears this contender's name although
	// the create was refused. If it answers false, the contender waits for the node to go.
	ownName func(ctx context.Context, stat *zk.Stat) (won bool, err error)
}

func newSingle(k *link, name string) *single {
	s := &single{link: k, name: name, receipt: dir + "/receipt-" + rand.Text()}
	s.ownName = func(_ context.Context, stat *zk.Stat) (bool, error) { return s.ownSession(stat), nil }
	return s
}

func (s *single) ownSession(stat *zk.Stat) bool { return stat.EphemeralOwner == s.conn.SessionID() }

func (s *single) Lock() error {
	if err := s.compete(background); err != nil {
		return errors.Join(err, s.Unlock())
	}
	return nil
}

func (s *single) compete(ctx context.Context) error {
	if err := s.ensureDir(ctx); err != nil {
		return err
	}
	for {
		created := s.retry(ctx, func() error {
			_, err := s.write(
				&zk.CreateRequest{Path: leaderPath, Data: []byte(s.name), Acl: open, Flags: zk.FlagEphemeral},
				&zk.CreateRequest{Path: s.receipt, Acl: open, Flags: zk.FlagEphemeral})
			return err
		})
		if recipes.Ignore(created, zk.ErrNodeExists) != nil {
			return created
		}
		data, stat, watch, err := s.getW(ctx, leaderPath)
		if errors.Is(err, zk.ErrNoNode) {
			continue
		} else if err != nil {
			return err
		}
		if string(data) == s.name {
			won := s.ownSession(stat)
			if created != nil {
				won, err = s.ownName(ctx, stat)
			}
			if won || err != nil {
				return err
			}
		}
		if err := await(ctx, s.link, watch); err != nil {
			return err
		}
	}
}

func (s *single) Unlock() error {
	return recipes.Ignore(s.retry(background, func() error {
		_, err := s.write(&zk.DeleteRequest{Path: s.receipt, Version: -1}, &zk.DeleteRequest{Path: leaderPath, Version: -1})
		return err
	}), zk.ErrNoNode)
}

// caching builds a leader that asks again and again whether it leads, and a cache answers. With the flaw, the cache
// is dropped by a timer that starts at a disconnect, and that any session stops, even a new one. The repair drops it
// at once, and then either gives up the lock or only asks the server again.
func caching(asksServer bool) func(*zk.Conn, <-chan zk.Event, bool) simtest.Locker {
	return func(conn *zk.Conn, events <-chan zk.Event, fixed bool) simtest.Locker {
		l := new(cachedLeader)
		var timer *time.Timer
		l.single = newSingle(newLink(conn, events, func(state zk.State) {
			switch {
			case state == zk.StateHasSession:
				if timer != nil {
					timer.Stop()
					timer = nil
				}
			case fixed:
				l.forget()
				if lose, ok := l.lose.Load().(func()); ok && !asksServer {
					lose()
				}
			case timer == nil:
				timer = time.AfterFunc(10*time.Second, l.forget)
			}
		}), rand.Text())
		return l
	}
}

type cachedLeader struct {
	*single
	era, cachedIn atomic.Int64 // the cache is good while they are equal
	lost          chan struct{}
	stop          func()
	lose          atomic.Value // func()
}

func (l *cachedLeader) forget() { l.era.Add(1) }

func (l *cachedLeader) leads() bool {
	era := l.era.Load()
	if l.cachedIn.Load() == era {
		return true
	}
	_, stat, err := l.conn.Get(leaderPath)
	if err != nil || !l.ownSession(stat) {
		return false
	}
	l.cachedIn.Store(era)
	return true
}

func (l *cachedLeader) Lock() error {
	l.forget()
	if err := l.single.Lock(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(background)
	lost := make(chan struct{})
	lose := sync.OnceFunc(func() { close(lost) })
	l.lost, l.stop = lost, stop
	l.lose.Store(lose)
	go func() {
		for l.leads() && l.sleep(ctx, 500*time.Millisecond) == nil {
		}
		if ctx.Err() == nil {
			lose()
		}
	}()
	return nil
}

func (l *cachedLeader) Lost() <-chan struct{} { return l.lost }

func (l *cachedLeader) Unlock() error {
	l.stop()
	return l.single.Unlock()
}
