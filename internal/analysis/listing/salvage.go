package listing

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// when returns words such as "at revision 7".
func (d Deletion) when() string {
	if d.Found.Doubts&source.RevisionGuessed != 0 {
		return fmt.Sprintf("at about revision %d, or earlier", d.Revision)
	}
	return fmt.Sprintf("at revision %d", d.Revision)
}

// Salvage describes the last value's origin, with the doubts about the deletion.
func (d Deletion) Salvage() report.Salvage {
	s := cluster.SalvageOf(d.Origin)
	if d.Recoverable() {
		s.Doubts = append(s.Doubts, (d.Found.Doubts &^ d.Origin.Doubts &^ source.RevisionGuessed).Words()...)
		if d.Found.Doubts&source.RevisionGuessed != 0 {
			s.Doubts = append(s.Doubts, "it was deleted "+d.when())
		}
	}
	return s
}

// salvageNamespace takes the last values of a namespace and its objects, where compaction has left no
// revision to go back to. began is the first of its revisions that shows the deletion.
func (f *Fetched) salvageNamespace(ctx context.Context, name string, revisions []cluster.Entry, began int) error {
	own := revisions[max(0, began-1)]
	if own.Deleted {
		return nil
	}
	warning, since := "namespace "+name+" was DELETED and compacted; these are the last values that survive, so objects may be missing", int64(0)
	// Only the log has every write, and so shows when the deletion began.
	if start := revisions[began]; start.Origin == (source.Origin{Place: source.Log}) && !start.Deleted {
		since = start.ModRevision
	} else {
		warning += ", or have been deleted earlier"
	}
	f.entries, f.Warnings = append(f.entries, own), append(f.Warnings, warning)
	deletions, err := Deleted(ctx, f.Cluster, nil, name)
	for _, d := range deletions {
		switch {
		case d.Revision < since:
		case d.Recoverable():
			f.entries = append(f.entries, d.Entry)
		default:
			f.addDeleted(d)
		}
	}
	return err
}

const salvageWarnings = 10

// warnOfSalvage says which of the entries were salvaged, and what is in doubt.
func (f *Fetched) warnOfSalvage() {
	count := 0
	for _, entry := range f.entries {
		if entry.Origin == (source.Origin{}) {
			continue
		}
		if count++; count <= salvageWarnings {
			found := map[source.Place]string{source.Linked: "a damaged store", source.UnlinkedPage: "an unlinked page", source.Log: "the write-ahead log"}
			notes := append([]string{fmt.Sprintf("%s was SALVAGED from %s", entry.Key, found[entry.Origin.Place])}, entry.Origin.Doubts.Words()...)
			f.Warnings = append(f.Warnings, strings.Join(notes, "; "))
		}
	}
	if count > salvageWarnings {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%d more were salvaged; ls shows the origin and the doubts of each", count-salvageWarnings))
	}
}
