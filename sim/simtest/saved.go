package simtest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/internal/textfile"
	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/sim/internal/testprocess"
	"github.com/zksim/zksim/sim/internal/unmodified"
)

// savedFailures are the files of one check of unmodified code.
type savedFailures struct {
	// dir is relative to the test's package.
	dir string
	// cameBack has the file of each failure that has been played again, and has failed.
	cameBack map[scenario.FailureID]string
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_-]`)

func savedFailuresOf(call testprocess.Check) *savedFailures {
	name := unsafeInName.ReplaceAllString(call.Test, "_")
	if call.Number > 1 {
		name += fmt.Sprintf(".%d", call.Number)
	}
	return &savedFailures{dir: filepath.Join("testdata", "zksim", name), cameBack: map[scenario.FailureID]string{}}
}

// replay returns the failures that come back, and notes on the others. Unless only is empty, it plays just those of that property.
func (s *savedFailures) replay(ctx context.Context, runner unmodified.Runner, only history.Property) (again []scenario.Finding, notes []string, err error) {
	entries, err := os.ReadDir(filepath.Join(testprocess.StartDir, s.dir))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, nil, err
	}
	gone := 0
	for _, entry := range entries {
		file := filepath.Join(s.dir, entry.Name())
		if filepath.Ext(file) != ".json" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		saved, err := readSaved(file)
		if err != nil {
			return nil, nil, err
		}
		if only != "" && saved.Property != only {
			continue
		}
		result, err := runner.Replay(ctx, saved)
		if _, unfit := errors.AsType[*field.Error](err); unfit {
			notes = append(notes, fmt.Sprintf("%s no longer suits this check, and was not played: %v", file, err))
			continue
		} else if err != nil {
			return nil, nil, err
		}
		if len(result.Failures) == 0 {
			gone++
		}
		for _, f := range result.Failures {
			if s.cameBack[f.ID] == "" {
				again, s.cameBack[f.ID] = append(again, f), file
			}
		}
	}
	if gone > 0 {
		notes = append(notes, fmt.Sprintf("%s in %s did not come back", prose.Count(gone, "saved failure"), s.dir))
	}
	return again, notes, nil
}

// readSaved does without package scenariofile, whose other readers would add a hundred packages to every test's build.
func readSaved(file string) (*scenario.Counterexample, error) {
	text, err := os.ReadFile(filepath.Join(testprocess.StartDir, file))
	if err != nil {
		return nil, err
	}
	return decodeSaved(file, text)
}

func decodeSaved(file string, text []byte) (_ *scenario.Counterexample, err error) {
	saved := &scenario.Counterexample{Scenario: scenario.Default(), Source: scenario.Source{File: file}}
	decoder := json.NewDecoder(textfile.NewReader(bytes.NewReader(text)))
	decoder.DisallowUnknownFields()
	switch err = decoder.Decode(saved); {
	case saved.Version > scenario.CounterexampleVersion:
		err = fmt.Errorf("it is of version %d, and this zksim reads up to version %d", saved.Version, scenario.CounterexampleVersion)
	case err != nil:
		err = fmt.Errorf("it is not a whole saved failure: %w", err)
	case saved.Property == "" || saved.Seed == nil:
		err = errors.New("it has no failure that could come back")
	default:
		err = saved.Normalize()
	}
	if err != nil {
		return nil, saved.Locate(err)
	}
	return saved, nil
}

// keep saves a new failure, unless it is accepted or go test is given -rapid.nofailfile. It says how to see the failure again.
func (s *savedFailures) keep(f scenario.Finding) string {
	if file := s.cameBack[f.ID]; file != "" {
		return "this is the saved failure " + file
	}
	bySeed := fmt.Sprintf("add the option simtest.Seeds(%d, 1)", f.Seed)
	if f.Reproduced < f.Attempts {
		bySeed += ", and give go test -count 20"
	}
	if f.Accepted || flag.Lookup("rapid.nofailfile").Value.String() == "true" {
		return bySeed
	}
	text, err := f.Run.Encode()
	file := filepath.Join(s.dir, fmt.Sprintf("%s-%.4x.json", unsafeInName.ReplaceAllString(string(f.ID), "-"), sha256.Sum256(text)))
	if path := filepath.Join(testprocess.StartDir, file); err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, text, 0o666))
	}
	if err != nil {
		return fmt.Sprintf("%s (it could not be saved: %v)", bySeed, err)
	}
	return "the test now plays " + file + " first"
}
