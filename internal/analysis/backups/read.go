package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

const noCluster = "none"

// verdict is the answer to one of the two questions: does it restore, and can it then be read?
type verdict struct {
	problems []string
	gaps     report.Coverage
	hint     string
}

func (v *verdict) fail(hint, format string, args ...any) {
	v.problems, v.hint = append(v.problems, fmt.Sprintf(format, args...)), cmp.Or(v.hint, hint)
}

func (v *verdict) doubt(cause report.Cause, hint, why string) {
	v.gaps, v.hint = append(v.gaps, report.Gap{Cause: cause, Why: why}), cmp.Or(v.hint, hint)
}

func (v *verdict) result() report.Result { return v.gaps.Verdict(len(v.problems) > 0) }

// reading is one backup while it is open.
type reading struct {
	*backup
	restores, reads verdict
}

func read(ctx context.Context, request Request, path string) *backup {
	name, _ := filepath.Rel(request.Path, path) // path is under that one
	if name == "." {
		name = filepath.Base(path)
	}
	r := &reading{backup: &backup{Backup: report.Backup{Path: path, Name: name, Keys: []string{}}}}
	target, err := open.Other(ctx, request.Settings, path, source.Options{Remnants: true})
	if _, missing := os.Stat(path); err != nil && errors.Is(missing, os.ErrNotExist) {
		r.restores.fail("see why the job did not save it, or remove what is left of it",
			"it is missing, though a link or a file of it is there")
	} else if err != nil {
		r.refuse(&r.restores, err)
	} else {
		defer target.Store.Close()
		if err = source.Guard(func() error { return r.examine(ctx, target, request.Object) }); err != nil {
			r.refuse(&r.reads, err)
		}
	}
	r.Restores, r.Reads = r.restores.result(), r.reads.result()
	r.Result = r.Restores.And(r.Reads)
	if target.Store == nil {
		r.Reads = report.Skipped
	}
	r.Problems, r.gaps = slices.Concat(r.restores.problems, r.reads.problems), slices.Concat(r.restores.gaps, r.reads.gaps)
	r.Doubts, r.Hint = r.gaps.Sentences(), cmp.Or(r.restores.hint, r.reads.hint)
	return r.backup
}

// refuse fails a backup for an error, unless the fault may be ours.
func (r *reading) refuse(v *verdict, err error) {
	why := strings.TrimPrefix(strings.Join(strings.Fields(err.Error()), " "), r.Path+": ")
	if file.MayBeSound(err) || errors.Is(err, cluster.ErrTwoClusters) {
		v.doubt(report.Untried, fault.Hint(err), why)
	} else {
		v.fail(fault.Hint(err), "%s", why)
	}
}

func (r *reading) examine(ctx context.Context, target cluster.Target, name query.Name) error {
	view, err := target.Store.At(ctx, 0)
	if err != nil {
		return err
	}
	r.Revision = view.Revision()
	err = r.findKeys(ctx, &target, view)
	if err == nil {
		err = r.examineCluster(ctx, target, name)
	}
	// This comes last, since the checksum is computed beside the scan.
	return cmp.Or(r.judgeFile(ctx, target, view), err)
}

// findKeys goes on without the distribution's keys if they cannot be had, to tell all else.
func (r *reading) findKeys(ctx context.Context, target *cluster.Target, view source.View) error {
	needsToken, err := cluster.NeedsToken(ctx, view)
	if err != nil {
		return err
	}
	var missing error
	if find := target.OwnKeys; find != nil {
		target.OwnKeys = nil
		if target.Keys, missing = find(ctx, view); missing != nil {
			r.refuse(&r.reads, missing)
		}
	}
	switch {
	case !needsToken:
	case !target.HasToken:
		r.Token = "needed"
		r.reads.doubt(report.Untried, "give the token as --token-file",
			"it restores only with the server token of k3s or RKE2, which was not tried")
	case missing != nil:
		r.Token = "wrong"
	default:
		r.Token = "fits"
	}
	return nil
}

