// Package pinned has only tests. They pin the digests of searches and the state counts of
// the model checker, so that a change which should alter no run is seen not to.
//
// After a change that is meant to alter runs, refresh the files and read their diff:
//
//	go test ./internal/pinned -rewrite
package pinned
