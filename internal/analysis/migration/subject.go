package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// subject is one resource under verification.
type subject struct {
	*audit.Census
	cluster  *cluster.Cluster
	audit    *audit.Result
	request  Request
	migrator remedy.Migrator
	// target is where objects should be stored; it is empty if the CRD is gone or unreadable.
	target, retire string
	// unseen says why objects may exist that the audit did not meet, and unread has those that it met and could not read.
	unseen, unread report.Coverage
	// record and back are nil unless the request is for evidence. back is the trial of a rollback.
	record *report.GoLive
	back   *rehearsal
	// onePlan is nil unless many CRDs need a migration.
	onePlan *onePlan
}

// validate refuses what is wrong whatever the store holds.
func (r Request) validate() error {
	for _, id := range r.Skip {
		if all := skippable(); !slices.Contains(all, report.CheckID(id)) {
			return fault.Errorf(fmt.Sprintf("the checks are %v", all), "no check is called %q", id)
		}
	}
	for _, version := range []string{r.Retire, r.To} {
		if strings.HasSuffix(version, "/") {
			return fault.Errorf("give one such as v1beta1", "%q names no version", version)
		}
	}
	switch {
	case r.byName() != (len(r.Resources)+len(r.gone) > 0) || r.All && r.Group != "":
		return fault.Errorf("for example: etcdscope verify crontabs.example.com", "give either resources, --group or --all")
	case !r.byName() && r.To != "":
		return fault.Errorf("name the built-in resource", "--all and --group verify custom resources, whose CRDs say where they go, and take no --to")
	}
	for _, resource := range r.Resources {
		if resource.Type != report.Custom && resource.Type != report.Orphaned && r.To == "" {
			if _, err := storageVersionOf(resource); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Request) byName() bool { return !r.All && r.Group == "" }

func (r Request) resources(ctx context.Context, c *cluster.Cluster) ([]*cluster.Resource, error) {
	switch {
	case r.byName():
		return r.Resources, nil
	case r.Group != "":
		members, err := query.Group(ctx, c, r.Group)
		if gone, _ := r.goneCRDs(ctx, c); len(gone) > 0 && errors.Is(err, query.ErrNoGroup) {
			return nil, nil
		}
		return members, err
	}
	known, err := c.Known(ctx)
	return slices.DeleteFunc(known, func(resource *cluster.Resource) bool { return resource.Type != report.Custom }), err
}

// subjects returns the resources that the question is about, or why it is the wrong question.
func (r Request) subjects(ctx context.Context, c *cluster.Cluster, result *audit.Result) (subjects []*subject, err error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	resources, err := r.resources(ctx, c)
	if err != nil {
		return nil, err
	}
	gone, err := r.goneCRDs(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := r.Allowed.Unambiguous(query.Names(slices.Concat(resources, gone))); err != nil {
		return nil, err
	}
	for _, resource := range resources {
		s, err := r.subject(ctx, c, result, resource)
		switch {
		case err != nil:
			return nil, err
		case r.Retire == "" || s.mayHave(s.retire) || r.definedBefore(s.Name, s.retire):
			subjects = append(subjects, s)
		case r.byName():
			return nil, fault.Errorf("its versions are "+report.Some(s.versions(), 8), "%s appears nowhere in %s", r.Retire, s.Name)
		}
	}
	if r.Retire != "" && len(subjects)+len(gone) == 0 && !result.Coverage.Has(report.Damaged) {
		return nil, fault.Errorf(fmt.Sprintf("`%s` shows each resource's versions", c.Flags.Etcdscope("ls")), "%s appears in no custom resource", r.Retire)
	}
	return subjects, nil
}

func (r Request) subject(ctx context.Context, c *cluster.Cluster, result *audit.Result, resource *cluster.Resource) (*subject, error) {
	s := &subject{Census: censusIn(result, resource), cluster: c, audit: result, request: r, retire: versionIn(resource, r.Retire)}
	s.unseen, s.unread = query.Coverage(result.Source, resource).AsShown(), s.Select(anyObject).Gaps()
	to := versionIn(resource, r.To)
	if s.custom() {
		if s.target = s.StorageVersion; r.To != "" && s.CRD != nil && to != s.target {
			return nil, fault.Errorf("leave out --to, which is for built-in resources", "the CRD of %s says that its storage version is %s, not %s", s.Name, s.target, r.To)
		}
		return s, nil
	}
	if r.To == "" {
		var err error
		s.target, err = storageVersionOf(resource)
		return s, err
	}
	s.target = to
	served, err := c.Serves(ctx, resource.Group, to)
	if err == nil && !served && !s.mayHave(to) && s.Select(s.replacedByTarget).Count == 0 {
		err = fault.Errorf(fmt.Sprintf("`%s` shows the versions that it is stored at", c.Flags.Etcdscope("ls")),
			"%s is no version of %s that this cluster serves or stores", r.To, s.Name)
	}
	return s, err
}

// censusIn returns an empty census for a resource that the audit does not list.
func censusIn(result *audit.Result, resource *cluster.Resource) *audit.Census {
	if census := result.Census(resource.Name); census != nil {
		return census
	}
	return &audit.Census{Resource: report.Resource{Name: resource.Name, Type: resource.Type}, Of: resource}
}

// versionIn takes "v1" or "group/v1". With another group than the resource's, it returns "".
func versionIn(resource *cluster.Resource, spelled string) string {
	if group, version := cluster.SplitAPIVersion(spelled); group == "" || group == resource.Group {
		return version
	}
	return ""
}

func (s *subject) replacedByTarget(p *audit.Profile) bool {
	removal, removed := catalog.Removal(p.APIVersion, p.Kind)
	return removed && removal.Replacement == s.apiVersion(s.target)
}

func (s *subject) custom() bool { return s.Type == report.Custom || s.Type == report.Orphaned }

func (s *subject) retiresTarget() bool { return s.retire != "" && s.retire == s.target }

func (s *subject) apiVersion(version string) string {
	return schema.GroupVersion{Group: s.Of.Group, Version: version}.String()
}

// versions returns each version that anything names.
func (s *subject) versions() []string {
	names := slices.Concat(s.StoredVersions, s.Select(anyObject).Versions(), s.audit.Naming(s.Of, hasAny(s.releaseVersions)).Distinct(s.releaseVersions))
	for _, version := range s.Versions {
		names = append(names, version.Name)
	}
	if s.FailsAt != "" {
		names = append(names, s.FailsAt)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mayHave reports whether a version appears, or could in what was not read.
func (s *subject) mayHave(version string) bool {
	return version != "" && (slices.Contains(s.versions(), version) || len(s.unread)+len(s.unseen) > 0 || s.CRDError != "")
}

func anyObject(*audit.Profile) bool { return true }

func (s *subject) total() int { return s.Select(anyObject).Count }

// migrated compares the group too: an Ingress of extensions/v1beta1 is not one of networking.k8s.io/v1beta1.
func (s *subject) migrated(p *audit.Profile) bool {
	return !p.Unread() && !s.AsShown && p.APIVersion == s.apiVersion(s.target)
}

func (s *subject) stale(p *audit.Profile) bool {
	return s.target != "" && !p.Unread() && !s.AsShown && !s.migrated(p)
}

func (s *subject) atRemovedVersion(p *audit.Profile) bool {
	return s.Stale(p) && !s.Defines(p.Version())
}

func (s *subject) releaseVersions(p *audit.Profile) []string {
	return audit.VersionsOf(s.Of, p.Release.Objects)
}