func (r *reading) judgeFile(ctx context.Context, target cluster.Target, view source.View) error {
	info, err := view.Info(ctx)
	if err == nil {
		r.Source, err = target.SourceOf(ctx, view)
	}
	switch {
	case err != nil:
		r.restores.doubt(report.Untried, "", "the file was not read to its end")
		return err
	case r.Source.Coverage().Has(report.Damaged):
		r.restores.fail("use another backup; `snapshot` saves what is left in this one", "it is damaged: %s", report.Some(info.Damage, 2))
		r.reads.doubt(report.Damaged, "", "objects may be missing or altered")
	case info.Type == source.Snapshot && info.Integrity != source.Verified:
		r.restores.fail("make backups with `etcdctl snapshot save`. If this one is all that you have, `snapshot` writes it "+
			"again with a checksum",
			"it has no checksum, so etcdutl refuses it")
	case info.Type != source.Snapshot && info.Type != source.Kine && info.Type != source.MicroK8s:
		r.restores.doubt(report.NotInSource, "`snapshot` makes one of a data directory",
			"it is no snapshot, so etcdutl does not take it as it is")
	}
	if info.NoSpace {
		r.restores.fail("`snapshot` writes it again without the alarm", "it holds a NOSPACE alarm, so the restored etcd refuses writes")
	}
	return nil
}

func (r *reading) examineCluster(ctx context.Context, target cluster.Target, name query.Name) error {
	c, err := cluster.Open(ctx, target)
	if err != nil {
		return err
	}
	audited, err := audit.Run(ctx, c, audit.Options{SkipClock: true})
	if err != nil {
		return err
	}
	r.judgeObjects(audited)
	if name.Single() {
		r.object = look(ctx, c, name)
	}
	// Each of the two may pass every key, on one core.
	var passes errgroup.Group
	passes.Go(func() error { return source.Guard(func() error { return r.readClock(ctx, c) }) })
	passes.Go(func() error { return source.Guard(func() error { return r.surveyKeys(ctx, c, audited) }) })
	return cmp.Or(passes.Wait(), r.identify(ctx, c))
}

func (r *reading) readClock(ctx context.Context, c *cluster.Cluster) error {
	clock, err := c.Clock(ctx)
	if now, known := clock.Now(); known {
		r.Time = now
	}
	return err
}

// judgeObjects fails on a value that the API server could not decrypt or decode, unless it never reads it.
func (r *reading) judgeObjects(audited *audit.Result) {
	served := func(p *audit.Profile) bool { return p.Resource != nil && p.Resource.Type != report.Orphaned }
	r.counts = map[string]int{}
	for _, census := range audited.Resources {
		r.counts[census.Name] = census.Objects
		if census.Name != "events" {
			r.Objects += census.Objects
		}
		if lost := census.Select(func(p *audit.Profile) bool { return p.Undecryptable != "" }); lost.Count > 0 {
			first := lost.Profiles[0]
			r.reads.fail("give the keys that were in use when it was made", "%s of %s cannot be decrypted (%s): %s",
				report.Count(lost.Count, "object"), census.Name, cmp.Or(first.Encryption.Key, "plaintext"), first.Undecryptable)
		}
		if bad := census.Select(func(p *audit.Profile) bool { return served(p) && p.Error != "" }); bad.Count > 0 {
			r.reads.fail("`audit` names them, and `snapshot --without` leaves one out", "%s of %s cannot be decoded, so LIST fails",
				report.Count(bad.Count, "object"), census.Name)
		}
		if census.Migration == report.Broken {
			r.broken = append(r.broken, census.Name)
		}
	}
	sealed := audited.Select(func(p *audit.Profile) bool { return served(p) && p.Sealed != "" && p.Undecryptable == "" })
	if sealed.Count > 0 {
		r.reads.gaps = append(r.reads.gaps, sealed.Gaps()...)
		r.reads.hint = cmp.Or(r.reads.hint,
			"give the keys: --encryption-provider-config with --kms for a KMS, --token-file or --backup-keys")
	}
	// Events are kept apart because they may be lost.
	r.reads.gaps = append(r.reads.gaps, audited.Coverage.Of(report.Elsewhere).Where(func(gap report.Gap) bool {
		return gap.Resource != "events" && gap.Resource != "leases.coordination.k8s.io"
	})...)
}

// identify goes by kube-system, which is made once for each cluster and cannot be deleted.
func (r *reading) identify(ctx context.Context, c *cluster.Cluster) (err error) {
	if r.rewind.Distribution, err = c.Distribution(ctx); err != nil {
		return err
	}
	if r.rewind.Tenants, err = c.Tenants(ctx); err != nil {
		return err
	}
	if part, err := c.MayBeSecondEtcd(ctx); err != nil {
		return err
	} else if part {
		r.reads.doubt(report.Elsewhere, "check the backups of the main etcd", "it has no Namespace, so it is not a whole cluster")
	}
	entry, err := query.Find(ctx, c, query.Name{Resource: "namespaces", Name: "kube-system"})
	if errors.Is(err, query.ErrNotFound) {
		r.cluster = noCluster
		return nil
	}
	if err == nil {
		r.cluster, _, _ = unstructured.NestedString(query.NewReader(c, true).Open(entry).Stored(), "metadata", "uid")
	}
	return err
}
