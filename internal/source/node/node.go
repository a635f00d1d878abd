// Package node finds the store that this machine's API server uses. It reads files and connects to nothing.
package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// Found is a node's store. Exactly one of Live and File is set. Paths include the root.
type Found struct {
	Origin           string // the file that it was learnt from
	Live             *live.Config
	File             string        // kine's SQLite database
	Prefix           string        // such as "/registry"; empty where there are several
	EncryptionConfig string        // to be mentioned, never loaded
	APIServer        cmdline.Flags // as far as they are known
}

// Find looks at the machine whose file system is at root.
func Find(root string) (Found, error) {
	return host{root, os.DirFS(root)}.find()
}

const chooseHint = "name a store with --file or --endpoints, or try --demo"

// errAbsent is a place's answer when it is not this node's.
var errAbsent = errors.New("absent")

func (h host) find() (Found, error) {
	// The API server's own flags come first; the rest are each distribution's defaults.
	for _, place := range []func() (Found, error){
		func() (Found, error) { return h.staticPod(manifests) },
		func() (Found, error) { return h.rancher("rke2") },
		func() (Found, error) { return h.rancher("k3s") },
		h.k0s, h.microK8s, h.openShift, h.kubeadm, h.kOps,
	} {
		switch found, err := place(); {
		case errors.Is(err, errAbsent):
		case errors.Is(err, fs.ErrPermission):
			return Found{}, fault.WithHint(err, "run it with sudo, or "+chooseHint)
		case err != nil && fault.Hint(err) == "":
			return Found{}, fault.WithHint(err, "mend that file, or "+chooseHint)
		default:
			return found, err
		}
	}
	return Found{}, fault.Errorf(chooseHint, "no store was given, and this machine is not a control-plane node")
}

// host reads a machine's files by their absolute paths on that machine.
type host struct {
	root  string
	files fs.FS
}

// outside returns the path by which this process reaches a file of the host.
func (h host) outside(name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(h.root, path.Join("/", name))
}

func relative(name string) string { return path.Join(".", path.Join("/", name)) }

func (h host) failure(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return errAbsent
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read %s: %w", h.outside(name), err)
}

// has returns nil if name is a regular file.
func (h host) has(name string) error {
	info, err := fs.Stat(h.files, relative(name))
	switch {
	case err != nil:
		return h.failure(name, err)
	case !info.Mode().IsRegular():
		return errAbsent
	}
	return nil
}

// list returns the paths in a folder, sorted. A folder that does not exist has none.
func (h host) list(folder string) (names []string, err error) {
	entries, err := fs.ReadDir(h.files, relative(folder))
	if err != nil {
		return nil, unlessAbsent(h.failure(folder, err))
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, path.Join(folder, entry.Name()))
		}
	}
	return names, nil
}

const maxFileBytes = 1 << 20

func (h host) read(name string) ([]byte, error) {
	if err := h.has(name); err != nil {
		return nil, err
	}
	file, err := h.files.Open(relative(name))
	if err != nil {
		return nil, h.failure(name, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxFileBytes+1))
	if err == nil && len(text) > maxFileBytes {
		err = errors.New("it is larger than 1 MiB")
	}
	if err != nil {
		return nil, h.failure(name, err)
	}
	return text, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, errAbsent) {
		return nil
	}
	return err
}
