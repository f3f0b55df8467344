//go:build live

package zoo_test

import "github.com/zksim/zksim/internal/testkit/short"

func init() { short.Thorough = true }
