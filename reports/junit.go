package reports

import (
	"encoding/xml"

	"github.com/zksim/zksim/history"
	"github.com/zksim/zksim/internal/prose"
	"github.com/zksim/zksim/recipes/scenario"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  *junitOutcome `xml:"system-out"`
}

type junitOutcome struct {
	Message string `xml:"message,attr,omitempty"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",cdata"`
}

// searchCase names the test case that stands for all that has not failed.
const searchCase = "search"

// JUnit is the report as JUnit XML: a test case for each failure and, unless the verdict is to fail, one for the verdict.
func (r *Report) JUnit() ([]byte, error) {
	suite := junitSuite{Name: prose.Printable(r.subject())}
	for _, f := range r.Failures {
		suite.Cases = append(suite.Cases, r.junitCase(f))
	}
	if r.Verdict != history.Fail {
		var p terminalText
		r.writeNoFailure(&p)
		suite.Cases = append(suite.Cases, verdictCase(r.Verdict, r.Reason, p.String()))
	}
	return suite.encode()
}

func (r *Report) junitCase(f scenario.Finding) junitCase {
	var p terminalText
	p.WriteString(r.Failure(f))
	if file := r.Files[f.ID].Counterexample; file != "" {
		p.line("  file:   %s", file)
	}
	p.onReal([]scenario.Finding{f})
	name := prose.Printable(string(f.ID))
	if f.Accepted {
		return junitCase{Name: name, Skipped: &junitOutcome{Message: "accepted: " + Headline(f.Run)}, Output: &junitOutcome{Text: p.String()}}
	}
	return junitCase{Name: name, Failure: &junitOutcome{Message: Headline(f.Run), Type: string(f.Run.Property), Text: p.String()}}
}

func verdictCase(verdict history.Verdict, reason, text string) junitCase {
	if verdict == history.Inconclusive {
		return junitCase{Name: searchCase, Error: &junitOutcome{Message: prose.Printable(reason), Type: "inconclusive", Text: text}}
	}
	return junitCase{Name: searchCase, Output: &junitOutcome{Text: text}}
}

// JUnit is the verdict as JUnit XML.
func (s Stopped) JUnit() ([]byte, error) {
	return junitSuite{Name: prose.Printable(s.Subject), Cases: []junitCase{verdictCase(history.Inconclusive, s.Reason, s.Text())}}.encode()
}

func (s junitSuite) encode() ([]byte, error) {
	s.Tests = len(s.Cases)
	for i := range s.Cases {
		c := &s.Cases[i]
		switch c.Class = "zksim." + s.Name; {
		case c.Failure != nil:
			s.Failures++
		case c.Error != nil:
			s.Errors++
		case c.Skipped != nil:
			s.Skipped++
		}
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: s}, "", "  ")
	return []byte(xml.Header + string(text) + "\n"), err
}
