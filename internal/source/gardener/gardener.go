// Package gardener reads the backups of Gardener's etcd-backup-restore: a full snapshot, and deltas
// that hold the events of a watch since then.
package gardener

import (
	"cmp"
	"compress/lzw"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// File is one file of a backup, as its name describes it.
type File struct {
	Name        string
	isFull      bool
	first, last int64 // revisions
	created     int64 // Unix time
	packing     string
}

var fileName = regexp.MustCompile(`^(Full|Incr)-(\d{1,18})-(\d{1,18})-(\d{1,18})(\.gz|\.zlib|\.Z)?(\.final)?$`)

// Parse reads a file's name, which may have a folder in front.
func Parse(name string) (File, bool) {
	parts := fileName.FindStringSubmatch(path.Base(name))
	if parts == nil {
		return File{}, false
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // 18 digits fit.
		return n
	}
	return File{name, parts[1] == "Full", number(parts[2]), number(parts[3]), number(parts[4]), parts[5]}, true
}

// Unpack takes off the compression that the file's name states.
func (f File) Unpack(r io.Reader) (io.Reader, error) {
	switch f.packing {
	case ".gz":
		return gzip.NewReader(r)
	case ".zlib":
		return zlib.NewReader(r)
	case ".Z":
		return lzw.NewReader(r, lzw.LSB, 8), nil
	}
	return r, nil
}

// Backup is the files that a restore would use.
type Backup struct {
	Full   File
	Deltas []File // in order
	// Earlier has the deltas that end where the full snapshot does.
	Earlier []File
	// Misnamed has the files whose names only start as Gardener's do, such as a download that has not ended.
	Misnamed []string
}

// Choose returns the newest full snapshot among some files, with the deltas after it. It returns
// nil if none of them is named as Gardener names them.
func Choose(names []string) (*Backup, error) {
	var files []File
	var misnamed []string
	homes := map[string]bool{}
	for _, name := range names {
		if file, ok := Parse(name); ok {
			files, homes[home(name)] = append(files, file), true
		} else if base := path.Base(name); strings.HasPrefix(base, "Full-") || strings.HasPrefix(base, "Incr-") {
			misnamed = append(misnamed, base)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	if len(homes) > 1 {
		return nil, fault.WithHint(fmt.Errorf("it holds Gardener backups in %d folders", len(homes)), "give the folder that you mean")
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.created, b.created)) })
	b := &Backup{Misnamed: misnamed}
	// After a restore, the newest does not have the highest revision.
	for _, file := range files {
		if file.isFull && file.created >= b.Full.created {
			b.Full = file
		}
	}
	if !b.Full.isFull {
		return nil, fault.WithHint(errors.New("it holds Gardener's deltas (Incr-), and no full snapshot to apply them to"),
			"download the newest file whose name starts with Full- into the same folder")
	}
	for _, file := range files {
		if !file.isFull && file.last > b.Full.last {
			b.Deltas = append(b.Deltas, file)
		} else if !file.isFull && file.last == b.Full.last {
			b.Earlier = append(b.Earlier, file)
		}
	}
	return b, nil
}

// dayFolder is where the first layout, v1, keeps each full snapshot with its deltas.
var dayFolder = regexp.MustCompile(`^Backup-\d+$`)

// home returns the folder that holds all backups of a file's cluster.
func home(name string) string {
	folder := path.Dir(name)
	if dayFolder.MatchString(path.Base(folder)) {
		folder = path.Dir(folder)
	}
	if base := path.Base(folder); base == "v1" || base == "v2" {
		folder = path.Dir(folder)
	}
	return folder
}

// Patterns match a backup's files, from each level of its folder.
var Patterns = []string{"[FI]???-*", "v2/[FI]???-*", "Backup-*/[FI]???-*", "v1/Backup-*/[FI]???-*"}
