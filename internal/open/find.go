package open

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// maxClusters stops a walk of the wrong folder.
const maxClusters = 10_000

var (
	// notStores end the names of notes, and of files that are read with another.
	notStores = []string{".md", ".txt", ".yaml", ".yml", ".html", ".sha256", ".sum", ".sig", ".asc", "SUMS", "-wal", "-shm"}
	packings  = []string{".gz", ".tgz", ".zst", ".zip", ".tar", ".db", ".json", ".log", ".txt", ".age"}

	errTooMany = fault.Errorf("is this the right folder? If so, give a part of it at a time", "there are over %d stores, which is the limit", maxClusters)
)

// Found is a store or a saved audit, among many.
type Found struct {
	// Name is the path below the folder that was given, without endings such as ".db.gz".
	Name, Path string
	Saved      bool
}

// Find returns the clusters at these paths, sorted by name. In a folder, whatever is not
// plainly something else counts as a store: a broken backup must get its row.
func Find(paths []string) (all []*Found, skipped []string, err error) {
	for _, root := range paths {
		found := len(all)
		add := func(path string) {
			name, _ := filepath.Rel(root, path) // path is under root
			if name == "." {
				name = filepath.Base(path)
			}
			all = append(all, &Found{Name: shortName(name), Path: path, Saved: isSaved(path)})
		}
		start := filepath.Clean(root)
		if stat, err := os.Stat(root); err == nil && stat.IsDir() {
			start += string(filepath.Separator) // so that a link to a folder is followed
		}
		err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
			switch given := path == start; {
			case len(all) > maxClusters:
				return errTooMany
			case err != nil: // reading it gives the same error, in its row
				add(path)
			case entry.IsDir() && !given && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case entry.IsDir() && file.IsOneStore(path):
				for _, store := range append(file.StoresBeside(path), filepath.Clean(path)) {
					add(store)
				}
				return fs.SkipDir
			case entry.IsDir() && !given && isEmpty(path):
				add(path) // a cluster whose backups are missing
			case entry.IsDir():
			case !given && isNoStore(path):
				skipped = append(skipped, path)
				if lost := lostBackup(path); lost != "" {
					add(lost)
				}
			default:
				add(path)
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		if len(all) == found {
			add(start) // an empty folder is a cluster whose backups are missing
		}
	}
	return nameApart(all), skipped, nil
}

// lostBackup returns the backup that a checksum or a companion was saved with, if that is missing, in any packing.
func lostBackup(path string) string {
	backup := file.BackupOf(path)
	if summed, isSum := strings.CutSuffix(path, ".sha256"); isSum && backup == "" && shortName(summed) != summed {
		backup = summed
	}
	if backup == "" {
		return ""
	}
	for _, end := range []string{"", ".gz", ".zst", ".zip", ".xz", ".bz2", ".age", ".gpg"} {
		if existing(backup+end) != "" || existing(strings.TrimSuffix(backup, filepath.Ext(backup))+end) != "" {
			return ""
		}
	}
	return backup
}

func isEmpty(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && len(entries) == 0 && filepath.Base(folder) != "lost+found"
}

func isNoStore(path string) bool {
	if stat, err := os.Stat(path); err == nil && !stat.IsDir() && !stat.Mode().IsRegular() {
		return true // a socket or a pipe, on which a read could wait for ever
	}
	name := filepath.Base(path)
	byName := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "README") ||
		slices.ContainsFunc(notStores, func(end string) bool { return strings.HasSuffix(name, end) })
	return byName && !isSaved(path) || file.IsCompanion(name)
}

func shortName(path string) string {
	for end := filepath.Ext(path); slices.Contains(packings, end) && end != filepath.Base(path); end = filepath.Ext(path) {
		path = strings.TrimSuffix(path, end)
	}
	return path
}

// nameApart drops a path that was given twice, and names by their paths the clusters that would share a name.
func nameApart(all []*Found) []*Found {
	slices.SortStableFunc(all, func(a, b *Found) int { return cmp.Compare(a.Path, b.Path) })
	all = slices.CompactFunc(all, func(a, b *Found) bool { return a.Path == b.Path })
	uses := map[string]int{}
	for _, m := range all {
		uses[m.Name]++
	}
	for _, m := range all {
		if uses[m.Name] > 1 {
			m.Name = m.Path
		}
	}
	slices.SortStableFunc(all, func(a, b *Found) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
