package scenariofile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/field"
	"github.com/zksim/zksim/recipes/scenario"
)

// defaultTickTime is what ZooKeeper takes when a zoo.cfg has none.
const defaultTickTime = 3 * time.Second

// ZooCfg is what a ZooKeeper server's configuration file says about a scenario.
// Its notes and errors quote no value but a number or a file's name, since any other may be a secret.
type ZooCfg struct {
	// Notes name each setting that matters and is not modelled, or that ZooKeeper would not take as it was meant.
	Notes []string

	scenario.Source
	servers, observers int
	timing             scenario.Timing
	noFsync, ttlNodes  bool
}

// ReadZooCfg parses a zoo.cfg. It looks for a dynamicConfigFile in the folder of name, and then where the file says.
func ReadZooCfg(name string, r io.Reader) (*ZooCfg, error) {
	s, settings, err := readProperties(name, r)
	z := &ZooCfg{Source: s}
	if err == nil {
		err = z.take(settings)
	}
	if err != nil {
		return nil, z.Locate(err)
	}
	return z, nil
}

// Apply overrides the servers, the observers, the tick, and whichever other settings the file has.
func (z *ZooCfg) Apply(s *scenario.Scenario) {
	t := &s.Timing
	s.Servers, s.Observers, t.Tick = z.servers, z.observers, z.timing.Tick
	t.InitLimit, t.SyncLimit = cmp.Or(z.timing.InitLimit, t.InitLimit), cmp.Or(z.timing.SyncLimit, t.SyncLimit)
	if z.Has("timing.min-session") {
		t.MinSession = z.timing.MinSession
	}
	if z.Has("timing.max-session") {
		t.MaxSession = z.timing.MaxSession
	}
	if z.Has("ttl-nodes") {
		s.TTLNodes = z.ttlNodes
	}
	if z.noFsync {
		s.Disk = scenario.Latency{Delay: time.Microsecond} // zero would be left to a preset or a seed
	}
}

// Has reports whether Apply sets the scenario's setting at path, such as "timing.tick".
func (z *ZooCfg) Has(path string) bool {
	return path == "servers" || path == "observers" || path == "timing.tick" || z.Lines[path] > 0
}

func (z *ZooCfg) note(line int, format string, args ...any) {
	z.Notes = append(z.Notes, z.Locate(field.AtLine(line, fmt.Errorf(format, args...))).Error())
}

func (z *ZooCfg) take(settings []property) error {
	if !slices.ContainsFunc(settings, func(p property) bool { return knownKey(p.key) }) {
		return errors.New("this is not a zoo.cfg: it has none of ZooKeeper's settings, such as tickTime=2000, in which letter case matters")
	}
	for _, p := range settings {
		if p.replaces > 0 && (slices.Contains(modelledKeys, p.key) || strings.HasPrefix(p.key, "server.")) {
			z.note(p.line, "%s is also on line %d; ZooKeeper takes the last", p.name(), p.replaces)
		}
		if err := z.set(p); err != nil {
			return field.AtLine(p.line, err)
		}
	}
	if err := z.takeMembers(settings); err != nil {
		return err
	}
	z.checkPeerType(settings)
	if z.timing.Tick == 0 {
		z.timing.Tick = defaultTickTime
		z.note(0, "there is no tickTime, so it is ZooKeeper's default of %v", defaultTickTime)
	}
	if z.servers+z.observers > 1 && (z.timing.InitLimit == 0 || z.timing.SyncLimit == 0) {
		z.note(0, "ZooKeeper starts no ensemble without both initLimit and syncLimit; what is missing comes from the scenario")
	}
	return nil
}

func (z *ZooCfg) set(p property) (err error) {
	switch p.key {
	case "tickTime":
		z.timing.Tick, err = p.milliseconds(1)
		z.Lines["timing.tick"] = p.line
	case "initLimit":
		z.timing.InitLimit, err = p.whole(0)
		z.Lines["timing.init-limit"] = p.line
	case "syncLimit":
		z.timing.SyncLimit, err = p.whole(0)
		z.Lines["timing.sync-limit"] = p.line
	case "minSessionTimeout":
		z.timing.MinSession, err = p.sessionLimit()
		z.Lines["timing.min-session"] = p.line
	case "maxSessionTimeout":
		z.timing.MaxSession, err = p.sessionLimit()
		z.Lines["timing.max-session"] = p.line
	case "electionAlg":
		var algorithm int
		if algorithm, err = p.whole(0); err == nil && algorithm != 3 {
			err = fmt.Errorf("electionAlg: ZooKeeper has refused all but 3 since version 3.6, and this is %d", algorithm)
		}
	case "extendedTypesEnabled":
		z.ttlNodes, z.Lines["ttl-nodes"] = isTrue(p.value), p.line
	case "forceSync":
		z.noFsync = p.value == "no"
		if z.noFsync {
			z.Lines["disk"] = p.line
			z.note(p.line, "forceSync=no is modelled as a disk that takes no time; the writes that a power cut would lose are not")
		} else if p.value != "yes" && !isTrue(p.value) {
			z.note(p.line, `forceSync stays on, since ZooKeeper turns it off only for exactly "no"`)
		}
	default:
		if remark := remarkOn(p); remark != "" {
			z.note(p.line, "%s", remark)
		}
	}
	return err
}

func (p property) whole(least int) (int, error) {
	n, err := strconv.ParseInt(p.value, 10, 32)
	switch {
	case err != nil && strings.Contains(p.value, "#"):
		return 0, fmt.Errorf("%s: expected a whole number; ZooKeeper takes a comment only on a line of its own", p.key)
	case err != nil:
		return 0, fmt.Errorf("%s: expected a whole number, with no unit, quotes or variable", p.key)
	default:
		return int(n), field.Within(p.key, int(n), least, math.MaxInt32)
	}
}

func (p property) milliseconds(least int) (time.Duration, error) {
	n, err := p.whole(least)
	return time.Duration(n) * time.Millisecond, err
}

// sessionLimit gives zero for -1, which asks ZooKeeper for its default.
func (p property) sessionLimit() (time.Duration, error) {
	limit, err := p.milliseconds(-1)
	if limit < 0 {
		return 0, err
	}
	return max(limit, time.Millisecond), err
}
