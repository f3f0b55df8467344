//go:build live

package localzk

import (
	"context"
)

// StartRobbed is Start, but a listener has the nth port that it reserves. It also returns how many
// ports were reserved in all.
func StartRobbed(ctx context.Context, c Config, nth int) (e *Ensemble, reserved int, err error) {
	e, err = start(ctx, c, func() (port, error) {
		if reserved++; reserved != nth {
			return reservePort()
		}
		thief, err := listen()
		if err != nil {
			return port{}, err
		}
		return port{portOf(thief), thief}, nil
	})
	return e, reserved, err
}
