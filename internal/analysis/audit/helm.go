package audit

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Release is one revision of a Helm release.
type Release struct {
	Name     string // namespace/name
	Record   string // the name of its Secret or ConfigMap, so that no two share a profile
	Revision int
	Status   string
	Created  int64 // Unix seconds, or 0
	Last     bool  // no revision of the release is newer
	// Objects has the types in the manifest, only of the revision that the next upgrade builds on.
	Objects []decode.Owner
	// Unread is set if that manifest could not be read in full, or if the record itself could not.
	// Problem says why, in the first case.
	Unread  bool
	Problem string
}

const (
	helmDeployed    = "deployed"
	helmUninstalled = "uninstalled"
)

func holdsRelease(resource *cluster.Resource, name []byte) bool {
	return bytes.HasPrefix(name, []byte("sh.helm.release.v1.")) && (resource.Name == "secrets" || resource.Name == "configmaps")
}

// examineRelease unpacks a deployed revision at once, since that is nearly always the one that counts.
func (w *worker) examineRelease(value *decode.Value, namespace, name []byte) {
	release := &w.draft.Release
	if release.Unread = w.draft.Unread(); release.Unread {
		return
	}
	record, ok := value.HelmRecord()
	if !ok {
		return
	}
	*release = Release{Name: string(namespace) + "/" + record.Name, Record: string(name), Revision: record.Revision, Status: record.Status, Created: value.Meta.Created}
	if record.Status == helmDeployed {
		release.unpack(&w.helm, record)
	}
}

func (r *Release) unpack(reader *decode.HelmReader, record decode.HelmRecord) {
	var err error
	if r.Objects, err = reader.Types(record); err != nil {
		r.Unread, r.Problem = true, err.Error()
	}
}

// settleReleases leaves a manifest with one revision of each release: the one that Helm builds on.
func (r *Result) settleReleases(ctx context.Context) error {
	type id struct {
		resource *cluster.Resource
		name     string
	}
	histories := map[id][]*Profile{}
	for _, p := range r.Profiles {
		if p.Release.Name != "" {
			release := id{p.Resource, p.Release.Name}
			histories[release] = append(histories[release], p)
		}
	}
	var reader decode.HelmReader
	decoder := r.cluster.Decoder()
	for _, history := range histories {
		slices.SortStableFunc(history, func(a, b *Profile) int { return cmp.Compare(b.Release.Revision, a.Release.Revision) })
		history[0].Release.Last = true
		base := builtOn(history)
		for _, p := range history {
			if p != base {
				p.Release.Objects, p.Release.Unread, p.Release.Problem = nil, false, ""
			}
		}
		if base == nil || base.Release.Status == helmDeployed {
			continue
		}
		stored, _, err := source.Get(ctx, r.cluster.View, base.Keys[0])
		if err != nil {
			return err
		}
		record, _ := decoder.Peek(stored.Key, stored.Value).HelmRecord() // the scan has read it as one
		base.Release.unpack(&reader, record)
	}
	return nil
}

// builtOn follows helm upgrade: it takes the newest deployed revision, or else the last one, such
// as a failed install. A pending one counts too, since it ends as deployed or failed. history is newest first.
func builtOn(history []*Profile) *Profile {
	if i := slices.IndexFunc(history, func(p *Profile) bool { return p.Release.Status == helmDeployed }); i >= 0 {
		return history[i]
	}
	if history[0].Release.Status == helmUninstalled {
		return nil
	}
	return history[0]
}
