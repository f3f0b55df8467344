//go:build live

package zkconn_test

import "github.com/zksim/zksim/internal/testkit/short"

func init() { short.Thorough = true }
