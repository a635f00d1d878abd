package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// pieceBytes is how much of a long List is parsed at once.
const pieceBytes = 1 << 20

// Each gives visit every document of a file as JSON, and of a List every item. The bytes last until visit returns.
// A long file is read piece by piece. An error of visit that has no hint gets its position.
func Each(name string, file io.Reader, visit func(document []byte) error) error {
	text := &limit.Reader{Reader: textfile.NewReader(file), Max: MaxFileBytes, Err: errLongDocument}
	// Only an object starts the count anew, so that empty documents cannot go on for ever.
	take := func(document []byte) error {
		text.Count = 0
		return visit(document)
	}
	start, err := io.ReadAll(io.LimitReader(text, pieceBytes))
	if err != nil {
		return err
	}
	p := parser{file: name, raw: func(document []byte) error { return eachItem(document, take) }}
	if len(start) < pieceBytes {
		return p.parse(start)
	}
	whole := io.MultiReader(bytes.NewReader(start), text)
	if first := new(jsonscan.Start(start)).Peek(); first == '{' || first == '[' {
		return p.streamJSON(whole, take)
	}
	return p.streamYAML(whole, take)
}

// list is the part of a document that tells whether it is a List.
type list struct {
	apiVersion, kind string
	items            []byte
}

func (l list) isList() bool { return strings.HasSuffix(l.kind, "List") }

func listOf(document []byte) (l list) {
	jsonscan.Members(document, l.note)
	return l
}

func (l *list) note(name, value []byte) {
	switch string(name) {
	case "apiVersion":
		l.apiVersion = jsonscan.String(value)
	case "kind":
		l.kind = jsonscan.String(value)
	case "items":
		l.items = value
	}
}

// typed adds the type, which the API server leaves out of a typed list's items.
func (l list) typed(item []byte) []byte {
	kind := strings.TrimSuffix(l.kind, "List")
	if kind == "" || item[0] != '{' || listOf(item).kind != "" {
		return item
	}
	return WithType(item, l.apiVersion, kind)
}

// WithType returns a JSON object with this apiVersion and kind, in the place of any that it has.
func WithType(object []byte, apiVersion, kind string) []byte {
	typed, _ := jsontext.AppendQuote([]byte(`{"apiVersion":`), apiVersion) // it repairs what is not UTF-8
	typed, _ = jsontext.AppendQuote(append(typed, `,"kind":`...), kind)
	jsonscan.Members(object, func(name, value []byte) {
		if string(name) != "apiVersion" && string(name) != "kind" {
			typed = appendMember(typed, name, value)
		}
	})
	return append(typed, '}')
}

func appendMember(object, name, value []byte) []byte {
	if len(object) > len("{") {
		object = append(object, ',')
	}
	object, _ = jsontext.AppendQuote(object, name)
	return append(append(object, ':'), value...)
}

func eachItem(document []byte, visit func([]byte) error) error {
	if document[0] == '[' { // as jq .items prints them
		return list{items: document}.each(visit)
	}
	if l := listOf(document); l.isList() && l.items != nil {
		return l.each(visit)
	}
	return visit(document)
}

func (l list) each(visit func([]byte) error) (err error) {
	jsonscan.Members(l.items, func(_, item []byte) {
		if err == nil {
			err = visit(l.typed(item))
		}
	})
	return err
}

var errLongDocument = fault.Errorf("no Kubernetes object is that large, so look at the file",
	"it goes on for over %d MiB without the end of an object, which is the limit", MaxFileBytes>>20)

// jsonStream reads documents, and hands over a List's items as they come.
type jsonStream struct {
	*jsontext.Decoder
	visit func([]byte) error
	count int
}

func (p *parser) streamJSON(text io.Reader, visit func([]byte) error) (err error) {
	s := jsonStream{Decoder: jsontext.NewDecoder(bufio.NewReaderSize(text, pieceBytes), jsontext.AllowDuplicateNames(true)), visit: visit}
	for err == nil {
		if s.PeekKind() == '[' {
			err = s.items(list{})
		} else {
			err = s.document()
		}
	}
	if errors.Is(err, errLongDocument) {
		return errLongDocument // inside an object, the decoder takes it for a fault of syntax
	}
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		err = errors.New("the JSON is invalid, or cut short")
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case fault.Hint(err) != "":
		return err
	}
	where := strings.TrimPrefix(fmt.Sprintf("%s: object %d", p.file, s.count+1), ": ")
	return BadDocument{fault.Errorf(mendHint, "%s, after byte %d: %w", where, s.InputOffset(), err)}
}

