// Package textfile turns a file that an editor or a shell saved into UTF-8. On Windows such a file
// may start with a byte order mark, and be in UTF-16. A file without a mark passes unchanged.
package textfile

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader decodes a file as it is read.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Decode decodes a file's content.
func Decode(content []byte) ([]byte, error) { return io.ReadAll(NewReader(bytes.NewReader(content))) }
