package history

import (
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"
)

// decodeJSON feeds b from a stream of objects, or of arrays of them. An error comes
// with its line.
func decodeJSON(text io.Reader, lines *lineCounter, b *builder) (line int, err error) {
	// The builder looks for repeated keys itself, in any letter case.
	d := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))
	array := 0 // the line of the open array, if any
	for {
		token, err := d.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil
		case errors.Is(err, io.ErrUnexpectedEOF) && array != 0:
			return array, errors.New("the file is cut off: this array is never closed")
		case err != nil:
			line = lines.at(errorOffset(d, err))
			return line, jsonError(err, line, line)
		}
		line = lines.at(d.InputOffset() - 1)
		switch kind := token.Kind(); {
		case kind == '[' && array == 0:
			array = line
		case kind == ']':
			array = 0
		case kind != '{':
			return line, fmt.Errorf("expected an event in braces, found %.40s", token)
		default:
			if err := decodeMembers(d, b); err != nil {
				return line, jsonError(err, line, lines.at(errorOffset(d, err)))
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

func errorOffset(d *jsontext.Decoder, err error) int64 {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.ByteOffset
	}
	return d.InputOffset()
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
