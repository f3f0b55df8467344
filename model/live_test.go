//go:build live

package model_test

func init() { thorough = true }
