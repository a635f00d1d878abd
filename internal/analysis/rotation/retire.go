package rotation

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// retire judges whether the key can leave the configuration. Values in history do not hold it:
// the API server serves the newest, and compaction removes the rest within minutes.
func (s *survey) retire(ctx context.Context, doc *report.KeyUsage) (err error) {
	if doc.Coverage, err = s.gaps(ctx, doc); err != nil {
		return err
	}
	r := &report.Retirement{Key: s.Retire, Doubts: doc.Coverage.Sentences()}
	if r.StillWrites, err = s.stillWrites(ctx); err != nil {
		return err
	}
	var holders []string
	for _, row := range doc.Rows {
		if !row.Retiring {
			continue
		}
		r.Objects, r.InHistory = r.Objects+row.Objects, r.InHistory+row.InHistory
		r.Compacted += row.Compacted
		if row.Objects > 0 {
			holders = append(holders, row.Resource)
		}
	}
	configured := slices.ContainsFunc(s.cluster.Keys.Keys(), func(label crypt.Label) bool { return names(s.Retire, label) })
	if r.Objects+r.InHistory+r.Compacted == 0 && !configured && s.Retire != crypt.Identity && !doc.Coverage.Has(report.Damaged, report.Elsewhere) {
		return s.noSuchKey(doc)
	}
	distribution, err := s.cluster.Distribution(ctx)
	if err != nil {
		return err
	}
	plan := &remedy.Plan{Cluster: s.cluster, Loss: remedy.LossRefused}
	switch doc.Result = doc.Coverage.Verdict(r.Objects > 0 || len(r.StillWrites) > 0); {
	case doc.Result == report.Fail:
		rotation := remedy.Rotation{Distribution: distribution, Plaintext: s.Retire == crypt.Identity}
		rotation.Needed, rotation.Unchecked = len(r.StillWrites) > 0, s.cluster.Keys == nil
		holders = slices.DeleteFunc(holders, rotation.Rewrites)
		plan.Rotate(rotation)
	case doc.Result == report.Pass:
		plan.Fail(s.planCleanUp(ctx, plan))
	case doc.Coverage.Has(report.Elsewhere):
		plan.Say("Run this on the other etcd too. Keep the key until no value is under it in either.")
	}
	plan.Fail(s.planRewrites(ctx, plan, r, slices.Compact(holders)))
	plan.Fail(s.planWipe(ctx, plan, r))
	doc.Retire = r
	r.Next, err = plan.Steps()
	return err
}

// gaps gives each reason why the count may be too low.
func (s *survey) gaps(ctx context.Context, doc *report.KeyUsage) (report.Coverage, error) {
	resources, err := s.cluster.Known(ctx)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(resources, func(r *cluster.Resource) bool { return !s.mayNeedKey(r.Name) })
	gaps := query.Coverage(doc.Source, resources...)
	second, err := s.cluster.MayBeSecondEtcd(ctx)
	if second {
		gaps.Add(s.notHere(doc, resources)...)
	}
	if s.cluster.FlagsUnread() {
		gaps.Add(report.Gap{Cause: report.Sealed, Why: "an API server's Pod cannot be read, and may send a resource to another etcd"})
	}
	for _, row := range doc.Rows {
		gap := report.Gap{Cause: report.Unreadable, Resource: row.Resource, Why: "cannot be told apart: damage hides the key"}
		switch {
		case row.State == report.NoKeyName && row.Objects > 0:
			gaps.AddObjects(gap, row.Objects, row.Keys...)
		// The key may hold the only bytes that open them, under another name.
		case row.State == report.Undecryptable && row.Provider != crypt.Identity && !row.Retiring:
			gap.Cause, gap.Why = report.Sealed, "cannot be decrypted with the configuration; repair that before any key goes"
			gaps.AddObjects(gap, row.Objects, row.Keys...)
		}
	}
	return gaps, err
}

// notHere has a gap for each resource that may need the key, and of which this store has no object.
func (s *survey) notHere(doc *report.KeyUsage, resources []*cluster.Resource) (gaps report.Coverage) {
	wanted := sets.New(query.Names(resources)...)
	// The configuration may name custom resources, whose CRDs are in the main etcd.
	for name := range s.cluster.Keys.Writers() {
		if s.mayNeedKey(name) {
			wanted.Insert(name)
		}
	}
	for _, row := range doc.Rows {
		if row.Objects > 0 {
			wanted.Delete(row.Resource)
		}
	}
	for _, name := range sets.List(wanted) {
		gaps = append(gaps, report.NotInSecondEtcd(name))
	}
	return gaps
}

// mayNeedKey is false where the configuration shows that the API server never tries the key on a resource.
func (s *survey) mayNeedKey(resource string) bool {
	keys := s.cluster.Keys
	if s.Retire == crypt.Identity {
		return keys == nil || s.shouldBeEncrypted(resource)
	}
	named := func(label crypt.Label) bool { return names(s.Retire, label) }
	return !slices.ContainsFunc(keys.Keys(), named) || slices.ContainsFunc(keys.Readers(resource), named)
}

func (s *survey) stillWrites(ctx context.Context) (written []string, err error) {
	if s.cluster.Keys == nil {
		return nil, nil
	}
	resources, err := s.cluster.Known(ctx)
	for _, resource := range resources {
		writer := s.cluster.Keys.Writer(resource.Name)
		if names(s.Retire, writer) && (writer.Provider != crypt.Identity || s.shouldBeEncrypted(resource.Name)) {
			written = append(written, resource.Name)
		}
	}
	// The configuration may name what the store does not hold yet, such as a resource whose CRD comes later.
	for name, writer := range s.cluster.Keys.Writers() {
		if writer.Provider != crypt.Identity && names(s.Retire, writer) && s.cluster.Named(name) == nil {
			written = append(written, name)
		}
	}
	slices.Sort(written)
	return written, err
}

func (s *survey) noSuchKey(doc *report.KeyUsage) error {
	known := sets.New(crypt.Identity)
	for _, row := range doc.Rows {
		known.Insert(row.Key, row.KeyID)
	}
	for _, label := range s.cluster.Keys.Keys() {
		known.Insert(label.Key)
	}
	hint := "the names here are " + report.Some(sets.List(known.Delete("")), report.MaxKeys)
	if s.cluster.Keys == nil {
		hint += "; if the key is only left in the configuration, give that as --encryption-provider-config"
	}
	if doc.NotSearched != "" {
		return fault.Errorf(hint, "no key called %q was found in the values that were read; %s", s.Retire, doc.NotSearched)
	}
	return fault.Errorf(hint, "no value, live or in history, is under a key called %q", s.Retire)
}
