package rotation

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// retire judges whether the key can leave the configuration. Values in history do not hold it:
// the API server serves the newest, and compaction removes the rest within minutes.
func (s *survey) retire(ctx context.Context, doc *report.KeyUsage) (err error) {
	r := &report.Retirement{Key: s.Retire, Doubts: s.doubts(doc)}
	if r.StillWrites, err = s.stillWrites(ctx); err != nil {
		return err
	}
	var holders []string
	for _, row := range doc.Rows {
		if !row.Retiring {
			continue
		}
		r.Objects, r.InHistory = r.Objects+row.Objects, r.InHistory+row.InHistory
		if row.Objects > 0 {
			holders = append(holders, row.Resource)
		}
	}
	configured := slices.ContainsFunc(s.cluster.Keys.Keys(), func(label crypt.Label) bool { return names(s.Retire, label) })
	if r.Objects+r.InHistory == 0 && !configured && s.Retire != crypt.Identity && !doc.Source.Damaged() {
		return s.noSuchKey(doc.Rows)
	}
	plan := &remedy.Plan{Cluster: s.cluster, Loss: remedy.LossRefused}
	switch {
	case r.Objects > 0 || len(r.StillWrites) > 0:
		doc.Result = report.Fail
		s.stopWriting(plan, r)
	case len(r.Doubts) > 0:
		doc.Result = report.Unknown
	default:
		plan.Fail(s.planCleanUp(ctx, plan))
	}
	plan.Fail(s.planRewrites(ctx, plan, r, slices.Compact(holders)))
	plan.Fail(s.planWipe(ctx, plan, r))
	doc.Retire = r
	r.Next, err = plan.Steps()
	return err
}

func (s *survey) doubts(doc *report.KeyUsage) (doubts []string) {
	if doc.Source.Damaged() {
		doubts = append(doubts, "the store is damaged, so values may be missing: "+report.Some(doc.Source.Damage, 3))
	}
	if doc.Source.Salvaged {
		doubts = append(doubts, "the store is read with --salvage, which passes no gate")
	}
	for _, name := range s.cluster.Elsewhere {
		doubts = append(doubts, name+" are kept in another etcd; ask that one too")
	}
	for _, row := range doc.Rows {
		if row.State == report.NoKeyName && row.Objects > 0 {
			doubts = append(doubts, "damage hides the key of "+report.Some(row.Keys, 3))
		}
		// The key may hold the only bytes that open them, under another name.
		if row.State == report.Undecryptable && row.Provider != crypt.Identity && !row.Retiring {
			doubts = append(doubts, "the configuration cannot decrypt "+report.Some(row.Keys, 3)+"; repair that before any key goes")
		}
	}
	return doubts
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

func (s *survey) noSuchKey(rows []report.KeyRow) error {
	known := sets.New(crypt.Identity)
	for _, row := range rows {
		known.Insert(row.Key, row.KeyID)
	}
	for _, label := range s.cluster.Keys.Keys() {
		known.Insert(label.Key)
	}
	hint := "the names here are " + report.Some(sets.List(known.Delete("")), report.MaxKeys)
	if s.cluster.Keys == nil {
		hint += "; if the key is only left in the configuration, give that as --encryption-provider-config"
	}
	return fault.Errorf(hint, "no value, live or in history, is under a key called %q", s.Retire)
}

// stopWriting comes first, because a rewrite uses whatever the API server writes with.
func (s *survey) stopWriting(plan *remedy.Plan, r *report.Retirement) {
	switch {
	case len(r.StillWrites) > 0:
		plan.Say("Put the new key first in the configuration, and have every API server load it.")
	case s.cluster.Keys == nil:
		plan.Say("Be sure that every API server writes with the new key. --encryption-provider-config checks the file.")
	}
}
