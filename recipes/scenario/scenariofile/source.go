package scenariofile

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/textfile"
	"github.com/zksim/zksim/recipes/scenario"
)

// readSource returns a file's text as UTF-8, unless it is too long for its format.
func readSource(name string, r io.Reader, format string, maxMiB int) (scenario.Source, []byte, error) {
	s := scenario.Source{File: name, Lines: map[string]int{}}
	most, tooLong := int64(maxMiB)<<20, fmt.Errorf("a %s may be at most %d MiB", format, maxMiB)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > most {
			return s, nil, tooLong
		}
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), most+1))
	if int64(len(text)) > most {
		err = tooLong
	}
	return s, text, err
}

// checkVersion must come before any other check, since a newer file may have keys that we lack.
func checkVersion(format string, version, newest int) error {
	if version > newest {
		return field.Errorf("version", "this is a version %d %s, and this zksim reads up to version %d", version, format, newest)
	}
	if version < 1 {
		return field.Errorf("version", "there is no version %d", version)
	}
	return nil
}
