// Package undo plans how to take back the changes since a good state, field by field.
//
// A plan has the good and the bad value of each field. Its script asks Next what to do with an object as it is by then,
// so a field goes back only while it has the bad value, and every other field stays as it is.
package undo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Request says which changes to take back. Each part narrows the others.
type Request struct {
	By        string // a field manager
	Namespace string
	Objects   []query.Name
	Reveal    bool
	// Path is the folder that the plan is for.
	Path string
}

// Plan is a summary, and the script that carries it out.
type Plan struct {
	Summary report.Undo
	Script  *script.Script
}

type planner struct {
	Request
	good, now *cluster.Cluster
	reader    *query.Reader
	summary   report.Undo
	script    *remedy.Undo
	// deleted has the keys that are gone since the good state.
	deleted []string
	// othersDeleted counts those in which the manager had no field.
	othersDeleted int
	uses          uses
	cascade       *cascade // nil until a new object needs it
	// histories has the records of the keys that differ, if one manager's changes are asked for.
	histories map[string][]cluster.Entry
}

// NewPlan compares two states of one cluster.
func NewPlan(ctx context.Context, good, now *cluster.Cluster, request Request) (*Plan, error) {
	uid, err := clusterUID(ctx, good, now)
	if err != nil {
		return nil, err
	}
	p := &planner{Request: request, good: good, now: now, reader: query.NewReader(now, true), script: remedy.NewUndo(uid), uses: newUses()}
	options, named, err := p.narrow(ctx)
	if err != nil {
		return nil, err
	}
	options.OnlyKeys = true
	differences, err := compare.Stores(ctx, good, now, options)
	if err != nil {
		return nil, err
	}
	diff := differences.Report()
	if diff.Before.Revision > diff.After.Revision {
		return nil, fault.Errorf("give the good state as --before, and the cluster as it is now as the source",
			"the good state is at revision %d, which is later than the source's %d", diff.Before.Revision, diff.After.Revision)
	}
	p.summary = report.Undo{Header: report.NewHeader("Undo"), Before: diff.Before, Source: diff.After, Path: p.Path, By: p.By}
	p.summary.Coverage = diff.Coverage.Of(report.Damaged, report.Salvaged, report.Elsewhere, report.NotInSource).Where(matters)
	var keys, newKeys []string
	for difference := range differences.Changes() {
		switch {
		case named != nil && !named[difference.Key] || slices.Contains(routine, difference.Resource):
		case difference.Change == report.Added:
			newKeys = append(newKeys, difference.Key)
			p.uses.created.Insert(difference.Key[strings.LastIndex(difference.Key, "/")+1:])
		default:
			keys = append(keys, difference.Key)
		}
	}
	keys = append(keys, newKeys...) // by then it is known which fields name them
	if p.By != "" {
		if p.histories, err = now.Histories(ctx, sets.New(keys...)); err != nil {
			return nil, err
		}
	}
	advance := now.MeterOf(int64(len(keys)))
	for _, key := range keys {
		if err := p.add(ctx, key); err != nil {
			return nil, err
		}
		advance(1)
	}
	p.finish()
	return &Plan{p.summary, p.script.Finish()}, nil
}

// clusterUID is that of the namespace kube-system, which both states must share.
func clusterUID(ctx context.Context, good, now *cluster.Cluster) (string, error) {
	var uids [2]string
	for i, c := range []*cluster.Cluster{good, now} {
		entry, err := entryAt(ctx, c, c.Named("namespaces").Key("", metav1.NamespaceSystem))
		if err != nil {
			return "", err
		}
		if entry != nil {
			uids[i] = string((&unstructured.Unstructured{Object: query.NewReader(c, true).Open(*entry).Stored()}).GetUID())
		}
	}
	if uids[0] != uids[1] && uids[0] != "" && uids[1] != "" {
		return "", fault.Errorf("give an earlier state of this same cluster as --before", "the good state is from another cluster")
	}
	return uids[1], nil
}

// entryAt returns nil if the key is not live.
func entryAt(ctx context.Context, c *cluster.Cluster, key string) (found *cluster.Entry, err error) {
	err = c.Scan(ctx, source.Query{Key: key}, func(entry cluster.Entry) error {
		found = &entry
		return nil
	})
	return found, err
}

// narrow finds the named objects in either state.
func (p *planner) narrow(ctx context.Context) (options compare.Options, keys map[string]bool, err error) {
	if p.Objects == nil {
		return compare.Options{Namespace: p.Namespace}, nil, nil
	}
	keys = map[string]bool{}
	for _, name := range p.Objects {
		entry, err := query.Find(ctx, p.now, name)
		if err != nil {
			var alsoMissing error
			if entry, alsoMissing = query.Find(ctx, p.good, name); alsoMissing != nil {
				return options, nil, err
			}
		}
		if entry.Resource == nil {
			return options, nil, fault.Errorf("write each object as RESOURCE/NAME", "%s is no Kubernetes object", entry.Key)
		}
		keys[string(entry.Key)], options.Resources = true, append(options.Resources, entry.Resource)
	}
	return options, keys, nil
}

func (p *planner) finish() {
	s := &p.summary
	for _, sentence := range s.Coverage.Sentences() {
		s.Notes = append(s.Notes, "the plan may lack changes: "+sentence)
	}
	if len(s.Coverage) > 0 {
		p.script.Warn("the plan may lack changes, since not everything could be read. See summary.txt")
	}
	if len(s.Deleted) > 0 {
		p.script.Warn("deleted since the good state, and not created again: " + report.Count(len(s.Deleted), "object"))
	}
	if p.othersDeleted > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("also deleted since the good state: %s in which %q had no field. "+
			"etcd does not record who deletes; a plan without --by names them", report.Count(p.othersDeleted, "object"), p.By))
	}
	if p.By != "" && len(s.Changed)+len(s.Created)+len(s.Deleted)+len(s.Left) == 0 {
		timeline := p.now.Flags.Etcdscope("timeline")
		s.Notes = append(s.Notes, fmt.Sprintf("no change is put down to the manager %q. `%s` names the managers", p.By, timeline))
	}
	s.Result = s.Coverage.Result()
	s.Steps = remedy.UndoSteps(*s, p.now.Flags, p.good.Flags.Etcdscope("recover", strings.TrimRight(p.Path, "/")+"-deleted"), p.deleted)
}
