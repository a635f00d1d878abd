package backups

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// The rules.
const (
	duplicate    = "duplicate"
	gap          = "gap"
	revisionBack = "revision-back"
	objectLoss   = "object-loss"
	tooOld       = "too-old"
	noObject     = "no-object"
	savedBroken  = "saved-broken"
)

const (
	// clockStep is how far a store's time may lag, since Leases are renewed every 10 s.
	clockStep = 15 * time.Second
	// oneRound covers the backups that several servers make for the same turn of a schedule.
	oneRound = 5 * time.Minute
	// leastLoss is how many objects must go for that to be sudden.
	leastLoss = 10
)

// comeAndGo names the resources whose counts swing on a healthy cluster.
var comeAndGo = []string{
	"events", "pods", "jobs.batch", "replicasets.apps", "leases.coordination.k8s.io", "certificatesigningrequests.certificates.k8s.io",
}

// sortByContent goes by time, and then by revision. What a backup does not tell is taken from its neighbour:
// a revision from the one before it by name, and a time from the one before it by revision.
func sortByContent(all []*backup) {
	revisions, times := map[*backup]int64{}, map[*backup]time.Time{}
	var revision int64
	for _, b := range all {
		revision = cmp.Or(b.Revision, revision)
		revisions[b] = revision
	}
	slices.SortStableFunc(all, func(a, b *backup) int { return cmp.Compare(revisions[a], revisions[b]) })
	var last time.Time
	for _, b := range all {
		// A store's time steps back a little when its newest object is deleted.
		if !b.Time.IsZero() && (b.Time.After(last) || last.Sub(b.Time) > clockStep) {
			last = b.Time
		}
		times[b] = last
	}
	slices.SortStableFunc(all, func(a, b *backup) int { return times[a].Compare(times[b]) })
}

type series struct{ findings []report.BackupFinding }

func (s *series) add(rule string, severity report.Severity, b *backup, format string, args ...any) {
	s.findings = append(s.findings, report.BackupFinding{Rule: rule, Severity: severity, Path: b.Path, Message: fmt.Sprintf(format, args...)})
}

// judgeSeries takes the backups oldest first, and marks those that are foreign.
func judgeSeries(all []*backup, notBefore time.Time) []report.BackupFinding {
	var s series
	var own []*backup
	usual := usualCluster(all)
	for _, b := range all {
		switch b.foreign = b.cluster != "" && b.cluster != usual; {
		case b.foreign:
			s.add(report.OtherCluster, report.Error, b,
				"%s is of another cluster or etcd: it does not have the same namespace kube-system", b.Name)
		case b.counts != nil && !b.gaps.Has(report.Damaged):
			own = append(own, b)
		}
	}
	for i := 1; i < len(own); i++ {
		s.compare(own[i-1], own[i])
	}
	s.findGaps(slices.DeleteFunc(own, func(b *backup) bool { return b.Time.IsZero() }))
	last := newest(all, func(b *backup) bool { return b.Result != report.Fail })
	if last != nil && last.broken != nil {
		s.add(savedBroken, report.Warning, last,
			"%s restores a fault that the cluster had: LIST of %s fails. `audit` says how to mend it",
			last.Name, report.Some(last.broken, 3))
	}
	switch {
	case notBefore.IsZero() || last == nil:
	case last.Time.IsZero():
		s.add(tooOld, report.Error, last, "the newest backup, %s, does not tell its time", last.Name)
	case last.Time.Before(notBefore):
		s.add(tooOld, report.Error, last, "the newest backup that may restore, %s, is from %s", last.Name, last.Time.Format(time.RFC3339))
	}
	return s.findings
}

// usualCluster returns the one that most backups are of. The older wins a tie.
func usualCluster(all []*backup) (usual string) {
	counts := map[string]int{}
	for _, b := range all {
		if b.cluster == "" {
			continue
		}
		counts[b.cluster]++
		if usual == "" || usual == noCluster || counts[b.cluster] > counts[usual] && b.cluster != noCluster {
			usual = b.cluster
		}
	}
	return usual
}

func (s *series) compare(before, b *backup) {
	hasRevisions := b.Source.Type != string(source.MicroK8s) && before.Source.Type != string(source.MicroK8s)
	switch {
	case b.Source.SHA256 != "" && b.Source.SHA256 == before.Source.SHA256:
		s.add(duplicate, report.Warning, b, "%s is a copy of %s", b.Name, before.Name)
	case !hasRevisions:
	case b.Revision == before.Revision:
		s.add(duplicate, report.Warning, b, "%s is a duplicate of %s: both are at revision %d", b.Name, before.Name, b.Revision)
	case b.Revision < before.Revision:
		s.add(revisionBack, report.Warning, b, "the revision goes back from %d in %s to %d in %s, as after a restore",
			before.Revision, before.Name, b.Revision, b.Name)
	}
	var losses []string
	var had, lost int
	for _, resource := range slices.Sorted(maps.Keys(before.counts)) {
		was, is := before.counts[resource], b.counts[resource]
		if slices.Contains(comeAndGo, resource) {
			continue
		}
		had, lost = had+was, lost+was-is
		if was-is >= leastLoss && is <= was/2 {
			losses = append(losses, fmt.Sprintf("%s from %d to %d", resource, was, is))
		}
	}
	if lost >= leastLoss && lost >= had/5 {
		losses = slices.Insert(losses, 0, fmt.Sprintf("from %d to %d in all", had, had-lost))
	}
	if losses != nil {
		s.add(objectLoss, report.Warning, b, "%s has lost objects since %s: %s", b.Name, before.Name, report.Some(losses, 4))
	}
}

// findGaps compares each wait with those on both sides of it, since old backups are often thinned out.
func (s *series) findGaps(own []*backup) {
	type wait struct {
		from, to *backup
		length   time.Duration
	}
	var waits []wait
	for i := 1; i < len(own); i++ {
		waits = append(waits, wait{own[i-1], own[i], own[i].Time.Sub(own[i-1].Time)})
	}
	if rounds := slices.DeleteFunc(slices.Clone(waits), func(w wait) bool { return w.length < oneRound }); len(rounds) > 1 {
		waits = rounds
	} else if len(rounds) == 1 && len(waits) < 6 {
		return // two rounds show no schedule
	}
	median := func(some []wait) time.Duration {
		if len(some) == 0 {
			return 0
		}
		return slices.SortedFunc(slices.Values(some), func(a, b wait) int { return cmp.Compare(a.length, b.length) })[len(some)/2].length
	}
	for i, w := range waits {
		usual := max(median(waits[max(0, i-3):i]), median(waits[i+1:min(i+4, len(waits))]))
		if len(waits) > 2 && w.length > usual*3/2+clockStep {
			s.add(gap, report.Warning, w.to, "a gap of %s lies between %s and %s, where %s is usual",
				w.length, w.from.Name, w.to.Name, usual)
		}
	}
}
