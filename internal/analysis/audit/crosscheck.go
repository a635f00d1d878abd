package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Note is a fault of one object that shows only beside other objects, or in its history.
type Note struct{ Rule, Cause string }

// crossChecks has the little that the scan keeps for the rules that no single object decides, and what they found.
type crossChecks struct {
	owners      [][]ownerID
	oldestEvent cluster.Entry // by its last write
	writers     map[string]*ownerships

	notes map[string][]Note // by key
	noted []*cluster.Resource
	// oldEvents and stalled are the messages of their rules, or empty.
	oldEvents, stalled string
}

func (x *crossChecks) gather(b batch) {
	if len(b.owners) > 0 {
		x.owners = append(x.owners, b.owners)
	}
	for i, p := range b.profiles {
		isEvent := p.Listed && p.Resource != nil && p.Resource.Name == events && !p.Unread()
		if isEvent && (x.oldestEvent.Resource == nil || b.entries[i].ModRevision < x.oldestEvent.ModRevision) {
			x.oldestEvent = b.entries[i]
		}
	}
}

func (r *Result) note(entry cluster.Entry, rule, cause string) {
	x, key := &r.crossed, string(entry.Key)
	if namespace, _ := entry.Resource.Split(entry.Key); r.options.Namespace != "" && r.options.Namespace != string(namespace) {
		return
	}
	x.notes[key] = append(x.notes[key], Note{rule, cause})
	if !slices.Contains(x.noted, entry.Resource) {
		x.noted = append(x.noted, entry.Resource)
	}
}

// crossCheck reads again only what each check needs. A resource in which one finds a fault is scanned
// again, to put the notes into its profiles, so a sound store does not pay for that.
func (r *Result) crossCheck(ctx context.Context, shared *pass) error {
	if !r.options.CrossChecks {
		return nil
	}
	r.crossed.notes = map[string][]Note{}
	checks := []func(context.Context) error{r.checkOwners, r.checkAddresses, r.checkWriters, r.checkUpkeep}
	if r.cluster.NoBytes {
		checks = []func(context.Context) error{r.checkAddresses} // the others need history, or all objects at one moment
	}
	for _, check := range checks {
		if err := check(ctx); err != nil {
			return err
		}
	}
	shared.notes = r.crossed.notes
	for _, resource := range r.crossed.noted {
		r.Profiles = slices.DeleteFunc(r.Profiles, func(p *Profile) bool {
			if p.Resource == resource {
				p.Objects, p.Bytes, p.Keys = 0, 0, nil
			}
			return p.Resource == resource
		})
		if err := r.scanFolder(ctx, shared, resource.Folder); err != nil {
			return err
		}
	}
	if len(r.crossed.noted) > 0 {
		slices.SortStableFunc(r.Profiles, func(a, b *Profile) int { return strings.Compare(a.Keys[0], b.Keys[0]) })
	}
	return nil
}

// eachValue visits the objects of a resource that can be read.
func (r *Result) eachValue(ctx context.Context, resource *cluster.Resource, visit func(cluster.Entry, *decode.Value)) error {
	decoder := r.cluster.Decoder()
	return r.cluster.Scan(ctx, source.Query{Prefix: resource.Folder}, func(entry cluster.Entry) error {
		if value := decoder.Peek(entry.Key, entry.Value); entry.Resource == resource && value.Sealed == "" && value.Err == nil {
			object.Screen(resource, value)
			visit(entry, value)
		}
		return nil
	})
}

// noteRule completes a rule that a cross-check raises. The message has the verbs for one object and for many, and then the causes.
func noteRule(rule Rule, one, many string, hint report.Text) Rule {
	rule.NeedsCrossChecks, rule.Gates.NotInPreflight = true, true
	causes := func(p *Profile) (causes []string) {
		for _, note := range p.Notes {
			if note.Rule == rule.ID {
				causes = append(causes, note.Cause)
			}
		}
		return causes
	}
	rule.object = func(_ subject, p *Profile) bool { return causes(p) != nil }
	rule.cause = func(p *Profile) string { return strings.Join(causes(p), ", ") }
	rule.explain = func(s subject, matched Selection) (string, report.Text) {
		return s.share(matched, one, many) + ": " + s.some(matched.Distinct(causes)), hint
	}
	return rule
}

// scanAll is the scan, with the history that the cross-checks need.
func (r *Result) scanAll(ctx context.Context) (shared *pass, _ error) {
	var group errgroup.Group
	if r.options.CrossChecks && !r.cluster.NoBytes {
		group.Go(func() error {
			return source.Guard(func() (err error) {
				r.crossed.writers, err = r.readWriters(ctx)
				return err
			})
		})
	}
	group.Go(func() error {
		return source.Guard(func() (err error) {
			shared, err = r.scan(ctx)
			return err
		})
	})
	err := group.Wait()
	return shared, err
}

// checkUpkeep judges the work of a control plane that runs.
func (r *Result) checkUpkeep(ctx context.Context) error {
	if silent, err := r.cluster.LeasesAreSilent(ctx); silent || err != nil {
		return err
	}
	return cmp.Or(r.checkEvents(ctx), r.checkCompaction(ctx))
}
