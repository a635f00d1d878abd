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
func (s *survey) planRewrites(ctx context.Context, plan *remedy.Plan, r *report.Retirement, names []string) error {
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
	if plan.Migrator, err = remedy.FindMigrator(ctx, s.cluster, result.Migrations); err != nil {
		return err
	}
	for _, census := range result.Resources {
		m, exists := result.Migrations.Current(census.Name)
		if exists {
			r.Migrations = append(r.Migrations, report.KeyMigration{Name: m.Name, Resource: census.Name, State: string(m.State), Message: m.Progress()})
		}
		write := census.Write(func(*audit.Profile) bool { return true })
		switch {
		case plan.Stop(write, false):
		case m.Running():
			plan.Await(m, write, " What it wrote before the new key was first stays under the old one.")
		default:
			if writer := s.check(plan, census, write); writer != nil && !s.wouldDecrypt(plan, census) {
				writer.Rewrite(servedVersion(census), "under the new key")
			}
		}
	}
	return nil
}

// planCleanUp deletes the v1alpha1 migrations that an earlier plan left, because they failed.
func (s *survey) planCleanUp(ctx context.Context, plan *remedy.Plan) error {
	migrations, err := s.cluster.Migrations(ctx)
	if err != nil {
		return err
	}
	if plan.Migrator, err = remedy.FindMigrator(ctx, s.cluster, migrations); err != nil {
		return err
	}
	for _, m := range migrations.All {
		if resource := s.cluster.Named(m.Target()); resource != nil {
			plan.DeleteOwnMigrations(resource)
		}
	}
	return nil
}

// wouldDecrypt holds back a rewrite that takes the encryption off, and says so.
func (s *survey) wouldDecrypt(plan *remedy.Plan, census *audit.Census) bool {
	keys := s.cluster.Keys
	if keys == nil || s.Retire == crypt.Identity || keys.Writer(census.Name).Provider != crypt.Identity {
		return false
	}
	plan.Say("A rewrite would store %s as plaintext, because the configuration writes them with identity. "+
		"Put the new key first for them, and ask again. If they are meant to be plaintext, rewrite them with an empty kubectl patch.", census.Name)
	return true
}

// servedVersion is "" where only the objects could tell it, because they may be sealed.
func servedVersion(census *audit.Census) string {
	if census.Of.Group == "" {
		return "v1"
	}
	return census.StorageVersion
}

func (s *survey) check(plan *remedy.Plan, census *audit.Census, write remedy.Write) *remedy.Writer {
	underKMS := census.Select(func(p *audit.Profile) bool { return p.Sealed != "" && p.Encryption.Provider == crypt.KMS }).Count
	// The plugin may be out of reach. To wait until those objects are read would keep its key for ever.
	write.Sealed -= underKMS
	writer := plan.Check(write)
	if writer != nil && len(write.UnfitManagers) > 0 {
		// verify tries its repair in the sandbox first.
		plan.Run(s.cluster.Flags.Etcdscope("verify", census.Name),
			"A write to %s could erase managedFields, which name %s. Repair them first, by these steps.", census.Name, report.Some(write.UnfitManagers, 3))
		return nil
	}
	if writer != nil && underKMS > 0 && census.Type == report.Custom {
		plan.Say("Keep a snapshot. %s of %s could not be read (KMS), so it is unknown whether the rewrite prunes a field. --kms tells.", report.Count(underKMS, "object"), census.Name)
	}
	return writer
}
