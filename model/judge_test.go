package model

import (
	"testing"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/judge"
	"github.com/zksim/zksim/internal/workload"
)

func TestEveryPropertyOfEveryWorkloadHasACheck(t *testing.T) {
	for _, w := range workload.All() {
		if property := unchecked(&judge.Setup{Spec: w.Spec}); property != "" {
			t.Errorf("%s needs a check for %s", w.Name, property)
		}
	}
	if unchecked(&judge.Setup{Spec: &judge.Spec{Properties: []history.Property{history.Herd, "new"}}}) != "new" {
		t.Error("a property with no check goes unnoticed")
	}
}
