// Package escape catches recipe code that reaches past its Client, to a bare
// goroutine, the real clock or memory that outlives a run. Left alone, such code
// hangs an engine or earns a verdict that means nothing.
//
// No one check sees every escape. A [Guard] reads the source, where there is
// any, and watches the code as it runs; and an engine that finds a run to be
// unrepeatable asks it for the likely cause.
package escape

import (
	"github.com/zksim/zksim/recipes"
)

// The error and its causes are public, since callers of the engines get them.
//
//nolint:revive // package recipes documents both
type (
	Error = recipes.EscapeError
	Cause = recipes.EscapeCause
)

// shownCauses bounds a list of causes in a message.
const shownCauses = 5

// What to do instead.
const (
	useGo     = "start threads with Client.Go"
	useSignal = "use a recipes.Latch or another Signal, and wait with Client.Wait"
	useSleep  = "use Client.Sleep"
	useRand   = "use Client.Rand, Client.Jitter or Client.GUID"
	useLock   = "keep state in the Lock that New returns"
)
