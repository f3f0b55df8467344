// Package textfile reads text however an editor or a shell saved it.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8. A leading byte-order mark selects UTF-8 or
// UTF-16 and is dropped; without one, the bytes pass through unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
