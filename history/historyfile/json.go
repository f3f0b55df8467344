package historyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"
)

// The builder looks for repeated keys itself, in any letter case.
var allowRepeats = jsontext.AllowDuplicateNames(true)

// decodeLog feeds b from JSON objects, arrays of them, and the lines of text between those. An error comes with its line.
func decodeLog(lines *lineReader, b *builder) (line int, err error) {
	d := jsontext.NewDecoder(lines, allowRepeats)
	array := 0 // the line of the open array, if any
	for {
		if array == 0 {
			if err := decodeText(d, lines, b); err != nil {
				return lines.line, err
			}
		}
		token, err := d.ReadToken()
		switch line = lines.startEvent(); {
		case errors.Is(err, io.EOF):
			return 0, nil
		case errors.Is(err, io.ErrUnexpectedEOF) && array != 0:
			return array, errors.New("the file is cut off: this array is never closed")
		case err != nil:
			return line, jsonError(err, line, line)
		}
		switch kind := token.Kind(); {
		case kind == '[' && array == 0:
			array = line
		case kind == ']':
			array = 0
		case kind != '{':
			return line, fmt.Errorf("expected an event in braces, found %.40s", token)
		default:
			switch err = decodeMembers(d, b); {
			case err == nil:
				err = b.end(line)
			case array == 0 && line == lines.line && lines.hasWholeLine() && isOtherMessage(lines.piece):
				b.clear()
				d.Reset(lines, allowRepeats)
				lines.used, err = len(lines.piece), b.skip(line)
			default:
				err = jsonError(err, line, lines.line)
			}
			if err != nil {
				return line, err
			}
		}
	}
}

// decodeText feeds b whatever comes before the next JSON that needs the decoder.
func decodeText(d *jsontext.Decoder, lines *lineReader, b *builder) (err error) {
	if unread := trimSpace(d.UnreadBuffer()); len(unread) > 0 {
		if unread[0] == '{' {
			return nil
		}
		lines.used -= len(unread)
		d.Reset(lines, allowRepeats)
	}
	for rest := lines.peek(); len(rest) > 0; rest = lines.peek() {
		text := trimSpace(bytes.TrimPrefix(rest, []byte(byteOrderMark)))
		switch {
		case len(text) < len(rest):
			lines.used += len(rest) - len(text)
			lines.startEvent()
		case startsJSON(text):
			length := 0
			if b.flat, length = flatObject(b.flat[:0], text); length == 0 {
				return nil
			}
			for _, m := range b.flat {
				b.set(b.key(m.name), m.value)
			}
			lines.used += length
			if err := b.end(lines.startEvent()); err != nil {
				return err
			}
		default:
			if b.textLine, err = lines.appendRest(b.textLine[:0]); err == nil {
				err = b.addText(b.textLine, lines.line)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func trimSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}

// startsJSON tells the start of an object, or of an array of them, from text such as "[INFO]".
func startsJSON(text []byte) bool {
	next := trimSpace(text[1:])
	switch text[0] {
	case '{':
		return len(next) == 0 || next[0] == '"' || next[0] == '}'
	case '[':
		return len(next) == 0 || next[0] == ']' || next[0] == '{' && startsJSON(next)
	}
	return false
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

func jsonError(err error, start, found int) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	return badSyntax("JSON", err, start, found)
}
