package scenariofile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/field"
)

func (z *ZooCfg) takeMembers(settings []property) error {
	i := slices.IndexFunc(settings, func(p property) bool { return p.key == "dynamicConfigFile" })
	if i < 0 {
		return z.countMembers(settings)
	}
	if j := slices.IndexFunc(settings, property.isMembership); j >= 0 {
		return field.AtLine(settings[j].line, fmt.Errorf("%s: ZooKeeper takes this only in the dynamicConfigFile of line %d", settings[j].name(), settings[i].line))
	}
	dynamic, err := readDynamic(filepath.Dir(z.File), settings[i].value)
	if err != nil {
		return field.AtLine(settings[i].line, field.In("dynamicConfigFile", err))
	}
	z.servers, z.observers, z.Notes = dynamic.servers, dynamic.observers, append(z.Notes, dynamic.Notes...)
	z.Lines["servers"], z.Lines["observers"] = settings[i].line, settings[i].line
	return nil
}

// checkPeerType only warns, since ZooKeeper goes by the server.N lines where they and peerType differ.
func (z *ZooCfg) checkPeerType(settings []property) {
	for _, p := range settings {
		switch observer := strings.EqualFold(p.value, "observer"); {
		case p.key != "peerType":
		case observer && z.observers == 0:
			z.note(p.line, "peerType is ignored, as by ZooKeeper, since no server.N line ends in :observer")
		case !observer && !strings.EqualFold(p.value, "participant"):
			z.note(p.line, "ZooKeeper does not start unless peerType is participant or observer")
		}
	}
}

// readDynamic looks in dir first, since the path is one on the server, from which both files may have been copied.
func readDynamic(dir, path string) (*ZooCfg, error) {
	for _, name := range []string{filepath.Join(dir, filepath.Base(path)), path} {
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, errors.New(err.Error()) // not to be taken for trouble with the zoo.cfg itself
		}
		s, settings, err := readProperties(name, file)
		z := &ZooCfg{Source: s}
		if err = errors.Join(err, file.Close()); err == nil {
			err = z.countMembers(settings)
		}
		if err == nil && z.Lines["servers"] == 0 {
			err = errors.New("there is no server.N line")
		}
		if err != nil {
			return nil, errors.New(z.Locate(err).Error()) // its line is not one of the zoo.cfg
		}
		return z, nil
	}
	return nil, fmt.Errorf("there is no file %q; copy it from the server to the folder of this one", filepath.Base(path))
}

func (p property) isMembership() bool { return hasPrefix(p.key, "server.", "group", "weight") }

// peerAddress is one of a server's addresses, with its role.
var peerAddress = regexp.MustCompile(`^(?:\[[^\]]+\]|[^:]+):(\d+):(\d+)(?::((?i)participant|observer))?$`)

// countMembers takes a file with no server.N line for that of a standalone server.
func (z *ZooCfg) countMembers(settings []property) error {
	voters, observers, weighted := map[int64]bool{}, map[int64]bool{}, false
	for _, p := range settings {
		number, isServer := strings.CutPrefix(p.key, "server.")
		if !isServer {
			if p.isMembership() && !weighted {
				weighted = true
				z.note(p.line, "groups and weights are not modelled: a quorum is any majority of the servers")
			}
			continue
		}
		id, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return field.AtLine(p.line, errors.New("expected server.N, where N is the server's myid"))
		}
		observer, err := isObserver(p)
		if err != nil {
			return field.AtLine(p.line, err)
		}
		if observer {
			observers[id], z.Lines["observers"] = true, p.line
		} else {
			voters[id], z.Lines["servers"] = true, p.line
		}
	}
	if len(observers) > 0 && len(voters) == 0 {
		return field.AtLine(z.Lines["observers"], errors.New("every server is an observer, so none can vote"))
	}
	z.servers, z.observers = max(len(voters), 1), len(observers)
	return nil
}

func isObserver(server property) (observer bool, err error) {
	addresses, _, _ := strings.Cut(server.value, ";") // what follows is for clients
	for address := range strings.SplitSeq(addresses, "|") {
		parts := peerAddress.FindStringSubmatch(strings.TrimSpace(address))
		if parts == nil {
			return false, fmt.Errorf("%s: expected HOST:PORT:PORT, which :participant or :observer may follow", server.key)
		}
		if parts[1] == parts[2] {
			return false, fmt.Errorf("%s: ZooKeeper needs two different ports, one for the quorum and one for elections", server.key)
		}
		observer = observer || strings.EqualFold(parts[3], "observer")
	}
	return observer, nil
}