func (s *jsonStream) document() error {
	if start, err := s.ReadToken(); err != nil || start.Kind() != '{' {
		return cmp.Or(err, errNoObject)
	}
	var l list
	rest, streamed := []byte("{"), false
	for s.PeekKind() != '}' {
		token, err := s.ReadToken()
		if err != nil {
			return err
		}
		name := []byte(token.String())
		// kubectl prints the kind after the items.
		if string(name) == "items" && s.PeekKind() == '[' && (l.kind == "" || l.isList()) {
			if err := s.items(l); err != nil {
				return err
			}
			streamed = true
			continue
		}
		value, err := s.ReadValue()
		if err != nil {
			return err
		}
		l.note(name, value)
		rest = appendMember(rest, name, value)
	}
	if _, err := s.ReadToken(); err != nil || streamed {
		return err
	}
	return eachItem(append(rest, '}'), s.take)
}

func (s *jsonStream) items(of list) error {
	_, _ = s.ReadToken() // it was peeked at
	for s.PeekKind() != ']' {
		item, err := s.ReadValue()
		if err == nil {
			err = s.take(of.typed(item))
		}
		if err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return err
}

func (s *jsonStream) take(object []byte) error {
	err := s.visit(object)
	if err == nil {
		s.count++
	}
	return err
}

// yamlPiece is the lines since the last separator, less the items that were handed over already.
type yamlPiece struct {
	text []byte
	line int
	// itemsAt is where the line "items:" ends, and itemMark how each item starts.
	itemsAt  int
	itemMark []byte
}

// startsItem reports whether the line that follows the text begins an item of a List.
func (y *yamlPiece) startsItem(line []byte) bool {
	switch indent := len(line) - len(bytes.TrimLeft(line, " ")); {
	case y.itemsAt == 0 && string(bytes.TrimRight(line, " \r\n")) == "items:":
		y.itemsAt = len(y.text) + len(line)
	case y.itemsAt > 0 && y.itemsAt == len(y.text) && bytes.HasPrefix(line[indent:], []byte("- ")):
		y.itemMark = slices.Clone(line[:indent+len("- ")])
	}
	return y.itemMark != nil && bytes.HasPrefix(line, y.itemMark)
}

func (p *parser) streamYAML(text io.Reader, visit func([]byte) error) error {
	lines, piece := bufio.NewReader(text), yamlPiece{line: 1}
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF):
			return p.part(append(piece.text, line...), piece.line)
		case err != nil:
			return err
		case isSeparator(line):
			if err := p.part(piece.text, piece.line); err != nil {
				return err
			}
			piece = yamlPiece{text: piece.text[:0], line: number + 1}
			continue
		case piece.startsItem(line) && len(piece.text)-piece.itemsAt > pieceBytes:
			if err := p.yamlItems(piece, visit); err != nil {
				return err
			}
			piece.text = piece.text[:piece.itemsAt]
			piece.line = number - bytes.Count(piece.text, []byte("\n"))
		}
		piece.text = append(piece.text, line...)
	}
}

// yamlItems takes the start of a List, whose kind may be still to come.
func (p *parser) yamlItems(piece yamlPiece, visit func([]byte) error) error {
	items := parser{file: p.file, count: p.count, raw: func(document []byte) error { return listOf(document).each(visit) }}
	if limit.YAMLValues(piece.text) > limit.MaxValues {
		return p.bad(piece.line, limit.ErrValues)
	}
	// One parse is enough where nothing is wrong, and no anchor needs measuring.
	if !bytes.Contains(piece.text, []byte(": &")) && !bytes.Contains(piece.text, []byte("- &")) {
		if converted, err := kubeyaml.YAMLToJSON(piece.text); err == nil {
			return items.add(converted, piece.line)
		}
	}
	return items.yamlDocument(piece.text, piece.line)
}

// addRaw is add for Each.
func (p *parser) addRaw(document []byte, line int) error {
	err := p.raw(document)
	switch {
	case err == nil:
		p.count++
		return nil
	case fault.Hint(err) != "":
		return fmt.Errorf("%s: %w", p.at(line), err)
	}
	return p.bad(line, err)
}
