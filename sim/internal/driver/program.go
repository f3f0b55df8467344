package driver

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/atexit"
)

//go:embed driver.py
var pythonDriver string

// Program is a command that speaks the protocol.
type Program struct {
	// Name is what messages call it.
	Name    string
	command []string
	// copies is how many processes it takes to use every processor.
	copies int
	// renamed has the user's name for a file that was compiled under another.
	renamed map[string]string
	// missing is a word of the error for a library that is not found, and remedy says what to do then.
	missing, remedy string
	// methods has the name of each verb's method, where that is another.
	methods map[string]string
	dir     *atexit.Dir
}

// Command is a program of the user's own.
func Command(words []string) *Program {
	return &Program{Name: NameOf(words), command: words, copies: runtime.GOMAXPROCS(0)}
}

// NameOf names a command after the last file that it mentions, which is usually its script, or else after its program.
func NameOf(words []string) string {
	for _, word := range slices.Backward(words) {
		if file, err := os.Stat(word); err == nil && file.Mode().IsRegular() {
			return filepath.Base(word)
		}
	}
	return filepath.Base(words[0])
}

// Python is the class Contender of a file, on an interpreter.
func Python(file, python string) (*Program, error) {
	if _, err := os.Stat(file); err != nil {
		return nil, &Error{err.Error()}
	}
	p := Command([]string{python, "-B", "-c", pythonDriver, file})
	p.methods = map[string]string{"leader": "is_leader", "trylock": "try_lock"}
	p.missing, p.remedy = "ModuleNotFoundError", fmt.Sprintf("install it for %s, or name another interpreter with --python", python)
	return p, nil
}

// method is what messages call the user's code for a verb.
func (p *Program) method(verb string) string {
	if verb == "new" {
		return "the constructor"
	}
	return cmp.Or(p.methods[verb], verb) + "()"
}

// hint adds to an error that is due to a missing library.
func (p *Program) hint(text string) string {
	if p.missing != "" && strings.Contains(text, p.missing) {
		return "; " + p.remedy
	}
	return ""
}

// Close removes what has been compiled.
func (p *Program) Close() error {
	if p.dir == nil {
		return nil
	}
	return p.dir.Remove()
}
