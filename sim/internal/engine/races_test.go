package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/testkit/searchtest"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/recipes/scenario"
)

// refusedBehindClose reports whether a run has a NotEmpty for a directory that had no children.
func refusedBehindClose(run *scenario.Run) bool {
	tree := znode.Empty()
	for _, step := range run.Steps {
		if step.Kind != scenario.Serve || !step.Call.Op.IsWrite() {
			continue
		}
		if step.Outcome.Err == znode.NotEmpty && tree.Find(step.Call.Path).Stat().NumChildren == 0 {
			return true
		}
		tree, _, _ = tree.Write(step.Call, znode.Stamp{Session: step.Session}, nil)
	}
	return false
}

// The lock takes NotEmpty to mean that some contender is left, who will remove the directory.
func TestADeleteJustBehindACloseFindsItsDirectoryNotEmpty(t *testing.T) {
	s := probing(recipes.Go, "expire", func(c recipes.Client) error {
		_ = recipes.MakePath(c, "/d", zk.FlagPersistent) // if this fails, so does the create
		own, err := c.Create("/d/n-", nil, zk.FlagEphemeralSequential)
		if err == nil && c.Delete(own, -1) == nil && errors.Is(c.Delete("/d", -1), zk.ErrNotEmpty) {
			if names, _, err := c.Children("/d"); err == nil && len(names) == 0 {
				panic("nobody is left")
			}
		}
		return nil
	})
	s.Clients = 2
	result := s.MustFind(t, func(result *scenario.Result) bool { return refusedBehindClose(result.Run) })
	if again := s.Replay(t, result.Run, searchtest.StepsAlone); again.Verdict != history.Fail {
		t.Errorf("the replay is %s: %s", again.Verdict, again.Reason)
	}
}

// The lock removes its own container, and makes a persistent node in its place.
func TestASweepRemovesANodeThatWasMadeAnew(t *testing.T) {
	s := probing(recipes.Go, "none", func(c recipes.Client) error {
		dir := "/" + c.GUID()
		_, err := c.Multi(
			recipes.Op{Kind: recipes.OpCreate, Path: dir, Flags: zk.FlagContainer},
			recipes.Op{Kind: recipes.OpCreate, Path: dir + "/n"},
			recipes.Op{Kind: recipes.OpDelete, Path: dir + "/n", Version: -1},
		)
		if err != nil || c.Delete(dir, -1) != nil {
			return err
		}
		_, err = c.Create(dir, nil, zk.FlagPersistent)
		c.Sleep(100 * time.Millisecond)
		if exists, _, _ := c.Exists(dir); err == nil && !exists {
			panic("swept")
		}
		return err
	})
	mustFailAndReplay(t, s, "swept")
}
