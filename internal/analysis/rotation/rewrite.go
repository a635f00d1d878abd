package rotation

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// planRewrites says how to have the objects of these resources encrypted again.
func (s *survey) planRewrites(ctx context.Context, plan *remedy.Plan, names []string) error {
	var writable []*cluster.Resource
	for _, name := range names {
		switch resource := s.cluster.Named(name); {
		case resource != nil && resource.Internal:
			plan.Say("Wait for the API server to rewrite %s, which are its own.", name)
		case resource != nil && resource.Type == report.Orphaned:
			plan.Say("Create the CRD %s again, and then rewrite or delete its objects.", name)
		case resource == nil || !remedy.Reachable(resource):
			plan.Say("kubectl cannot reach %s. Find out what wrote them.", name)
		default:
			writable = append(writable, resource)
		}
	}
	if len(writable) == 0 {
		return nil
	}
	result, err := audit.Run(ctx, s.cluster, audit.Options{Resources: writable, SkipReferences: true, SkipClock: true})
	if err != nil {
		return err
	}
	for _, census := range result.Resources {
		if writer := s.check(plan, census); writer != nil {
			writer.PatchAll("under the new key")
		}
	}
	return nil
}

func (s *survey) check(plan *remedy.Plan, census *audit.Census) *remedy.Writer {
	write := census.Write(func(*audit.Profile) bool { return true })
	underKMS := census.Select(func(p *audit.Profile) bool { return p.Sealed != "" && p.Encryption.Provider == crypt.KMS }).Count
	// No file opens what a KMS encrypts. To wait until those objects are read would keep its key for ever.
	write.Sealed -= underKMS
	if s.cluster.Keys != nil && write.Sealed > 0 {
		plan.Say("Put back the key of %s of %s: an API server with this configuration cannot read them.", report.Count(write.Sealed, "object"), census.Name)
	}
	writer := plan.Check(write)
	if writer != nil && underKMS > 0 && census.Type == report.Custom {
		plan.Say("Keep a snapshot. %s of %s could not be read (KMS), so it is unknown whether the rewrite prunes a field.", report.Count(underKMS, "object"), census.Name)
	}
	return writer
}
