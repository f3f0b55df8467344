package historyfile

import (
	"errors"
	"fmt"
)

// decodeEDN feeds b from a stream of maps, or of vectors or lists of them. It hands
// over each member as the JSON that means the same, so that both formats pass through
// one set of rules. An error comes with its line.
func decodeEDN(lines *lineReader, b *builder) (line int, err error) {
	s := &ednScanner{r: lines}
	vector, closer := 0, byte(0) // the line of the open vector, if any, and what ends it
	for {
		s.forget()
		next, more := s.skipSpace()
		switch line = lines.startEvent(); {
		case !more && vector != 0:
			return vector, errors.New("the file is cut off: this vector is never closed")
		case !more:
			return 0, nil
		case (next == '[' || next == '(') && vector == 0:
			vector, closer = line, closerOf(next)
			s.at++
		case next == closer && vector != 0:
			vector = 0
			s.at++
		case vector == 0 && s.startsWith(byteOrderMark):
			s.at += len(byteOrderMark)
		default:
			err := decodeEDNEvent(s, b, line)
			if syntax, ok := errors.AsType[ednSyntaxError](err); ok {
				return line, badSyntax("EDN", syntax, line, lines.line)
			} else if err != nil {
				return line, err
			}
		}
	}
}

// decodeEDNEvent reads an event, or else one tag or discarded value that comes before an event.
func decodeEDNEvent(s *ednScanner, b *builder, line int) error {
	if skipped, err := s.skipPrefix(0); skipped || err != nil {
		if _, more := s.skipSpace(); err == nil && !more && s.tagged {
			return errCutOff
		}
		return err
	}
	if s.text[s.at] != '{' {
		start := s.at
		if err := s.value(0); err != nil {
			return err
		}
		return fmt.Errorf("expected an event in braces, found %.40q", s.text[start:s.at])
	}
	s.at++
	for {
		s.json, s.lossy = s.json[:0], false
		if closed, err := s.closes('}', 1); err != nil {
			return err
		} else if closed {
			return b.end(line)
		}
		if err := s.key(1); err != nil {
			return err
		}
		k := b.key(s.json)
		s.json = s.json[:0]
		if err := s.value(1); err != nil {
			return err
		}
		if s.lossy && k.field <= fieldSession { // two names could become one
			return fmt.Errorf("%s is not valid UTF-8", k.quoted)
		}
		b.set(k, s.json)
	}
}
