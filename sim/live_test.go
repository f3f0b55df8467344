//go:build live

package sim

import "github.com/zksim/zksim/internal/testkit/short"

func init() { short.Thorough = true }
