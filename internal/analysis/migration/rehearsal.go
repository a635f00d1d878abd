package migration

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/preflight"
	"github.com/etcdscope/etcdscope/internal/report"
)

// rehearsal is what a migration to a version would do to a resource's objects.
type rehearsal struct {
	preflight.Rehearsal
	version string
}

func (s *subject) rehearse(ctx context.Context, version string) (*rehearsal, error) {
	r, err := preflight.Rehearse(ctx, s.cluster, s.Of, version, s.request.Webhook)
	return &rehearsal{r, version}, err
}

func (r *rehearsal) destroys() bool { return r != nil && r.Lost.Count > 0 }

func (r *rehearsal) result() report.Result { return r.Untried.Verdict(r.Harmed.Count > 0) }

func (r *rehearsal) String() string {
	var parts, paths []string
	say := func(harmed preflight.Harmed, what string) {
		if harmed.Count > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d would %s", harmed.Count, r.Objects, what))
		}
	}
	for _, field := range r.Lost.Fields {
		paths = append(paths, field.Path.String())
	}
	say(r.Lost, "lose or change "+report.Some(paths, 5))
	say(r.Invalid, "be made invalid: "+r.Invalid.Example)
	say(r.Refused, "be refused: "+r.Refused.Example)
	if parts = append(parts, r.Untried.Sentences()...); parts == nil {
		return fmt.Sprintf("the webhook converted %s to %s and back, and nothing was lost", report.Count(r.Objects, "object"), r.version)
	}
	return strings.Join(parts, "; ")
}

func (r *rehearsal) failure() report.Check {
	return report.Check{Result: report.Fail, Message: r.String(), Count: r.Harmed.Count, Keys: r.Harmed.Keys, Coverage: r.Untried}
}

// rehearseIfAsked returns nil without --webhook, and where no webhook converts.
func (s *subject) rehearseIfAsked(ctx context.Context) (*rehearsal, error) {
	switch {
	case s.request.Webhook == "" || s.CRD == nil || !s.CRD.Webhook:
		return nil, nil
	case s.AsShown:
		return s.rehearseShown(ctx)
	case s.Select(s.stale).Count == 0 || s.retire != "" && s.objects(s.retire).Result != report.Fail:
		// No migration is needed.
		return &rehearsal{}, nil
	}
	return s.rehearse(ctx, s.target)
}

func (s *subject) conversion(r *rehearsal) report.Check {
	removed := s.Select(s.atRemovedVersion)
	switch {
	case s.CRD == nil:
		return s.withoutCRD()
	case r == nil:
		return verdict(report.Skipped, "no webhook converts it")
	case r.Harmed.Count > 0:
		return r.failure()
	case len(r.Untried) > 0:
		return unknown(r.Untried, "%s", r.Untried)
	case removed.Count > 0 && (s.retire == "" || r.Objects > 0 || !s.Defines(s.retire)):
		return s.unknownFor(report.Untried, removed, "cannot be rehearsed: the CRD no longer defines "+some(removed.Versions()))
	case r.Objects == 0 && s.back != nil && s.back.Objects > 0:
		return s.conversionBack(s.back)
	case r.Objects == 0:
		return s.nothingToCheck(s.unread, "no object needs to be converted")
	}
	return s.pass(s.unread, "%s", r)
}

// heldByRehearsal reports whether the rehearsal speaks against a migration, and says what comes first.
func (p *plan) heldByRehearsal() bool {
	switch r := p.rehearsal; {
	case r == nil || r.result() == report.Pass:
		return false
	case r.Refused.Count > 0:
		p.Say("Do not migrate: the webhook refuses objects, so their rewrite fails. Repair the webhook or those objects, and rehearse again.")
	case p.request.AcceptLoss:
		p.Say("The rehearsal did not pass, and --accept-loss was given, so keep a snapshot.")
		return false
	case r.result() == report.Fail:
		p.Say("Do not migrate: the conversion harms objects. Repair the webhook or the storage version's schema, and rehearse again. If that harm is intended, --accept-loss prints the migration.")
	default:
		p.Say("Do not migrate before the rehearsal has an answer for every object.")
		p.HowToRehearse(p.CRD, p.again())
	}
	return true
}

// again is this verification as a command, without --webhook.
func (s *subject) again() report.Command {
	command := s.cluster.Flags.Etcdscope("verify", s.Name)
	if s.retire != "" {
		command = command.With("--retire", s.retire)
	}
	return command
}
