package docs_test

import (
	"regexp"
	"strings"
)

// thorough is set by the tag live.
var thorough bool

// A rule replaces the part of a command that cannot be run as it stands.
type rule struct {
	pattern, replacement string
	// quick rules are dropped under the tag live, and those that shorten spare a command that fails or is quoted.
	quick, shortens bool
}

// arguments matches the rest of a simple command.
const arguments = `[^|>;&]*`

// rules apply one after another. The checkout is $CLONE.
var rules = []rule{
	// A loop stands in for the machines of a workflow.
	{pattern: `\$\{\{ matrix.shard \}\}`, replacement: `$$i`},
	{pattern: `(.*\$i.*) \|\| true$`, replacement: `for i in 1 2 3 4; do $1; done`},

	// ZooKeeper's usual port may be taken.
	{pattern: `^zksim serve` + arguments, replacement: `$0 --port 0`},

	// CI runs the project's own tests anyway, so their packages only have to exist.
	{pattern: `^go test (?:.*? )??((?:\./\S+ ?)+).*`, replacement: `go -C "$$CLONE" list $1`},
	{pattern: `^go run \./cmd/zksim`, replacement: `zksim`, quick: true},
	{pattern: `^go ((run|install) \./cmd/zksim)`, replacement: `go -C "$$CLONE" $1`},
	{pattern: `\.\./zksim\b`, replacement: `"$$CLONE"`},

	// Searches that take many seconds get fewer seeds.
	{pattern: `zksim run ` + arguments + `(--seeds \d{5,}|--duration)` + arguments, replacement: `$0 --seeds 2000 `, shortens: true},
	{pattern: `zksim run ` + arguments + `--faults none` + arguments, replacement: `$0 --seeds 1000 `, shortens: true},
	{pattern: `zksim run ` + arguments, replacement: `$0 --seeds 200 `, shortens: true, quick: true},
	{pattern: `zksim test Contender.java --classpath \S+$`, replacement: `$0 --seeds 40 `, shortens: true},
	{pattern: `zksim matrix` + arguments, replacement: `$0 --seeds 1 `, shortens: true},
}

var (
	// A template, or a command for the reader's own cluster, is only parsed.
	placeholder = regexp.MustCompile(`([ ,/=])[A-Z]+\b(\.\.\.)?`)
	ownCluster  = regexp.MustCompile(`--connect`)

	// Any other search in real time takes every processor for a minute.
	quickTest = regexp.MustCompile(`--seeds|^zksim test Contender.java`)

	needsZooKeeper = regexp.MustCompile(`--local|^zksim test`)
	// Without the tag live, a slow command is only parsed, or left out if it is not zksim's.
	slow = regexp.MustCompile(`--local|^zksim (explore|sweep|test|matrix$)|^go (test \.( |$)|install )|^cp zksim-out|\./(zk)?check\b`)
)

// adapt applies the rules.
func (c command) adapt() command {
	if c.parseOnly || ownCluster.MatchString(c.text) || strings.HasPrefix(c.text, "zksim ") && placeholder.MatchString(c.text) {
		return c.parsed()
	}
	if strings.HasPrefix(c.text, "zksim test") && !quickTest.MatchString(c.text) {
		return c.parsed()
	}
	if !thorough && slow.MatchString(c.text) {
		return c.parsed()
	}
	for _, r := range rules {
		if (!r.quick || !thorough) && (!r.shortens || c.code == 0 && c.quote == nil) {
			c.text = regexp.MustCompile(r.pattern).ReplaceAllString(c.text, r.replacement)
		}
	}
	return c
}

var zksimCommand = regexp.MustCompile(`(?:^|\s)(zksim ` + arguments + `)`)

// parsed asks for help, which checks a command's name and flags and does nothing else.
// Its text is empty if the command is not zksim's.
func (c command) parsed() command {
	match := zksimCommand.FindStringSubmatch(c.text)
	if match == nil {
		return command{}
	}
	flags, _, _ := strings.Cut(match[1], " -- ")
	return command{text: placeholder.ReplaceAllString(flags, "${1}1") + " --help", prints: `Usage:\n  zksim \w`, parseOnly: true}
}
