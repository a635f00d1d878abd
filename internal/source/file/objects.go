package file

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// What holds no store may hold Kubernetes objects. This file hands its files to Options.Objects, which knows their content.

// holdsNone marks a folder or an archive in which no store was found.
type holdsNone struct{ error }

func (h holdsNone) Unwrap() error { return h.error }

// mayBeObjects reports whether a stream is text or a Velero backup. It cannot be read twice, so its start has to tell.
func (in input) mayBeObjects(s *stream) bool {
	if in.options.Objects == nil {
		return false
	}
	if s.format == tarFormat {
		first, _, _ := bytes.Cut(s.head, []byte{0})
		name := path.Clean(string(first))
		return name == "metadata/version" || strings.HasPrefix(name, "resources/") && path.Ext(name) == ".json"
	}
	text, _ := textfile.Decode(s.head) // what cannot be decoded is no text
	isBinary := slices.ContainsFunc(text, func(b byte) bool { return b < '\t' })
	return s.format == otherFormat && len(text) > 0 && !isBinary && !agePreamble.Match(text) && refuseDump(s.head) == nil
}

func (in input) streamObjects(ctx context.Context, s *stream) (source.Store, error) {
	if s.format == tarFormat {
		return in.readObjects(ctx, tarFiles(s), noStoreIn("tar"))
	}
	return in.readObjects(ctx, func(visit func(string, io.Reader) error) error { return visit("", s) }, refuse(s.head))
}

func (in input) readObjects(ctx context.Context, files source.Files, otherwise error) (source.Store, error) {
	store, err := in.options.Objects(ctx, in.location, files)
	if errors.Is(err, source.ErrNoObjects) {
		return nil, otherwise
	}
	*in.notes = source.Info{}
	return store, err
}

// orObjects reads a folder or an archive again, if opening it has found no store.
func (in input) orObjects(ctx context.Context, path string, opening error) (source.Store, error) {
	_, isNone := errors.AsType[holdsNone](opening)
	isNone = isNone || isKnownToBeNoStore(opening) // an archive of one file
	stat, err := os.Stat(path)
	switch {
	case err != nil || in.options.Objects == nil || !isNone && !errors.Is(opening, errTooManyFiles):
		return nil, opening
	case stat.IsDir():
		return in.readObjects(ctx, folderFiles(path), opening)
	case !stat.Mode().IsRegular():
		return nil, opening
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s := &stream{Reader: file, decrypt: in.options.Decrypt}
	defer s.close()
	if s.decompress() == nil && s.format == tarFormat {
		return in.readObjects(ctx, tarFiles(s), opening)
	}
	switch contents, err := readZipTable(file, maxObjectsTable); {
	case err == nil:
		return in.readObjects(ctx, zipFiles(contents), opening)
	case errors.Is(err, errLongTable):
		return nil, err
	}
	return nil, opening
}

// isManifest leaves out logs and the like, and the ._ files that macOS adds to an archive.
func isManifest(name string) bool {
	extension := strings.ToLower(path.Ext(strings.TrimSuffix(name, ".gz")))
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension) && !strings.HasPrefix(path.Base(name), "._")
}

func visitUnpacked(name string, content io.Reader, visit func(string, io.Reader) error) error {
	if !strings.HasSuffix(name, ".gz") {
		return visit(name, content)
	}
	s := &stream{Reader: content}
	defer s.close()
	if err := s.decompress(); err != nil {
		return err
	}
	return visit(name, s)
}

func folderFiles(folder string) source.Files {
	return func(visit func(string, io.Reader) error) error {
		// The separator makes the walk enter a folder that is named by a symbolic link.
		return filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case !isManifest(path):
				return nil
			}
			if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
				return err
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			name, _ := filepath.Rel(folder, path) // it lies in the folder
			return visitUnpacked(name, file, visit)
		})
	}
}

func tarFiles(r io.Reader) source.Files {
	return func(visit func(string, io.Reader) error) error {
		return walkTar(r, func(header *tar.Header, content io.Reader) error {
			if header.Typeflag != tar.TypeReg || !isManifest(header.Name) {
				return nil
			}
			return visitUnpacked(header.Name, content, visit)
		})
	}
}

func zipFiles(contents *zip.Reader) source.Files {
	return func(visit func(string, io.Reader) error) error {
		for _, f := range contents.File {
			if !f.Mode().IsRegular() || !isManifest(f.Name) {
				continue
			}
			content, err := unzip(f)
			if err == nil {
				err = visitUnpacked(f.Name, content, visit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}
