package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

const mostLosses = 3

// pause ends a burst of deletions. The garbage collector follows an owner's deletion sooner.
const pause = 2 * time.Second

// losses picks the deletions that took most, and of equal ones the last.
func losses(c *cluster.Cluster, lines report.Moments, oldest int64) []report.Loss {
	cascades, bursts := largestFirst(cascadesOf(lines)), largestFirst(burstsOf(lines))
	// Beside a large deletion, small ones are a cluster's daily work.
	least := 1
	if len(cascades) > 0 {
		least = cascades[0].Objects + 1
	} else if len(bursts) > 0 {
		least = min(2, bursts[0].Objects)
	}
	found := slices.Concat(cascades, slices.DeleteFunc(bursts, func(loss report.Loss) bool { return loss.Objects < least }))
	found = found[:min(len(found), mostLosses)]
	for i, loss := range found {
		if loss.Revision > oldest {
			found[i].Look = lookBefore(c, loss)
		}
	}
	return found
}

func largestFirst(losses []report.Loss) []report.Loss {
	slices.SortStableFunc(losses, func(a, b report.Loss) int { return cmp.Or(b.Objects-a.Objects, cmp.Compare(b.Revision, a.Revision)) })
	return losses
}

func cascadesOf(lines report.Moments) (found []report.Loss) {
	for m := range lines.All {
		if m.Folded != nil && m.Folded.Fold == report.FoldCascade {
			loss := report.Loss{Moment: m, Objects: 1}
			for _, count := range m.Folded.Deleted {
				loss.Objects += count
			}
			found = append(found, loss)
		}
	}
	return found
}

// burstsOf joins the deletions in a namespace that have no sure pause between them, as those of
// `kubectl delete --all` or `helm uninstall`.
func burstsOf(lines report.Moments) (found []report.Loss) {
	type burst struct {
		at  int       // in found
		end time.Time // zero if it is not known
	}
	open := map[string]burst{}
	for m := range lines.All {
		if m.Folded != nil || isRoutine(m.Resource) || m.Change != report.Deleted && !m.Terminating {
			continue
		}
		b, begun := open[m.Namespace]
		if !begun || !b.end.IsZero() && m.NotBefore.Sub(b.end) >= pause {
			b.at, found = len(found), append(found, report.Loss{Moment: m, Others: map[string]int{}})
		}
		open[m.Namespace] = burst{b.at, m.NotAfter}
		switch loss := &found[b.at]; {
		case m.Change != report.Deleted:
		case m.Key == loss.Key:
			loss.Objects, loss.Terminating = loss.Objects+1, false
		default:
			loss.Objects++
			loss.Others[cmp.Or(m.Resource, "other keys")]++
		}
	}
	return found
}

// Recover returns the command that plans a deleted object's return. It is zero for any other change.
func Recover(c *cluster.Cluster, m report.Moment) (none report.Command) {
	switch resource := c.Named(m.Resource); {
	case m.Change != report.Deleted && !m.Terminating, m.Resource == "", isRoutine(m.Resource), resource != nil && resource.Internal:
		return none
	case m.Resource == namespaces:
		return c.Flags.Etcdscope("recover", "plan").With("-n", m.Name)
	}
	return c.Flags.Etcdscope("recover", "plan", m.Key)
}

func lookBefore(c *cluster.Cluster, loss report.Loss) report.Command {
	switch before := c.Flags.At(loss.Revision - 1); {
	case len(loss.Others) > 0 && loss.Namespace != "":
		return before.Etcdscope("ls").With("-n", loss.Namespace)
	case len(loss.Others) > 0:
		return before.Etcdscope("ls")
	case loss.Resource == namespaces:
		return before.Etcdscope("ls").With("-n", loss.Name)
	case loss.Resource == cluster.CRDResource:
		return before.Etcdscope("ls", loss.Name)
	default:
		return before.Etcdscope("get", loss.Key)
	}
}
