package listing

import (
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

// salvage describes the last value's origin, with the doubts about the deletion.
func (d Deletion) salvage() report.Salvage {
	s := cluster.SalvageOf(d.Origin)
	if d.Recoverable() {
		s.Doubts = append(s.Doubts, (d.Found.Doubts &^ d.Origin.Doubts &^ source.RevisionGuessed).Words()...)
		if d.Found.Doubts&source.RevisionGuessed != 0 {
			s.Doubts = append(s.Doubts, "it was deleted "+d.when())
		}
	}
	return s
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
