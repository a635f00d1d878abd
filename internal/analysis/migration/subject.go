package migration

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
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
}

// validate refuses what is wrong whatever the store holds.
func (r Request) validate() error {
	for _, id := range r.Skip {
		if !slices.Contains(report.CheckIDs, report.CheckID(id)) {
			return fault.Errorf(fmt.Sprintf("the checks are %v", report.CheckIDs), "no check is called %q", id)
		}
	}
	for _, version := range []string{r.Retire, r.To} {
		if strings.HasSuffix(version, "/") {
			return fault.Errorf("give one such as v1beta1", "%q names no version", version)
		}
	}
	switch {
	case r.All == (len(r.Resources) > 0):
		return fault.Errorf("for example: etcdscope verify crontabs.example.com", "give either resources or --all")
	case r.All && r.To != "":
		return fault.Errorf("name the built-in resource", "--all verifies custom resources, whose CRDs say where they go, and takes no --to")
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

func (r Request) resources(ctx context.Context, c *cluster.Cluster) ([]*cluster.Resource, error) {
	if !r.All {
		return r.Resources, nil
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
	for _, resource := range resources {
		s, err := r.subject(ctx, c, result, resource)
		switch {
		case err != nil:
			return nil, err
		case r.Retire == "" || s.mayHave(s.retire):
			subjects = append(subjects, s)
		case !r.All:
			return nil, fault.Errorf("its versions are "+report.Some(s.versions(), 8), "%s appears nowhere in %s", r.Retire, s.Name)
		}
	}
	if r.Retire != "" && len(subjects) == 0 && !result.Source.Damaged() {
		return nil, fault.Errorf(fmt.Sprintf("`%s` shows each resource's versions", c.Flags.Etcdscope("ls")), "%s appears in no custom resource", r.Retire)
	}
	return subjects, nil
}

func (r Request) subject(ctx context.Context, c *cluster.Cluster, result *audit.Result, resource *cluster.Resource) (*subject, error) {
	s := &subject{Census: censusIn(result, resource), cluster: c, audit: result, request: r, retire: versionIn(resource, r.Retire)}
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
	slices.Sort(names)
	return slices.Compact(names)
}

// mayHave reports whether a version appears, or could in what was not read.
func (s *subject) mayHave(version string) bool {
	return version != "" && (slices.Contains(s.versions(), version) || s.unread().Count > 0 || s.whyUnseen() != "" || s.CRDError != "")
}

// whyUnseen says why objects may exist that the audit did not meet.
func (s *subject) whyUnseen() string {
	switch {
	case s.audit.Source.Distrust() != "":
		return "the store is " + s.audit.Source.Distrust()
	case s.Of.Elsewhere:
		return "the API server keeps this resource in another etcd"
	}
	return ""
}

func anyObject(*audit.Profile) bool { return true }

func (s *subject) total() int { return s.Select(anyObject).Count }

func (s *subject) unread() audit.Selection { return s.Select((*audit.Profile).Unread) }

// migrated compares the group too: an Ingress of extensions/v1beta1 is not one of networking.k8s.io/v1beta1.
func (s *subject) migrated(p *audit.Profile) bool {
	return !p.Unread() && p.APIVersion == s.apiVersion(s.target)
}

func (s *subject) stale(p *audit.Profile) bool {
	return s.target != "" && !p.Unread() && !s.migrated(p)
}

func (s *subject) atRemovedVersion(p *audit.Profile) bool {
	return s.Stale(p) && !s.Defines(p.Version())
}

func (s *subject) releaseVersions(p *audit.Profile) []string {
	return audit.VersionsOf(s.Of, p.Release.Objects)
}
