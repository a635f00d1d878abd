package render

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/safetext"
)

var (
	compact  = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	indented = json.JoinOptions(compact, jsontext.WithIndent("  "))
)

const bufferSize = 256 << 10

// JSON writes one document, and does not hold its text.
func JSON[D any](w io.Writer, document D) error {
	out := bufio.NewWriterSize(w, bufferSize)
	if err := json.MarshalWrite(escaping{out}, document, indented); err != nil {
		return err
	}
	_ = out.WriteByte('\n') // Flush returns its error
	return out.Flush()
}

// escaping applies safetext.EscapeRest. An encoder writes whole tokens, so it cuts no character.
type escaping struct{ out io.Writer }

func (e escaping) Write(encoded []byte) (int, error) {
	if _, err := e.out.Write(safetext.EscapeRest(encoded)); err != nil {
		return 0, err
	}
	return len(encoded), nil
}

// JSONWith writes a document with one more member: a list that is too long to hold, an item a line.
func JSONWith[D, T any](w io.Writer, document D, member string, items iter.Seq[T]) error {
	head, err := json.Marshal(document, indented)
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error, for Flush to return.
	out := bufio.NewWriterSize(w, bufferSize)
	_, _ = out.Write(bytes.TrimSuffix(safetext.EscapeRest(head), []byte("\n}")))
	_, _ = out.WriteString(",\n  \"" + member + "\": [")
	separator := "\n    "
	err = eachEncoded(items, func(line []byte) error {
		_, _ = out.WriteString(separator)
		separator = ",\n    "
		_, err := out.Write(line[:len(line)-1])
		return err
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("\n  ]\n}\n")
	return out.Flush()
}

// JSONLines writes each item on a line of its own.
func JSONLines[T any](w io.Writer, items iter.Seq[T]) error {
	out := bufio.NewWriterSize(w, bufferSize)
	err := eachEncoded(items, func(line []byte) error {
		_, err := out.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// eachEncoded hands over each item as one line of JSON, newline included. Encoding costs more than
// all else in a long list, so it runs on every core.
func eachEncoded[T any](items iter.Seq[T], write func(line []byte) error) error {
	const batchSize = 256
	return parallel.Ordered(context.Background(), parallel.Batches(items, batchSize), newLineEncoder[T], func(lines []byte) error {
		for line := range bytes.Lines(lines) {
			if err := write(line); err != nil {
				return err
			}
		}
		return nil
	})
}

func newLineEncoder[T any]() func([]T) ([]byte, error) {
	var buffer bytes.Buffer
	return func(items []T) ([]byte, error) {
		buffer.Reset()
		encoder := jsontext.NewEncoder(&buffer, compact)
		for i := range items {
			if err := json.MarshalEncode(encoder, &items[i]); err != nil {
				return nil, err
			}
		}
		return safetext.EscapeRest(bytes.Clone(buffer.Bytes())), nil
	}
}
