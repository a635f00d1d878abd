package fleet

import (
	"cmp"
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

func (r *survey) ask(request Request) error {
	for _, version := range request.Retire {
		version, err := r.resolve(version)
		if err != nil {
			return err
		}
		r.addQuestion(report.FleetQuestion{Retire: version.Resource + "/" + version.Name}, func(m *member) report.Answer { return m.mayRetire(version) })
	}
	if to := request.UpgradeTo.String(); request.UpgradeTo != 0 {
		r.addQuestion(report.FleetQuestion{Kubernetes: to}, func(m *member) report.Answer { return m.audit.Upgrades[to] })
	}
	return nil
}

// resolve refuses what no cluster knows. A typing error would otherwise pass on every one.
func (r *survey) resolve(asked Version) (Version, error) {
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

// addQuestion takes each answer from a result that the gate has left in the audit.
func (r *survey) addQuestion(question report.FleetQuestion, ask func(*member) report.Answer) {
	question.Result = report.Pass
	for _, m := range r.members {
		answer, gaps := report.FleetAnswer{Cluster: m.Name, Answer: ask(m)}, m.unseen
		if answer.Result == "" && len(gaps) == 0 {
			gaps = report.Coverage{{Cause: report.NotInSource, Why: "the saved audit does not answer this; save it again with this release, or give the store"}}
			r.Coverage = append(r.Coverage, gaps.In(m.Name)...)
		}
		if answer.Result != report.Fail && len(gaps) > 0 {
			answer.Answer = report.Answer{Result: gaps.Result(), Reason: gaps.String()}
		}
		question.Result, question.Answers = question.Result.And(answer.Result), append(question.Answers, answer)
	}
	slices.SortStableFunc(question.Answers, func(a, b report.FleetAnswer) int { return a.Result.Compare(b.Result) })
	r.Questions, r.Result = append(r.Questions, question), r.Result.And(question.Result)
}

func (m *member) mayRetire(asked Version) report.Answer {
	at := slices.IndexFunc(m.Resources, func(r report.Resource) bool { return r.Name == asked.Resource })
	if at < 0 {
		return report.Answer{Result: report.Pass, Reason: "it has no such CRD"}
	}
	return cmp.Or(m.Resources[at].Retire[asked.Name], m.Resources[at].Retire[report.OtherVersion])
}
