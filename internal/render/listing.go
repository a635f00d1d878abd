package render

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Resources writes a table of resources with their counts.
func (t *Text) Resources(resources []report.Resource, wide bool) {
	titles := []string{"resource", ">objects", "migration", "stored as"}
	if wide {
		titles = append(titles, "type", "kind", ">size", "storage", "storedVersions")
	}
	t.Table(titles, func(yield func([]Span) bool) {
		for _, r := range resources {
			row := []Span{Plain.Of(r.Name), Plain.Of(strconv.Itoa(r.Objects)), State(r), Plain.Of(StoredAs(r))}
			if wide {
				row = append(row, Plain.Of(string(r.Type)), Plain.Of(r.Kind), Plain.Of(Bytes(r.Bytes)), Plain.Of(r.StorageVersion), Plain.Of(strings.Join(r.StoredVersions, ",")))
			}
			if !yield(row) {
				return
			}
		}
	})
}

// OtherKeys counts the keys that are no Kubernetes objects. Only wide names them, since k3s's are named after its token.
func (t *Text) OtherKeys(groups []report.OtherKeys, wide bool) {
	var counts, names []string
	for _, group := range groups {
		counts, names = append(counts, fmt.Sprintf("%d in %s", group.Count, group.Start)), append(names, group.First...)
	}
	if counts != nil {
		t.Hang(Faint.Of("other keys: "), len("other keys: "), Faint.Of(strings.Join(counts, ", ")))
	}
	for _, name := range names {
		if wide {
			t.Line(Faint.Of("  " + name))
		}
	}
}

// StoredAs lists the versions that a resource's objects are stored at, with counts if they differ.
func StoredAs(r report.Resource) string {
	if r.AsShown && r.Objects > 0 {
		return "unknown"
	}
	var parts []string
	for _, version := range append(r.Versions[:len(r.Versions):len(r.Versions)], report.Version{Name: "unknown", Objects: r.Unknown}) {
		switch version.Objects {
		case 0:
		case r.Objects:
			return version.Name
		default:
			parts = append(parts, fmt.Sprintf("%s:%d", version.Name, version.Objects))
		}
	}
	return strings.Join(parts, " ")
}

// State is a resource's migration state, in its colour.
func State(r report.Resource) Span {
	if r.Verify == report.Pass {
		return Good.Of(r.State())
	}
	return map[report.Migration]Tone{report.Broken: Bad, report.Incomplete: Warn, report.MigrationUnknown: Warn, report.Untrimmed: Note, report.Complete: Note}[r.Migration].Of(r.State())
}

// ObjectColumns chooses what a table of objects shows.
type ObjectColumns struct {
	Resource, Deleted bool
	Wide              []string // the titles of each object's cells
}

// Objects writes a table of objects, one a line.
func (t *Text) Objects(objects iter.Seq[report.Object], show ObjectColumns) {
	var titles []string
	if show.Resource {
		titles = append(titles, "resource")
	}
	titles = append(titles, "name", "stored as", "encoding", ">rev", ">size")
	titles = append(titles, show.Wide...)
	last := "findings"
	if show.Deleted {
		last = "deleted at"
	}
	t.Table(append(titles, last), func(yield func([]Span) bool) {
		for o := range objects {
			var row []Span
			if show.Resource {
				row = append(row, Plain.Of(cmp.Or(o.Resource, "-")))
			}
			row = append(row, Plain.Of(ObjectName(o)), Plain.Of(StoredVersion(o)), Plain.Of(o.Encoding), Plain.Of(strconv.FormatInt(o.ModRevision, 10)), Plain.Of(Bytes(o.Size)))
			cells := make([]string, len(show.Wide))
			copy(cells, o.Cells)
			for _, cell := range cells {
				row = append(row, Plain.Of(cmp.Or(cell, "-")))
			}
			remark := strings.Join(o.Findings, ",")
			if show.Deleted {
				remark = strings.TrimSuffix(fmt.Sprintf("%d: %s", o.DeleteRevision, o.Error), ": ")
			}
			if note := SalvageNote(o.Salvage); note != "" {
				remark = strings.TrimSpace(remark + " (" + note + ")")
			}
			if !yield(append(row, Warn.Of(remark))) {
				return
			}
		}
	})
}

// ObjectName is "namespace/name", or the key of what is no Kubernetes object.
func ObjectName(o report.Object) string {
	if o.Namespace != "" {
		return o.Namespace + "/" + o.Name
	}
	return cmp.Or(o.Name, o.Key)
}

// StoredVersion is an object's version without its group, or "unknown".
func StoredVersion(o report.Object) string {
	if o.APIVersion == "" || o.Error != "" || o.AsShown {
		return "unknown"
	}
	return o.APIVersion[strings.LastIndexByte(o.APIVersion, '/')+1:]
}
