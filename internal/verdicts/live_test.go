//go:build live

package verdicts

import "github.com/zksim/zksim/internal/testkit/short"

func init() { short.Thorough = true }
