package rotation

import (
	"context"
	"fmt"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
)

func advice(format string, args ...any) report.RetireStep {
	return report.RetireStep{Why: fmt.Sprintf(format, args...)}
}

// rewrites says how to have the objects of these resources encrypted again.
func (s *survey) rewrites(ctx context.Context, names []string) (steps []report.RetireStep, err error) {
	var writable []*cluster.Resource
	for _, name := range names {
		switch resource := s.cluster.Named(name); {
		case resource == nil || len(validation.IsDNS1123Subdomain(name)) > 0:
			steps = append(steps, advice("%s cannot be reached with kubectl; find out what wrote them", name))
		case resource.Internal:
			steps = append(steps, advice("wait for the API server to rewrite %s, which are its own", name))
		case resource.Type == report.Orphaned:
			steps = append(steps, advice("create the CRD %s again, and then rewrite or delete its objects", name))
		default:
			writable = append(writable, resource)
		}
	}
	if len(writable) == 0 {
		return steps, nil
	}
	result, err := audit.Run(ctx, s.cluster, audit.Options{Resources: writable, SkipReferences: true})
	if err != nil {
		return nil, err
	}
	for _, resource := range writable {
		if census := result.Census(resource.Name); census != nil {
			steps = append(steps, s.rewrite(census)...)
		}
	}
	return steps, nil
}

// rewrite gives the command after what would make it fail, and withholds one that is known to destroy a field.
func (s *survey) rewrite(census *audit.Census) (steps []report.RetireStep) {
	name := census.Name
	if lossy := census.Select(func(p *audit.Profile) bool { return len(p.Lost)+len(p.Effect.Pruned) > 0 }); lossy.Count > 0 {
		return []report.RetireStep{advice("do not rewrite %s yet: that would destroy fields in %s, which `etcdscope audit %[1]s` names; keep them in the schema first",
			name, report.Count(lossy.Count, "object"))}
	}
	if census.Migration == report.Broken || census.Select(func(p *audit.Profile) bool { return p.Error != "" }).Count > 0 {
		steps = append(steps, advice("mend what keeps %s from being listed; `etcdscope audit %[1]s` names it", name))
	}
	keyless := census.Select(func(p *audit.Profile) bool { return p.Sealed != "" && p.Encryption.Provider != crypt.KMS })
	if s.cluster.Keys != nil && keyless.Count > 0 {
		steps = append(steps, advice("put back the key of %s of %s: an API server with this configuration cannot read them", report.Count(keyless.Count, "object"), name))
	}
	homeless := census.Select(func(p *audit.Profile) bool { return p.GoneNamespace != "" })
	if namespaces := homeless.Distinct(func(p *audit.Profile) []string { return []string{p.GoneNamespace} }); len(namespaces) > 0 {
		steps = append(steps, advice("create namespace %s again: %s outlived it, and cannot be written without it", report.Some(namespaces, 3), name))
	}
	step := advice("rewrite %s; run it again if it meets a conflict", name)
	if census.Type == report.Custom && census.Select((*audit.Profile).Unread).Count > 0 {
		step.Why += ". Not every object was opened, so whether the schema prunes a field on the way is unknown"
	}
	step.Command = fmt.Sprintf("kubectl get %s --all-namespaces -o json | kubectl replace -f -", shellescape.Quote(migration.Endpoint(census.Of)))
	return append(steps, step)
}
