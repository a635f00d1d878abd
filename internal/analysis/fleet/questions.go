package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Version is one version of a custom resource.
type Version struct{ Resource, Name string }

// ParseVersion reads RESOURCE/VERSION.
func ParseVersion(text string) (Version, error) {
	resource, name, _ := strings.Cut(text, "/")
	if resource == "" || name == "" || strings.Contains(name, "/") {
		return Version{}, fault.Errorf("write it as crontabs.example.com/v1alpha1", "%q is no RESOURCE/VERSION", text)
	}
	return Version{strings.ToLower(resource), name}, nil
}

func (r *Result) ask(request Request) error {
	for _, version := range request.Retire {
		version, err := r.resolve(version)
		if err != nil {
			return err
		}
		r.addQuestion(report.FleetQuestion{Retire: version.Resource + "/" + version.Name}, func(m *member) (report.Result, string) { return m.mayRetire(version) })
	}
	if request.UpgradeTo != 0 {
		r.addQuestion(report.FleetQuestion{Kubernetes: request.UpgradeTo.String()}, (*member).mayUpgrade)
	}
	return nil
}

// resolve refuses what no cluster knows. A typing error would otherwise pass on every one.
func (r *Result) resolve(asked Version) (Version, error) {
	names, versions := sets.New[string](), sets.New[string]()
	for _, c := range r.Clusters {
		for _, resource := range c.Resources {
			if resource.Type == report.Custom && (resource.Name == asked.Resource || strings.HasPrefix(resource.Name, asked.Resource+".") && !strings.Contains(asked.Resource, ".")) {
				names.Insert(resource.Name)
				versions.Insert(resource.StoredVersions...)
				for _, version := range resource.Versions {
					versions.Insert(version.Name)
				}
			}
		}
	}
	switch unread := slices.ContainsFunc(r.Clusters, func(c report.FleetCluster) bool { return c.Error != "" }); {
	case names.Len() > 1:
		return asked, fault.Errorf("give the full name", "%s could be %s", asked.Resource, report.Some(sets.List(names), 5))
	case names.Len() == 0 && unread:
		return asked, nil
	case names.Len() == 0:
		return asked, fault.Errorf("give the CRD's name, or its plural", "no cluster has a CRD named %s", asked.Resource)
	case !versions.Has(asked.Name) && !unread:
		return asked, fault.Errorf("if it is spelled right, it is gone from them all; they have "+report.Some(sets.List(versions), 9),
			"no cluster defines or names version %s of %s", asked.Name, asked.Resource)
	}
	return Version{sets.List(names)[0], asked.Name}, nil
}

func (r *Result) addQuestion(question report.FleetQuestion, ask func(*member) (result report.Result, reason string)) {
	question.Result = report.Pass
	for _, m := range r.members {
		answer := report.FleetAnswer{Cluster: m.Name, Result: report.Unknown, Reason: "it could not be read"}
		if m.Error == "" {
			answer.Result, answer.Reason = ask(m)
		}
		if answer.Result == report.Pass && m.Partial != "" {
			answer.Result, answer.Reason = report.Unknown, m.Partial
		}
		question.Result, question.Answers = question.Result.And(answer.Result), append(question.Answers, answer)
	}
	order := []report.Result{report.Fail, report.Unknown, report.Pass}
	slices.SortStableFunc(question.Answers, func(a, b report.FleetAnswer) int {
		return cmp.Compare(slices.Index(order, a.Result), slices.Index(order, b.Result))
	})
	r.Questions = append(r.Questions, question)
}

// mayRetire goes by the counts of an audit, since a saved one has nothing else.
func (m *member) mayRetire(asked Version) (report.Result, string) {
	at := slices.IndexFunc(m.Resources, func(r report.Resource) bool { return r.Name == asked.Resource })
	if at < 0 {
		return report.Pass, "it has no such CRD"
	}
	resource := m.Resources[at]
	if needs := needsOf(resource, asked.Name); needs != nil {
		return report.Fail, strings.Join(needs, "; ")
	}
	if resource.CRDError != "" {
		return report.Unknown, "its CRD cannot be read"
	}
	// An ownerReference can be in any object.
	var unread []string
	for _, other := range m.Resources {
		if other.Unknown > 0 || other.Elsewhere && other.Name != "events" {
			unread = append(unread, other.Name)
		}
	}
	if unread != nil {
		return report.Unknown, "objects that were not read may name it: " + report.Some(unread, 3)
	}
	return report.Pass, ""
}

func needsOf(resource report.Resource, name string) (needs []string) {
	version := resource.Version(name)
	add := func(applies bool, format string, args ...any) {
		if applies {
			needs = append(needs, fmt.Sprintf(format, args...))
		}
	}
	add(resource.StorageVersion == name, "it is the storage version")
	add(version.Objects > 0, "%s stored at it", report.Count(version.Objects, "object"))
	add(resource.StorageVersion != name && slices.Contains(resource.StoredVersions, name), "storedVersions lists it")
	add(version.FieldManagers > 0, "managedFields of %s name it", report.Count(version.FieldManagers, "object"))
	add(version.OwnerReferences > 0, "ownerReferences of %s name it", report.Count(version.OwnerReferences, "object"))
	return needs
}

func (m *member) mayUpgrade() (report.Result, string) {
	reasons := m.upgrade.Unread
	if m.upgrade.Result == report.Fail {
		reasons = nil
		for _, finding := range m.upgrade.Findings {
			if finding.Severity == report.Error {
				reasons = append(reasons, fmt.Sprintf("%s (%s, %s)", finding.Resource, finding.Rule, report.Count(finding.Count, "object")))
			}
		}
	}
	return m.upgrade.Result, strings.Join(reasons, "; ")
}
