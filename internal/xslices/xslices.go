// Package xslices has what package slices lacks.
package xslices

// Map returns f of each item, or nil if there are none.
func Map[T, U any](items []T, f func(T) U) (mapped []U) {
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}
