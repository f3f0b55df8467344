package service

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/faults"
	"github.com/zksim/zksim/internal/zk/znode"
	"github.com/zksim/zksim/sim/internal/engine"
	"github.com/zksim/zksim/sim/internal/ensemble"
)

// ErrUnknownCommand is wrapped by the error for a line that is no command at all.
var ErrUnknownCommand = errors.New("the commands are stop, start, cut, heal, expire, drop and leader")

// Obey carries out one command, such as "stop 2", and returns its answer, which may be empty.
func (s *Service) Obey(line string) (string, error) {
	line, silent := strings.CutSuffix(strings.Join(strings.Fields(line), " "), " silently")
	verb, target, _ := strings.Cut(line, " ")
	if silent && slices.Contains([]string{"start", "heal", "expire", "drop", "leader"}, verb) {
		return "", errors.New(`only stop and cut take "silently"`)
	}
	engine.CountStruck(&s.forgotten, s.Forget())
	switch verb {
	case "":
		return "", errors.New("the line is empty")
	case "stop":
		return "", s.eachServer(target, func(server faults.Servers) {
			s.Strike(faults.Fault{Kind: faults.CrashServer, Servers: server, For: engine.UntilHealed, Silent: silent})
		})
	case "start":
		return "", s.eachServer(target, func(server faults.Servers) {
			s.heal(func(f *faults.Fault) bool { return f.Kind == faults.CrashServer && slices.Equal(f.Servers, server) })
		})
	case "cut":
		if isSession := strings.HasPrefix(target, "c") || strings.HasPrefix(target, "0x"); isSession {
			return "", s.strikeSession(target, faults.Fault{Kind: faults.Outage, For: engine.UntilHealed, Silent: silent})
		}
		var side faults.Servers
		err := s.eachServer(target, func(server faults.Servers) { side = append(side, server...) })
		if err == nil && !s.Strike(faults.Fault{Kind: faults.Partition, Servers: side, For: engine.UntilHealed, Silent: silent}).Struck {
			err = errors.New("that leaves no server on the other side")
		}
		return "", err
	case "expire":
		return "", s.strikeSession(target, faults.Fault{Kind: faults.Expire})
	case "drop":
		return "", s.strikeSession(target, faults.Fault{Kind: faults.Drop})
	case "heal", "leader":
		if target != "" {
			return "", fmt.Errorf("%s takes no argument", verb)
		} else if verb == "leader" {
			return strconv.Itoa(int(s.Servers.Leading())), nil
		}
		s.heal(func(f *faults.Fault) bool { return f.Kind != faults.CrashServer })
		return "", nil
	default:
		return "", ErrUnknownCommand
	}
}

func (s *Service) heal(wanted func(*faults.Fault) bool) {
	for _, f := range s.Armed() {
		if wanted(f.Fault) {
			f.Heal()
		}
	}
}

// eachServer takes a list such as "1,3" or "leader". It does nothing unless all of that is good.
func (s *Service) eachServer(list string, do func(faults.Servers)) error {
	var ids []ensemble.ID
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		id, err := strconv.Atoi(strings.TrimPrefix(word, "s"))
		switch {
		case word == "leader" && s.Servers.Leading() == 0:
			return errors.New("there is no leader just now")
		case word == "leader":
			id = int(s.Servers.Leading())
		case err != nil || id < 1 || id > s.Servers.Size():
			return fmt.Errorf("%q is not a server: expected 1 to %d, or leader", word, s.Servers.Size())
		}
		ids = append(ids, ensemble.ID(id))
	}
	for _, id := range ids {
		do(faults.Servers{faults.Server(strconv.Itoa(int(id)))})
	}
	return nil
}

// strikeSession takes a session's id, or its name in the log.
func (s *Service) strikeSession(name string, f faults.Fault) error {
	var id znode.SessionID
	if number, isName := strings.CutPrefix(name, "c"); isName {
		f.Client, _ = strconv.Atoi(number)
	} else if id.UnmarshalText([]byte(name)) == nil && s.bySession[id] != nil {
		f.Client = s.bySession[id].ID
	}
	switch {
	case s.byNumber[f.Client] == nil:
		return fmt.Errorf("%q is not an open session: expected its id, or a name such as c1", name)
	case s.Strike(f).Struck:
		return nil
	case f.Kind == faults.Drop:
		return errors.New("it has no connection")
	default:
		return errors.New("there is no leader that could end it")
	}
}
