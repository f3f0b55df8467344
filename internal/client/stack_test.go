package client_test

import (
	"reflect"
	"testing"

	"github.com/zksim/zksim/internal/client"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/recipes"
)

func TestOnlyOurInternalPackagesAreTheEngine(t *testing.T) {
	for pkg, want := range map[string]bool{
		reflect.TypeFor[client.Frame]().PkgPath():  true,
		reflect.TypeFor[znode.Tree]().PkgPath():    true,
		reflect.TypeFor[recipes.Latch]().PkgPath(): false,
		"example.com/zksim/internal/lock":          false,
		"":                                         false,
	} {
		if got := client.IsEngine(pkg); got != want {
			t.Errorf("IsEngine(%q) = %v", pkg, got)
		}
	}
}
