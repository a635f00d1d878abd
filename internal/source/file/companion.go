package file

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

const (
	openShiftResources = "static_kuberesources_"
	openShiftConfig    = "/secrets/encryption-config/encryption-config"
	rkeState           = ".rkestate"
	kOpsMeta           = "_etcd_backup.meta"
	// maxStateBytes is far above an RKE1 state, which has each node's certificates.
	maxStateBytes = 64 << 20
)

// ErrNoCompanion is the answer for a store that has no such file beside it or inside it.
var ErrNoCompanion = errors.New("it has no static_kuberesources archive beside it, and no .rkestate inside or beside it")

// IsCompanion reports whether a file's name is of one that a distribution saves beside its backups.
func IsCompanion(name string) bool {
	others := []string{"token", kOpsMeta, "etcd-cluster-spec", "etcd-cluster-created"}
	return strings.HasPrefix(name, openShiftResources) || strings.HasSuffix(name, rkeState) || slices.Contains(others, name)
}

// BackupOf returns the path of the backup that OpenShift or kOps saves with a file, or "".
func BackupOf(companion string) string {
	folder, name := filepath.Split(companion)
	if date, ok := strings.CutPrefix(name, openShiftResources); ok {
		date, _, _ = strings.Cut(date, ".")
		return folder + "snapshot_" + date + ".db"
	}
	if name == kOpsMeta {
		return folder + "etcd.backup.gz"
	}
	return ""
}

// EncryptionConfigOf returns the configuration that OpenShift or RKE1 saved with a backup, or nil if that cluster encrypted nothing.
func EncryptionConfigOf(backup string) (config []byte, err error) {
	if stat, err := os.Stat(backup); err == nil && stat.IsDir() {
		if backup, err = findIn(backup); err != nil {
			return nil, ErrNoCompanion
		}
	}
	if stat, err := os.Stat(backup); err != nil || !stat.Mode().IsRegular() {
		return nil, ErrNoCompanion
	}
	folder, name := filepath.Split(backup)
	if date, ok := strings.CutPrefix(name, "snapshot_"); ok {
		date, _, _ = strings.Cut(date, ".db")
		return readCompanion(folder+openShiftResources+date+".tar.gz", configInResources)
	}
	file, err := os.Open(backup)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if contents, err := readZipTable(file, maxStoreTable); err == nil {
		for _, entry := range contents.File {
			if strings.HasSuffix(entry.Name, rkeState) {
				state, err := unzip(entry)
				if err != nil {
					return nil, err
				}
				return configInState(state)
			}
		}
	}
	config, err = readCompanion(strings.TrimSuffix(backup, ".zip")+rkeState, configInState)
	if errors.Is(err, ErrNoCompanion) {
		return readCompanion(folder+"cluster"+rkeState, configInState)
	}
	return config, err
}

func readCompanion(path string, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	if stat, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !stat.Mode().IsRegular() {
		return nil, ErrNoCompanion
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.WithHint(err, "run etcdscope with sudo, or read a copy that you own")
	}
	defer file.Close()
	config, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// configInResources takes the API server's newest revision, as a restore does.
func configInResources(r io.Reader) (config []byte, err error) {
	s := &stream{Reader: r}
	defer s.close()
	if err := s.decompress(); err != nil {
		return nil, err
	}
	files, newest := tar.NewReader(io.LimitReader(s, scratch.MaxBytes)), -1
	for range maxEntries {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return config, nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, unpackError("tar", err)
		}
		pod, isConfig := strings.CutSuffix(header.Name, openShiftConfig)
		revision, err := strconv.Atoi(strings.TrimPrefix(path.Base(pod), "kube-apiserver-pod-"))
		if !isConfig || err != nil || revision < newest {
			continue
		}
		newest = revision
		if config, err = io.ReadAll(io.LimitReader(files, maxStateBytes)); err != nil {
			return nil, unpackError("tar", err)
		}
	}
	return nil, errTooManyFiles
}

func configInState(r io.Reader) ([]byte, error) {
	var state struct {
		CurrentState struct{ EncryptionConfig string }
	}
	// The parser's own words can quote the file.
	if json.NewDecoder(io.LimitReader(r, maxStateBytes)).Decode(&state) != nil {
		return nil, fault.Errorf("give the configuration as --encryption-provider-config", "its .rkestate is not RKE1's JSON")
	}
	if state.CurrentState.EncryptionConfig == "" {
		return nil, nil
	}
	return []byte(state.CurrentState.EncryptionConfig), nil
}
