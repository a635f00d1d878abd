package compare

import (
	"cmp"
	"context"

	"github.com/etcdscope/etcdscope/internal/auditlog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// HistoryOptions add to a history.
type HistoryOptions struct {
	Reveal    bool
	AuditLogs []string // paths
}

// historyMemory bounds the changes that a history holds. Later ones are found again when they are shown.
var historyMemory = 48 << 20

func memoryOf(fields []report.FieldChange) (size int) {
	const overhead = 128
	for _, f := range fields {
		size += overhead + len(f.Path) + len(f.Old) + len(f.New)
	}
	return size
}

// History tells what each revision of an object changed. Secrets are hidden unless revealed.
func History(ctx context.Context, c *cluster.Cluster, name query.Name, o HistoryOptions) (report.History, error) {
	entries, err := query.Revisions(ctx, c, name)
	if err != nil {
		return report.History{}, err
	}
	doc := report.History{Header: report.NewHeader("History"), Key: string(entries[0].Key)}
	w := newWorker(c, c)
	// What is encrypted now stays hidden in the plaintext that it was before.
	w.masking.reveal = o.Reveal
	for _, entry := range entries {
		// Damage, or a deletion, says nothing about the other revisions.
		if value := w.after.Peek(entry.Key, entry.Value); value.Err == nil || value.Encryption != nil {
			w.masking.atLeast = max(w.masking.atLeast, object.SecrecyOf(entry.Resource, value))
		}
	}
	held := 0
	for i, entry := range entries {
		if err := ctx.Err(); err != nil {
			return report.History{}, err
		}
		revision := report.Revision{Revision: entry.ModRevision, Deleted: true, Change: report.Removed}
		if !entry.Deleted {
			revision = w.revision(entries[:i], entry)
		}
		if held += memoryOf(revision.Fields); held > historyMemory && revision.Fields != nil {
			revision.Changed, revision.Fields = nil, nil
			revision.Details = func() ([]fieldpath.Path, []report.FieldChange) {
				again := w.revision(entries[:i], entry)
				return again.Changed, again.Fields
			}
		}
		if value := w.after.Peek(entry.Key, entry.Value); value.Sealed != "" && entry.Resource != nil {
			doc.Coverage.Add(report.Gap{Cause: report.Sealed, Resource: entry.Resource.Name, Why: "revisions are encrypted, so their changes are not known"})
		}
		revision.Salvage = cluster.SalvageOf(entry.Origin)
		doc.Revisions = append(doc.Revisions, revision)
	}
	if last := len(entries) - 1; last > 0 && entries[last].Deleted {
		doc.Recover = c.Flags.Etcdscope("get", doc.Key).With("--export")
	}
	if err := addAuthors(ctx, c, &doc, entries[0].Resource, o.AuditLogs); err != nil {
		return report.History{}, err
	}
	if doc.Source, err = c.Source(ctx); err != nil {
		return report.History{}, err
	}
	doc.Coverage.Add(doc.Source.Coverage()...)
	doc.Steps, err = repairSteps(c, entries, doc.Source)
	return doc, err
}

// addAuthors names the users, and takes the writers off a revision that no API server wrote.
func addAuthors(ctx context.Context, c *cluster.Cluster, doc *report.History, resource *cluster.Resource, logs []string) error {
	focus := cluster.Focus{Key: doc.Key}
	// The whole history dates a write more closely, which is worth its cost only for the match with a log.
	if len(logs) == 0 {
		if resource == nil {
			return nil
		}
		namespace, _ := resource.Split([]byte(doc.Key))
		focus.Folder = resource.FolderOf(string(namespace))
	}
	chronicle, err := c.ChronicleOf(ctx, object.Stamps, focus)
	if err != nil {
		return err
	}
	authors, err := auditlog.Join(ctx, c, chronicle, logs)
	if err != nil {
		return err
	}
	doc.AuditLog = authors.Log
	doc.Coverage.Add(authors.Coverage...)
	writes := map[int64]int{}
	for i, write := range chronicle.Writes {
		if write.Key == doc.Key {
			writes[write.Revision] = i
		}
	}
	for i := range doc.Revisions {
		r := &doc.Revisions[i]
		at, isWrite := writes[r.Revision]
		if isWrite {
			r.Author = authors.Of(at)
			r.NotBefore, r.NotAfter = chronicle.Bounds(r.Revision)
		}
		if r.Bypassed() {
			r.Writers = nil
		}
		if doc.AuditLog != nil && (!isWrite || authors.Silent(at)) {
			doc.AuditLog.Silent++
		}
	}
	return nil
}

func (w *worker) revision(earlier []cluster.Entry, entry cluster.Entry) report.Revision {
	now := readSide(w.after, entry)
	r := report.Revision{Revision: entry.ModRevision, APIVersion: now.APIVersion, Encoding: string(now.Encoding), Size: len(entry.Value), Unread: now.unread}
	if now.Encryption != nil {
		r.Encryption = new(report.Encryption(*now.Encryption))
	}
	switch last := len(earlier) - 1; {
	case last < 0 && entry.CreateRevision != entry.ModRevision:
	case last < 0:
		r.Change, r.Writers = report.Added, writers(nil, managers(now), nil)
	case earlier[last].Deleted:
		r.Change, r.Writers = report.Recreated, writers(nil, managers(now), nil)
	case entry.Resource == nil:
		r.Change, r.Unread = report.Edited, "it is no Kubernetes object"
	default:
		earlier[last].Resource = entry.Resource
		w.describeWrite(&r, readSide(w.before, earlier[last]), now)
		// Writes between the two may be lost, so the changes need not be this writer's.
		if earlier[last].Origin.Place == source.UnlinkedPage {
			r.Writers = nil
		}
	}
	return r
}

func (w *worker) describeWrite(r *report.Revision, before, after side) {
	if before.unread != "" || after.unread != "" {
		r.Change = unreadPair(before, after).Change.Change
		r.Unread = cmp.Or(after.unread, "the revision before it cannot be read")
		return
	}
	d := w.compareObjects(before, after)
	o := d.detach(true, true)
	r.Change, r.Changed, r.Fields, r.Unread = d.Change.Change, o.Changed, o.fields, d.Partial
	// The CRD of today does not bear on what a past write changed.
	if d.Unread != w.conversion.unread {
		r.Unread = d.Unread
	}
	// A conversion changes fields that their owner never touched.
	owned := r.Changed
	if before.APIVersion != after.APIVersion {
		owned = nil
	}
	r.Writers = writers(managers(before), managers(after), owned)
}
