package migration

import (
	"context"
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/webhook"
)

// rehearsal is what the conversion webhook would do to a resource's stale objects.
type rehearsal struct {
	objects int
	// harmed has the objects that are in any of the next four.
	harmed                          tally
	lost, changed, invalid, refused tally
	unknown                         tally
}

// rehearse sends the stale objects of a resource to the storage version and back. It leaves out
// those that cannot be read or whose version the CRD lacks, which the audit has counted.
func rehearse(ctx context.Context, c *cluster.Cluster, resource *cluster.Resource, crd *schema.CRD, address string) (*rehearsal, error) {
	r := &rehearsal{}
	trips, unusable := webhook.New(crd, webhook.Options{Address: address}, r.count)
	err := eachObject(ctx, c, resource, func(version string) bool { return version != crd.StorageVersion && crd.Version(version) != nil },
		func(o storedObject) error {
			if r.objects++; unusable != nil {
				r.unknown.add(string(o.Key), unusable.Error())
				return nil //nolint:nilerr // it is reported for each object, as unknown
			}
			return trips.Add(ctx, webhook.Object{
				Key: string(o.Key), ModRevision: o.ModRevision, Size: len(o.Value), Version: crd.Version(o.version), Stored: o.content,
				Hidden: object.SecrecyOf(resource, o.value) != object.Public,
			})
		})
	if err == nil && unusable == nil {
		err = trips.Finish(ctx)
	}
	return r, err
}

func (r *rehearsal) count(trip webhook.Trip) {
	var lost, changed, invalid []fieldpath.Path
	if trip.After != nil {
		var err error
		if lost, changed, err = compare.RoundTrip(trip); err != nil {
			trip.Unknown = "it cannot be written as JSON"
		}
	}
	r.lost.addPaths(trip.Key, lost)
	r.changed.addPaths(trip.Key, changed)
	for _, violation := range trip.Invalid {
		invalid = append(invalid, violation.Path)
	}
	if len(invalid) > 0 {
		r.invalid.add(trip.Key, fmt.Sprintf("%s %s", invalid[0].AnyItem(), trip.Invalid[0].Message))
	}
	if trip.Refused != "" {
		r.refused.add(trip.Key, trip.Refused)
	}
	if trip.Unknown != "" {
		r.unknown.add(trip.Key, trip.Unknown)
	}
	if len(lost)+len(changed)+len(invalid) > 0 || trip.Refused != "" {
		r.harmed.add(trip.Key, "")
	}
}

func (r *rehearsal) destroys() bool { return r != nil && r.lost.objects+r.changed.objects > 0 }

func (r *rehearsal) result() report.Result {
	switch {
	case r.harmed.objects > 0:
		return report.Fail
	case r.unknown.objects > 0:
		return report.Unknown
	}
	return report.Pass
}

func (r *rehearsal) String() string {
	var parts []string
	say := func(t tally, what, detail string) {
		if t.objects > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d %s%s", t.objects, r.objects, what, detail))
		}
	}
	say(r.lost, "would lose ", r.lost.somePaths())
	say(r.changed, "would come back with another value at ", r.changed.somePaths())
	say(r.invalid, "would be made invalid: ", r.invalid.example)
	say(r.refused, "would be refused on the way ", r.refused.example)
	say(r.unknown, "could not be rehearsed: ", r.unknown.example)
	if parts == nil {
		return "the webhook converted " + report.Count(r.objects, "object") + " there and back, and nothing was lost"
	}
	return strings.Join(parts, "; ")
}

// rehearseIfAsked returns nil without --webhook, and where no webhook converts.
func (s *subject) rehearseIfAsked(ctx context.Context) (*rehearsal, error) {
	switch {
	case s.request.Webhook == "" || s.CRD == nil || !s.CRD.Webhook:
		return nil, nil
	case s.retire != "" && s.objects(s.retire).Result != report.Fail:
		// This version can go without a migration.
		return &rehearsal{}, nil
	}
	return rehearse(ctx, s.cluster, s.Of, s.CRD, s.request.Webhook)
}

func (s *subject) conversion(r *rehearsal) report.Check {
	removed := s.Select(s.atRemovedVersion)
	switch {
	case s.CRD == nil:
		return s.withoutCRD()
	case r == nil:
		return verdict(report.Skipped, "no webhook converts it")
	case r.harmed.objects > 0:
		return report.Check{Result: report.Fail, Message: r.String(), Count: r.harmed.objects, Keys: r.harmed.keys}
	case r.unknown.objects > 0:
		return report.Check{Result: report.Unknown, Message: r.String(), Count: r.unknown.objects, Keys: r.unknown.keys}
	case removed.Count > 0 && (s.retire == "" || r.objects > 0 || !s.Defines(s.retire)):
		return verdictOn(removed, report.Unknown, "the CRD no longer defines %s, so %s cannot be rehearsed", some(removed.Versions()), report.Count(removed.Count, "object"))
	case r.objects == 0:
		return s.pass(s.unread(), "no object needs to be converted")
	}
	return s.pass(s.unread(), "%s", r)
}

// heldByRehearsal reports whether the rehearsal speaks against a migration, and says what comes first.
func (p *plan) heldByRehearsal() bool {
	switch r := p.rehearsal; {
	case r == nil || r.result() == report.Pass:
		return false
	case r.refused.objects > 0:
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
func (p *plan) again() report.Command {
	command := p.cluster.Flags.Etcdscope("verify", p.Name)
	if p.retire != "" {
		command = command.With("--retire", p.retire)
	}
	return command
}
