package zkconn_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/waittest"
	"github.com/zksim/zksim/recipes"
)

// inDirectory runs f as a recipe, with a new directory that has the data "dir".
func inDirectory(t *testing.T, f func(c recipes.Client, conn *zk.Conn, dir string)) {
	t.Parallel()
	p, dir := connect(t), newPath()
	must(t, p.run(recipes.Go, func(c recipes.Client) error {
		_, err := c.Create(dir, []byte("dir"), zk.FlagPersistent)
		if err == nil {
			f(c, p.conn, dir)
		}
		return err
	}))
}

func errOf[T any](_ T, err error) error          { return err }
func errOf2[T, U any](_ T, _ U, err error) error { return err }

func TestReadsAndWrites(t *testing.T) {
	inDirectory(t, func(c recipes.Client, conn *zk.Conn, dir string) {
		path, err := c.Create(dir+"/n-", nil, zk.FlagEphemeralSequential)
		wantErr(t, err, nil)
		wantEqual(t, path, dir+"/n-0000000000")
		wantErr(t, errOf(c.Create(dir+"/box", nil, zk.FlagContainer)), nil)
		wantErr(t, errOf(c.Create(dir+"/gone", nil, zk.FlagPersistent)), nil)
		wantErr(t, c.Delete(dir+"/gone", 0), nil)
		wantErr(t, c.Sync(dir), nil)

		set, _ := c.Set(dir, []byte("new"), 0)
		data, got, _ := c.Get(dir)
		wantEqual(t, string(data), "new")
		names, listed, _ := c.Children(dir)
		wantEqual(t, fmt.Sprint(slices.Sorted(slices.Values(names))), "[box n-0000000000]")
		exists, found, _ := c.Exists(dir)
		wantEqual(t, exists, true)
		_, want, _ := conn.Exists(dir)
		for _, stat := range []recipes.Stat{set, got, listed, found} {
			wantEqual(t, stat.Read(), *want)
		}
		_, own, _ := c.Exists(path)
		wantEqual(t, own.Read().EphemeralOwner, c.SessionID())

		answer, _ := c.Survey(path, count)
		wantEqual(t, answer, recipes.Answer{Name: "n-0000000000", Count: 2})
	})
}

func count(names []string, own string) recipes.Answer {
	return recipes.Answer{Name: own, Count: len(names)}
}

func TestErrors(t *testing.T) {
	inDirectory(t, func(c recipes.Client, conn *zk.Conn, dir string) {
		missing, leaf, private := dir+"/missing", dir+"/leaf", dir+"/private"
		wantErr(t, errOf(c.Create(leaf, nil, zk.FlagEphemeral)), nil)
		wantErr(t, errOf(conn.Create(private, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAdmin))), nil)

		wantErr(t, errOf(c.Create(dir, nil, zk.FlagPersistent)), zk.ErrNodeExists)
		wantErr(t, errOf(c.Create(missing+"/a", nil, zk.FlagPersistent)), zk.ErrNoNode)
		wantErr(t, errOf(c.Create(leaf+"/a", nil, zk.FlagPersistent)), zk.ErrNoChildrenForEphemerals)
		wantErr(t, errOf(c.Create("relative", nil, zk.FlagPersistent)), zk.ErrInvalidPath)
		wantErr(t, errOf(c.Create(missing, nil, zk.FlagTTL)), zk.ErrBadArguments)
		wantErr(t, errOf(c.Create(missing, make([]byte, 2<<20), zk.FlagPersistent)), zk.ErrShortBuffer)
		wantErr(t, c.Delete(dir, -1), zk.ErrNotEmpty)
		wantErr(t, c.Delete(leaf, 7), zk.ErrBadVersion)
		wantErr(t, c.Delete("/zookeeper", -1), zk.ErrBadArguments)
		wantErr(t, errOf(c.Set(leaf, nil, 7)), zk.ErrBadVersion)
		wantErr(t, errOf(c.Set(private, nil, -1)), zk.ErrNoAuth)
		wantErr(t, errOf2(c.Get(private)), zk.ErrNoAuth)
		wantErr(t, errOf2(c.Get(missing)), zk.ErrNoNode)
		wantErr(t, errOf2(c.Children(missing)), zk.ErrNoNode)
		wantErr(t, errOf2(c.SurveyW(missing+"/a", count)), zk.ErrNoNode)
		exists, stat, err := c.Exists(missing)
		wantErr(t, err, nil)
		wantEqual(t, exists, false)
		wantEqual(t, stat.Read(), zk.Stat{})
		wantEqual(t, c.State(), zk.StateHasSession)
	})
}

