// Package rebuild writes any store at any revision as a snapshot that etcd can be restored from.
package rebuild

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/newfile"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/bolt"
)

// lostLeaseSeconds is short because a stale key under masterleases sends clients to a dead API server.
const lostLeaseSeconds = 60

// kineRows are kine's record of compaction, which means nothing to etcd.
var kineRows = []string{"compact_rev_key", "compact_rev_key_apiserver"}

// Save writes every live key of a target but some to a new file. A file must have been opened for export.
func Save(ctx context.Context, target cluster.Target, path string, without []string) (report.Snapshot, error) {
	doc := report.Snapshot{Header: report.NewHeader("Snapshot"), Path: path}
	err := newfile.Write(path, 0o600, func(file *os.File) error {
		b, err := source.Checked(func() (*builder, error) {
			b, err := gather(ctx, target, without)
			if err == nil {
				b.content.Written = target.MeterOf(int64(len(b.content.Keys)))
				doc.Bytes, doc.SHA256, err = bolt.Write(ctx, file, b.content)
			}
			return b, err
		})
		if err != nil {
			return err
		}
		doc.Coverage = b.doc.Source.Coverage()
		var plan remedy.Plan
		switch {
		case !doc.Coverage.Has(report.Damaged):
		case b.replayed:
			plan.PreferSoundMember(b.content.Revision, b.members)
		default:
			plan.WarnOfPartialSnapshot()
		}
		b.rewind.Path, b.rewind.FromKine = path, b.isKine() || b.doc.Source.Type == string(source.MicroK8s)
		plan.Rewind(b.rewind)
		doc.Rebuilt = &b.doc
		b.doc.Steps, err = plan.Steps()
		return err
	})
	return doc, err
}

type builder struct {
	doc     report.Rebuilt
	content bolt.Content
	// unwanted has the keys to leave out, and whether each was found.
	unwanted   map[string]bool
	lastRecord int64
	rewind     remedy.Rewind
	prefixes   []string
	replayed   bool // as source.Info has it
	members    int  // of the cluster; 0 if that is not known
}

func gather(ctx context.Context, target cluster.Target, without []string) (*builder, error) {
	newest, err := target.Store.At(ctx, 0)
	if err != nil {
		return nil, err
	}
	view := newest
	if target.Revision != 0 {
		if view, err = target.Store.At(ctx, target.Revision); err != nil {
			return nil, err
		}
	}
	info, err := view.Info(ctx)
	if err != nil {
		return nil, err
	}
	b := &builder{content: bolt.Content{Revision: view.Revision()}, unwanted: map[string]bool{}, replayed: info.Replayed}
	b.members = len(info.Members)
	if b.doc.Source, err = target.SourceOf(ctx, view); err != nil {
		return nil, err
	}
	for _, key := range without {
		b.unwanted[key] = false
	}
	// Any etcd can be saved: also one that holds no cluster, or two, or that a token does not fit.
	target.OwnKeys = nil
	if c, err := cluster.Open(ctx, target); err == nil {
		b.prefixes = c.Prefixes
		if b.rewind.Distribution, err = c.Distribution(ctx); err != nil {
			return nil, err
		}
	}
	keys, err := view.Count(ctx, "")
	if err != nil {
		return nil, err
	}
	b.content.Keys = make([]bolt.Key, 0, keys)
	exporter := source.Wrap(view)
	if err := exporter.Export(ctx, b.add); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(b.unwanted)) {
		if !b.unwanted[key] {
			return nil, fault.Errorf(fmt.Sprintf("give a whole key, as `%s` shows it", target.Flags.Etcdscope("ls", "RESOURCE").With("-o", "json")),
				"--without %s: there is no such key at revision %d", key, view.Revision())
		}
		b.doc.Without = append(b.doc.Without, key)
	}
	known, err := exporter.Leases(ctx)
	if err != nil {
		return nil, err
	}
	b.addLeases(known)
	b.rewind.Behind = newest.Revision() - b.lastRecord
	b.conclude()
	return b, nil
}

func (b *builder) isKine() bool { return b.doc.Source.Type == string(source.Kine) }

func (b *builder) add(r source.Record, attributes source.Attributes) error {
	if _, unwanted := b.unwanted[string(r.Key)]; unwanted {
		b.unwanted[string(r.Key)] = true
		return nil
	}
	switch {
	case b.isKine() && slices.Contains(kineRows, string(r.Key)):
		return nil
	case r.Origin.Doubts&source.Torn != 0:
		// One value that cannot be decoded fails every LIST of its resource.
		count(&b.doc.Torn, r.Key)
		return nil
	case r.Origin.Doubts != 0:
		count(&b.doc.Doubtful, r.Key)
	}
	if cluster.IsTenants(r.Key, b.prefixes) {
		b.rewind.Tenants.Add(r.Key)
	}
	// To etcd, a key with version 0 or create revision 0 does not exist.
	attributes.Version = max(1, attributes.Version)
	if r.CreateRevision == 0 {
		r.CreateRevision = r.ModRevision
	}
	b.content.Keys, b.lastRecord = append(b.content.Keys, bolt.Key{Record: r, Attributes: attributes}), max(b.lastRecord, r.ModRevision)
	return nil
}

func count(tally *report.Tally, key []byte) {
	if tally.Count++; tally.Count <= report.MaxKeys {
		tally.Keys = append(tally.Keys, string(key))
	}
}

// addLeases also makes up those that keys name and the store no longer has, or those keys would never expire.
func (b *builder) addLeases(known []source.Lease) {
	seconds := map[int64]int64{}
	for _, lease := range known {
		seconds[lease.ID] = lease.TTL
	}
	lost, keys := map[int64]bool{}, 0
	for i := range b.content.Keys {
		id := b.content.Keys[i].Lease
		switch _, isKnown := seconds[id]; {
		case id == 0:
		case b.isKine():
			seconds[id] = id // kine keeps the time to live in place of an id
		case !isKnown || lost[id]:
			seconds[id], lost[id] = lostLeaseSeconds, true
			keys++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(seconds)) {
		b.content.Leases = append(b.content.Leases, source.Lease{ID: id, TTL: seconds[id]})
	}
	if keys > 0 {
		b.note("the source no longer has the leases of %s, such as events; they expire %d s after the restore", report.Count(keys, "key"), lostLeaseSeconds)
	}
}

func (b *builder) conclude() {
	b.doc.Keys, b.doc.Leases, b.doc.Result = len(b.content.Keys), len(b.content.Leases), b.doc.Source.Coverage().Result()
	if b.doc.Source.Coverage().Has(report.Salvaged) {
		b.note("it holds the keys that are live at its revision; --salvage does not put deleted ones back")
	}
	if b.isKine() {
		b.note("it holds no history. kine does not count a key's versions, so each has version 1")
	} else {
		b.note("it holds no history, no alarms, and none of etcd's own users and roles: if etcd's authentication was on, set it up again")
	}
}

func (b *builder) note(format string, args ...any) {
	b.doc.Notes = append(b.doc.Notes, fmt.Sprintf(format, args...))
}
