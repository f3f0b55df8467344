//go:build live

package model_test

import "github.com/zksim/zksim/internal/testkit/short"

func init() { short.Thorough = true }
