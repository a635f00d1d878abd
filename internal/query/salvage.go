package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/source"
)

// salvageNamespace takes the last values of a namespace and its objects, where compaction has left no revision to go back to.
func (f *Objects) salvageNamespace(ctx context.Context, request Request, deletion Deletion, records []cluster.Entry) error {
	began := slices.IndexFunc(records, func(entry cluster.Entry) bool { return entry.ModRevision == deletion.Began })
	own := records[max(0, began-1)]
	if own.Deleted {
		return nil
	}
	why, since := "namespace "+request.Namespace+" was DELETED and compacted; these are the last values that survive, so objects may be missing", int64(0)
	// Only the log has every write, and so shows when the deletion began.
	if start := records[began]; start.Origin == (source.Origin{Place: source.Log}) && !start.Deleted {
		since = start.ModRevision
	} else {
		why += ", or have been deleted earlier"
	}
	f.warn("%s", why)
	f.entries = append(f.entries, own)
	inside := Selection{Namespace: request.Namespace, Deleted: true}
	_, err := Visit(ctx, f.Cluster, inside, nil, func(item Item, _ struct{}) {
		switch {
		case item.Gone.Revision < since:
		case item.Gone.Recoverable():
			f.entries = append(f.entries, item.Entry)
		default:
			f.Add(item)
		}
	})
	f.entries = slices.DeleteFunc(f.entries, func(entry cluster.Entry) bool { return !f.passes(request.Filter, entry) })
	return err
}

const salvageWarnings = 10

// warnOfSalvage says which of the entries were salvaged, and what is in doubt.
func (f *Objects) warnOfSalvage() {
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
