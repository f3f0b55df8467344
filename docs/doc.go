// Package docs holds the manual, and the tests that follow it and the README as a reader would.
//
// Each page is followed from top to bottom, in an empty folder outside the checkout:
//
//   - A block that starts with a comment such as "# crash.yaml" or "// lock.go", or that has a name
//     after its language, is written to that file. Every Go file must compile.
//   - A diff block changes the file that it names, starting from the page's own text of that file.
//   - Each line of an sh block is run, as is each zksim command in a table or in a CI configuration.
//     It must exit with 0, unless its line or row says "exit 1", or "exit 1: orphan" to name the property too.
//   - A console block is "$ command" and then all that it prints.
//   - A comment <!-- $ command --> is run unseen. A text block right after it is all that it prints.
//   - A table after <!-- from DIR/results.csv: write50 availability --> has those columns of a sweep.
//   - A zksim command in a sentence is only parsed. So is zksim test without --seeds, except on the tutorial's lock.
//   - A text block after any other comment, such as a story in real time, is not checked.
//
// rules_test.go lists the commands that are not run as they stand. The slow ones need the tag live.
// After a change to the simulator, this brings the quoted outputs and the README's plot up to date:
//
//	go test -tags live ./docs -rewrite
package docs
