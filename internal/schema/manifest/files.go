package manifest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

const pathHint = "give files or folders of YAML or JSON, or - for standard input"

func walk(folder string, visit func(path string, entry fs.DirEntry) error) error {
	// The separator makes the walk enter a folder that is named by a symbolic link.
	return filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink && isManifest(path) {
			_, err = os.Stat(path)
		}
		if err != nil {
			return fault.WithHint(err, pathHint)
		}
		return visit(filepath.Clean(path), entry)
	})
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.WithHint(err, pathHint)
	}
	defer file.Close()
	return readAll(path, file)
}

func readAll(name string, input io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(input, MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, fault.Errorf(pathHint, "cannot read %s: %w", name, err)
	case len(data) > MaxFileBytes:
		return nil, tooLarge(name)
	}
	return data, nil
}

func tooLarge(name string) error {
	return fault.Errorf("give the CRDs alone, or in several files", "%s is over the limit of %d MiB", name, MaxFileBytes>>20)
}

func asText(name string, data []byte) ([]byte, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fault.Errorf(pathHint, "cannot read %s: %w", name, err)
	}
	return text, nil
}
