package user

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/sim/internal/testprocess"
)

// TestVersion prints the version that a child has.
func TestVersion(t *testing.T) {
	check := testprocess.NewCheck(t)
	if testprocess.IsChild() {
		parent := testprocess.Connect()
		parent.Receive(new(string))
		parent.Send(version)
		return
	}
	child, err := testprocess.Start(check)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	var answer string
	if err := child.Ask("", &answer); err != nil {
		t.Fatal(err)
	}
	fmt.Println("the child is", answer)
}
