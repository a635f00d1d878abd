package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
	"github.com/etcdscope/etcdscope/internal/source/kine"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

const (
	maxLayers     = 4
	maxZstdWindow = 512 << 20 // zstd's own default limit is 128 MiB
	// A member's file grows 16 MiB ahead of its pages. A longer tail than this is not part of a database.
	maxTail = 256 << 20

	unpackYourself = "unpack it yourself, and give the result"
	copyAgain      = "copy or download it again, and check that the disk was not full; or read an older copy"
)

var errTooManyLayers = fault.WithHint(fmt.Errorf("it is packed more than %d times over, which is the limit", maxLayers), unpackYourself)

// stream is an input with its compression taken off.
type stream struct {
	io.Reader
	head     []byte
	format   format // neither gzip nor zstd
	layers   int
	decrypt  source.Decrypter // may be nil
	decoders []*zstd.Decoder
}

func (s *stream) close() {
	for _, decoder := range s.decoders {
		decoder.Close()
	}
}

// decompress unpacks each layer of gzip, zstd and age.
func (s *stream) decompress() error {
	for {
		buffered := bufio.NewReaderSize(s.Reader, headSize)
		head, err := buffered.Peek(headSize)
		if err != nil && !errors.Is(err, io.EOF) {
			if recognise(head) == otherFormat {
				return err
			}
			// Peek has used up the error, and the bytes before it may be salvaged.
			buffered = bufio.NewReader(io.MultiReader(bytes.NewReader(head), failedReader{err}))
		}
		s.Reader, s.head, s.format = buffered, bytes.Clone(head), recognise(head)
		isAge := s.decrypt != nil && agePreamble.Match(head)
		if s.format != gzipFormat && s.format != zstdFormat && !isAge {
			return nil
		}
		if s.layers++; s.layers > maxLayers {
			return errTooManyLayers
		}
		if isAge {
			if err := s.decryptAge(); err != nil {
				return err
			}
			continue
		}
		if s.format == gzipFormat {
			plain, err := gzip.NewReader(buffered)
			if err != nil {
				return unpackError("gzip", err)
			}
			s.Reader = unpacker{scratch.Bounded(plain), "gzip"}
			continue
		}
		var frame zstd.Header
		if frame.Decode(head) == nil && frame.FrameContentSize > scratch.MaxBytes {
			return scratch.ErrTooLarge
		}
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		s.Reader, s.decoders = unpacker{scratch.Bounded(plain), "zstd"}, append(s.decoders, plain)
	}
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// unpacker gives a decompressor's errors a cause and a hint.
type unpacker struct {
	io.Reader
	format string
}

func (u unpacker) Read(into []byte) (int, error) {
	n, err := u.Reader.Read(into)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, unpackError(u.format, err)
}

func unpackError(format string, err error) error {
	switch {
	case fault.Hint(err) != "":
		return err // It comes from an outer layer, and names the real cause.
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fault.WithHint(brokenPacking{fmt.Errorf("it is cut short: the %s data ends early", format)}, copyAgain)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fault.Errorf(unpackYourself, "it needs a zstd window of over %d MiB, which is the limit", maxZstdWindow>>20)
	}
	return fault.WithHint(brokenPacking{fmt.Errorf("the %s data is damaged, or followed by something else: %w", format, err)}, copyAgain)
}

// openStream opens a stream. wal, which may be nil, is used if the stream is a kine database.
func (in input) openStream(ctx context.Context, r, wal io.Reader) (source.Store, error) {
	s := &stream{Reader: r, layers: in.layers, decrypt: in.options.Decrypt}
	defer s.close()
	if err := s.decompress(); err != nil {
		return nil, err
	}
	in.layers = s.layers
	if in.mayBeObjects(s) {
		return in.streamObjects(ctx, s)
	}

	limit := int64(scratch.MaxBytes)
	switch in.formatOf(s.head) {
	case otherFormat:
		return nil, refuse(s.head)
	case tarFormat:
		return in.openInOrder(ctx, "tar", func(a *archive) error { return a.readTar(ctx, s) })
	case sqliteFormat:
		db := &untilBroken{Reader: s}
		store, err := kine.Read(ctx, db, wal, in.location, in.options)
		return in.openUnpacked(ctx, db.broken, func(input) (source.Store, error) { return store, err })
	case boltFormat:
		if declared := bolt.DeclaredSize(s.head); declared > limit {
			return nil, scratch.ErrTooLarge
		} else if declared > 0 {
			limit = declared + maxTail
		}
	}

	file, err := scratch.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := scratch.Copy(ctx, file, io.LimitReader(s, limit+1))
	if size > limit {
		return nil, fault.Errorf(unpackYourself, "it goes on for over %d MiB after its database ends, which is the limit", maxTail>>20)
	}
	return in.openUnpacked(ctx, err, func(in input) (source.Store, error) {
		if s.format == zipFormat {
			return in.openZip(ctx, file)
		}
		return in.openBolt(ctx, file)
	})
}
