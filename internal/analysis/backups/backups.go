// Package backups is the gate over one cluster's backups: would each restore, and with which keys?
package backups

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// Request names the backups.
type Request struct {
	Path string
	// Settings is the way to read each. Its own store is not used.
	Settings cluster.Target
	// Object, if it is Single, is looked for in each.
	Object query.Name
	FailOn report.Severity // may be empty
	// NotBefore, if set, is the oldest that the newest good backup may be.
	NotBefore time.Time
	// Progress, if set, hears how many backups are done.
	Progress func(done, total int64)
}

// backup is what is kept of one, once it is closed.
type backup struct {
	report.Backup
	gaps report.Coverage
	// cluster is the UID of kube-system, noCluster, or "" if it could not be read.
	cluster string
	counts  map[string]int // of each resource's objects
	broken  []string       // the resources with objects at a version that their CRD lacks
	rewind  remedy.Rewind
	object  sighting
	// foreign is set for a backup of another cluster than most are of.
	foreign bool
}

// Run reads the backups one after another, so it needs the memory of the largest.
func Run(ctx context.Context, request Request) (report.Backups, error) {
	doc := report.Backups{Header: report.NewHeader("Backups"), Result: report.Pass}
	found, skipped, err := open.Find([]string{request.Path})
	if err != nil {
		return doc, err
	}
	doc.Skipped = skipped
	var all []*backup
	for i, store := range found {
		// JSON under a backup's name is a failed download, and must get its row.
		if store.Saved && len(found) > 1 && slices.Contains([]string{".json", ".log"}, filepath.Ext(strings.TrimSuffix(store.Path, ".gz"))) {
			doc.Skipped = append(doc.Skipped, store.Path)
			continue
		}
		if request.Progress != nil {
			request.Progress(int64(i), int64(len(found)))
		}
		b := read(ctx, request, store.Path)
		if ctx.Err() != nil {
			return doc, ctx.Err()
		}
		all = append(all, b)
	}
	sortByContent(all)
	doc.Findings = judgeSeries(all, request.NotBefore)
	var plan remedy.Plan
	if request.Object.Single() {
		if err := followObject(all, request, &doc, &plan); err != nil {
			return doc, err
		}
	} else {
		planRestore(all, request.Settings, &plan)
	}
	for _, b := range all {
		doc.Backups, doc.Coverage = append(doc.Backups, b.Backup), append(doc.Coverage, b.gaps.In(b.Name)...)
		doc.Result = doc.Result.And(b.Result)
		if b.rewind.Distribution != "" && !b.foreign {
			doc.Distribution = string(b.rewind.Distribution)
		}
	}
	if len(all) == 0 {
		doc.Findings = append(doc.Findings, report.BackupFinding{Rule: tooOld, Severity: report.Error, Message: "there is no backup"})
	}
	for _, finding := range doc.Findings {
		if finding.Severity == report.Error || finding.Severity == request.FailOn {
			doc.Result = report.Fail
		}
	}
	doc.Next, err = plan.Steps()
	return doc, err
}

// newest returns the last of the cluster's own backups that matches, or nil.
func newest(all []*backup, match func(*backup) bool) *backup {
	for _, b := range slices.Backward(all) {
		if !b.foreign && match(b) {
			return b
		}
	}
	return nil
}

func passes(b *backup) bool { return b.Result == report.Pass }

// isOwnArchive reports whether a backup is named as the archive that a distribution restores, with the keys in it.
func (b *backup) isOwnArchive(of cluster.Distribution, pattern string) bool {
	named, _ := filepath.Match(pattern, filepath.Base(b.Path)) // the patterns are ours
	return named && b.rewind.Distribution == of
}

// planRestore gives the steps only for a backup that was named alone. A nightly job needs none.
func planRestore(all []*backup, settings cluster.Target, plan *remedy.Plan) {
	b := newest(all, passes)
	switch {
	case b == nil:
	case len(all) > 1:
		plan.Run(settings.Flags.Etcdscope("backups", b.Path),
			"If you need to restore: this prints the steps for the newest backup that passes.")
	case b.Source.Type == string(source.MicroK8s):
		plan.RewindMicroK8s(b.Path)
	case b.isOwnArchive(cluster.K0s, "k0s_backup*.tar.gz"):
		plan.RewindK0s(b.Path)
	case b.Source.Type == string(source.Kine):
		plan.RewindKine(b.Path)
	case file.IsPacked(b.Path) && !b.isOwnArchive(cluster.RKE1, "*.zip"):
		plan.Run(settings.Flags.File(b.Path).Etcdscope("snapshot", "restore.db"),
			"If you need to restore: this writes the backup's keys as a plain snapshot, and prints the steps for that.")
	default:
		b.rewind.Path = b.Path
		plan.Rewind(b.rewind)
	}
}
