package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/gardener"
)

const (
	memberDatabase = "member/snap/db"
	raftName       = "????????????????-????????????????"
	segmentPattern = raftName + ".wal"
)

// layouts are the paths of a store, from each level of a data directory or of k3s's folder.
var layouts = []string{
	memberDatabase, "snap/db", "state.db",
	"db/etcd/" + memberDatabase, "db/state.db",
	"server/db/etcd/" + memberDatabase, "server/db/state.db",
}

var errNoDatabase = fault.WithHint(errors.New("it is a data directory without member/snap/db: an etcd v2 store, or one that lost its database"), v2Hint)

func isMemberDatabase(path string) bool { return strings.HasSuffix("/"+path, "/snap/db") }

// resolve returns a path without links or dots, as far as that can be done.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return path
}

// IsOneStore reports whether a folder's files make up one store, as those of a data directory do.
// Any other folder may hold many.
func IsOneStore(folder string) bool {
	backup, err := gardenerBackupIn(folder)
	return backup != nil || err != nil || isDqlite(folder) || hasMatch(folder, "member/snap", "member/wal", "snap/db", "wal/"+segmentPattern, segmentPattern)
}

// StoresBeside returns the stores that lie in such a folder and are no part of it, such as a snapshot in a data directory.
func StoresBeside(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // opening the folder gives the same error
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, isGardeners := gardener.Parse(path); !isGardeners && !isMemberDatabase(resolve(path)) && checkFileIsStore(path) == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// findIn returns the path of the one store in a folder.
func findIn(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", err
	}
	if len(entries) > maxEntries {
		return "", errTooManyFiles
	}
	places := slices.Clone(layouts)
	switch filepath.Base(resolve(folder)) {
	case "snap":
		places = append(places, "db")
	case "wal":
		places = append(places, "../snap/db")
	}
	for _, entry := range entries {
		places = append(places, entry.Name()+"/"+memberDatabase)
	}

	var none error
	found := slices.DeleteFunc(places, func(place string) bool {
		stat, err := os.Stat(folder + "/" + place)
		if errors.Is(err, fs.ErrPermission) {
			none = err
		}
		// A log may stand in for a database that is gone.
		if log := logBeside(folder + "/" + place); errors.Is(err, fs.ErrNotExist) && log != "" && hasMatch(log, segmentPattern) {
			return false
		}
		return err != nil || !stat.Mode().IsRegular()
	})
	if len(found) == 0 && isDqlite(folder) {
		return "", errDqlite
	}
	if len(found) == 0 && isV2(folder) {
		return "", errNoDatabase
	}
	if len(found) == 0 {
		for _, entry := range entries {
			if err := checkFileIsStore(folder + "/" + entry.Name()); err == nil {
				found = append(found, entry.Name())
			} else if errors.Is(err, fs.ErrPermission) || errors.Is(err, errAge) {
				none = fmt.Errorf("%q in this folder: %w", entry.Name(), err)
			}
		}
	}
	switch {
	case len(found) == 1:
		return strings.TrimSuffix(folder, "/") + "/" + found[0], nil
	case len(found) > 1:
		return "", refuseSeveral(found, "give the path of the one that you mean")
	case none != nil:
		return "", none
	}
	return "", holdsNone{fault.Errorf(whatToGive, "it is a folder that holds no etcd data directory, snapshot or kine database")}
}

func checkFileIsStore(path string) error {
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
		return errUnknown
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return checkIsStore(file, 0)
}

func hasMatch(folder string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := fs.Glob(os.DirFS(folder), pattern) // It fails only on a bad pattern.
		return len(matches) > 0
	})
}

func isV2(folder string) bool {
	return hasMatch(folder, segmentPattern, "member/snap/"+raftName+".snap", "snap/"+raftName+".snap", raftName+".snap")
}

// isDqlite looks at the names of its Raft log's files, because they have no magic number.
func isDqlite(folder string) bool {
	return hasMatch(folder, "metadata[12]", "snapshot-*-*-*.meta") || hasMatch(folder, "cluster.yaml") && hasMatch(folder, "info.yaml")
}
