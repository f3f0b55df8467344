package historyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"
)

// decodeJSON feeds b from a stream of objects, or of arrays of them. An error comes
// with its line.
func decodeJSON(text io.Reader, lines *lineCounter, b *builder) (line int, err error) {
	d := newJSONDecoder(text, 0)
	array := 0 // the line of the open array, if any
	for {
		token, err := d.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil
		case errors.Is(err, io.ErrUnexpectedEOF) && array != 0:
			return array, errors.New("the file is cut off: this array is never closed")
		case err != nil:
			if next, joined := d.afterMark(); joined && array == 0 {
				d = next
				continue
			}
			line = lines.at(d.errorOffset(err))
			return line, jsonError(err, line, line)
		}
		line = lines.at(d.start + d.InputOffset() - 1)
		switch kind := token.Kind(); {
		case kind == '[' && array == 0:
			array = line
		case kind == ']':
			array = 0
		case kind != '{':
			return line, fmt.Errorf("expected an event in braces, found %.40s", token)
		default:
			if err := decodeMembers(d.Decoder, b); err != nil {
				return line, jsonError(err, line, lines.at(d.errorOffset(err)))
			}
			if err := b.end(line); err != nil {
				return line, err
			}
		}
	}
}

// decodeMembers feeds b the rest of an object whose brace has been read.
func decodeMembers(d *jsontext.Decoder, b *builder) error {
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		k := b.key(name)
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		b.set(k, value)
	}
	_, err := d.ReadToken()
	return err
}

// jsonDecoder decodes the text from the offset start onwards.
type jsonDecoder struct {
	*jsontext.Decoder
	text  io.Reader
	start int64
}

func newJSONDecoder(text io.Reader, start int64) jsonDecoder {
	// The builder looks for repeated keys itself, in any letter case.
	return jsonDecoder{jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true)), text, start}
}

// afterMark returns a decoder for the rest of the text, if d has failed at a byte-order mark. Removing such marks beforehand would
// also change the strings that contain one.
func (d jsonDecoder) afterMark() (jsonDecoder, bool) {
	buffered := d.UnreadBuffer()
	unread := bytes.TrimLeft(buffered, " \t\r\n")
	if len(unread) == 0 || unread[0] != byteOrderMark[0] {
		return d, false
	}
	rest := io.MultiReader(bytes.NewReader(unread), d.text)
	mark := make([]byte, len(byteOrderMark))
	if _, err := io.ReadFull(rest, mark); err != nil || string(mark) != byteOrderMark {
		return d, false
	}
	return newJSONDecoder(rest, d.start+d.InputOffset()+int64(len(buffered)-len(unread)+len(mark))), true
}

func (d jsonDecoder) errorOffset(err error) int64 {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return d.start + syntax.ByteOffset
	}
	return d.start + d.InputOffset()
}

func jsonError(err error, start, found int) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	return badSyntax("JSON", err, start, found)
}