func TestMulti(t *testing.T) {
	inDirectory(t, func(c recipes.Client, _ *zk.Conn, dir string) {
		create := recipes.Op{Kind: recipes.OpCreate, Path: dir + "/n-", Flags: zk.FlagSequence}
		check := recipes.Op{Kind: recipes.OpCheck, Path: dir}
		set := recipes.Op{Kind: recipes.OpSet, Path: dir, Data: []byte("new"), Version: -1}
		results, err := c.Multi(create, check, set, recipes.Op{Kind: recipes.OpDelete, Path: dir + "/n-0000000000"})
		wantErr(t, err, nil)
		wantEqual(t, fmt.Sprint(results), fmt.Sprint([]recipes.OpResult{{Path: dir + "/n-0000000000"}, {}, {}, {}}))

		results, err = c.Multi(create, check, set)
		wantErr(t, err, zk.ErrBadVersion)
		wantEqual(t, fmt.Sprint(results), fmt.Sprint([]recipes.OpResult{{}, {Err: zk.ErrBadVersion}, {Err: zk.ErrUnknown}}))

		create.Flags = zk.FlagContainer
		wantErr(t, errOf(c.Multi(create)), zk.ErrInvalidFlags)
		wantErr(t, errOf(c.Multi()), nil)
	})
}

// Each watch must have fired by the time that the write which fires it returns.
func TestWatchesFireBeforeLaterReplies(t *testing.T) {
	inDirectory(t, func(c recipes.Client, _ *zk.Conn, dir string) {
		path := dir + "/n"
		heard := func(kind zk.EventType, path string, watches ...recipes.Watch) {
			t.Helper()
			for _, watch := range watches {
				wantEqual(t, watch.Event(), zk.Event{Type: kind, State: zk.StateSyncConnected, Path: path})
			}
		}
		for range 100 {
			_, _, absent, _ := c.ExistsW(path)
			_, _, listed, _ := c.ChildrenW(dir)
			_, surveyed, _ := c.SurveyW(path, count)
			wantEqual(t, absent.Fired() || listed.Fired() || surveyed.Fired(), false)
			wantErr(t, errOf(c.Create(path, nil, zk.FlagPersistent)), nil)
			heard(zk.EventNodeCreated, path, absent)
			heard(zk.EventNodeChildrenChanged, dir, listed, surveyed)

			_, _, read, _ := c.GetW(path)
			wantErr(t, errOf(c.Set(path, nil, -1)), nil)
			heard(zk.EventNodeDataChanged, path, read)

			_, _, present, _ := c.ExistsW(path)
			_, _, listed, _ = c.ChildrenW(path)
			wantErr(t, c.Delete(path, -1), nil)
			heard(zk.EventNodeDeleted, path, present, listed)
		}
	})
}

// A read that relies on an earlier watch must not miss a change that races with it.
func TestSharedWatchMissesNothing(t *testing.T) {
	inDirectory(t, func(c recipes.Client, conn *zk.Conn, dir string) {
		for version := range int32(200) {
			_, _, _, _ = c.GetW(dir)
			changing := waittest.Go(func() error { return errOf(conn.Set(dir, nil, -1)) })
			_, stat, watch, _ := c.GetW(dir)
			wantErr(t, <-changing, nil)
			wantErr(t, c.Sync(dir), nil)
			wantEqual(t, watch.Fired(), stat.Read().Version == 2*version)
			wantErr(t, errOf(c.Set(dir, nil, -1)), nil)
			wantEqual(t, watch.Fired(), true)
		}
	})
}

func TestCallsAreSentOnceAndInOrder(t *testing.T) {
	inDirectory(t, func(c recipes.Client, _ *zk.Conn, dir string) {
		var cancelled recipes.Latch
		cancelled.Fire()
		var want []string
		for i := range 50 {
			want = append(want, fmt.Sprintf("%02d-%010d", i, i))
			// The call returns at once, and its request goes on.
			err := c.Interruptibly(&cancelled, func() error {
				return errOf(c.Create(fmt.Sprintf("%s/%02d-", dir, i), nil, zk.FlagSequence))
			})
			wantErr(t, err, recipes.ErrCancelled)
			c.Sleep(0)
		}
		var names []string
		wantErr(t, c.Retry(func() (err error) {
			names, _, err = c.Children(dir)
			return err
		}), nil)
		wantEqual(t, fmt.Sprint(slices.Sorted(slices.Values(names))), fmt.Sprint(want))
	})
}

func TestTimeThreadsAndDraws(t *testing.T) {
	inDirectory(t, func(c recipes.Client, _ *zk.Conn, _ string) {
		began, stopped := c.Now(), c.After(0)
		stopped.Stop()
		recipes.Await(c, c.Go(func() { c.Sleep(time.Millisecond) }))
		wantErr(t, c.Wait(recipes.Limit{Deadline: c.After(time.Millisecond)}, stopped, c.SessionW()), recipes.ErrTimeout)
		wantEqual(t, c.Now().After(began), true)

		wantEqual(t, c.Rand(1), 0)
		wantEqual(t, c.Jitter(time.Second) < time.Second, true)
		guid := c.GUID()
		wantEqual(t, len(guid) == 32 && strings.Trim(guid, "0123456789abcdef") == "" && guid != c.GUID(), true)
	})
}
