package scenariofile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

// property is a setting in a file of Java properties.
type property struct {
	key, value string
	// line is where it begins, and replaces the line of an earlier one with its key.
	line, replaces int
	// plain is set if it is written as key=value. A line of another form may be a misplaced secret, so messages do not quote it.
	plain bool
}

var plainProperty = regexp.MustCompile(`^[\w.-]{1,64}\s*=\s*[^=\s]`)

// name is what a message may call the setting.
func (p property) name() string {
	if p.plain || knownExactly(p.key) {
		return p.key
	}
	return "this setting"
}

// readProperties gives the last setting of each key, in the order of their lines.
// The library keeps no line numbers, so it gets one setting at a time.
func readProperties(name string, r io.Reader) (scenario.Source, []property, error) {
	s, text, err := readSource(name, r, "zoo.cfg", maxScenarioMiB, io.ReadAll)
	if err != nil {
		return s, nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	var settings []property
	last := map[string]int{}
	for rest := lines; len(rest) > 0; {
		line := len(lines) - len(rest) + 1
		var setting string
		setting, rest = cutSetting(rest)
		parsed, err := loader.LoadBytes([]byte(setting))
		if err != nil { // whose text may quote a value
			return s, nil, field.AtLine(line, errors.New(`expected key=value, in which \u begins four hexadecimal digits`))
		}
		for key, value := range parsed.Map() {
			key, value = trimAsJava(key), trimAsJava(value)
			settings = append(settings, property{key, value, line, last[key], plainProperty.MatchString(setting)})
			last[key] = line
		}
	}
	return s, slices.DeleteFunc(settings, func(p property) bool { return p.line != last[p.key] }), nil
}

// cutSetting joins the first line to those that a backslash continues it on. A comment has none.
func cutSetting(lines []string) (setting string, rest []string) {
	var joined strings.Builder
	for i, line := range lines {
		line = strings.TrimLeft(line, " \t\f")
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if backslashes%2 == 0 || i == 0 && hasPrefix(line, "#", "!") {
			return joined.String() + line, lines[i+1:]
		}
		joined.WriteString(line[:len(line)-1])
	}
	return joined.String(), nil
}

func trimAsJava(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
