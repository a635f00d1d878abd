// Package members compares the copies that the members of one etcd keep, at one revision.
package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// attempts bounds how often a comparison starts again because compaction overtook it.
const attempts = 3

// Compare reads all members at the target's revision, or else at the newest that most of them have.
// The target's own store is not used.
func Compare(ctx context.Context, target cluster.Target, given []open.Member) (report.Members, error) {
	given = slices.Clone(given)
	for overtaken := 0; ; {
		c := newComparison(ctx, target, given)
		failed, err := c.run(ctx)
		switch {
		case ctx.Err() != nil:
			return report.Members{}, ctx.Err()
		case err == nil:
			return c.conclude()
		case errors.Is(err, source.ErrCompacted) && overtaken < attempts-1:
			overtaken++
		default:
			// Majorities change without it, so the others are compared afresh.
			given[failed].Err = err
		}
	}
}

// member is what is known of one member during a comparison.
type member struct {
	position int // among those given
	store    source.Store
	doc      *report.Member
	oldest   int64
	view     source.View
	behind   bool // so far that agreeing at an old revision says little
	disputed bool // on a key about which no majority agrees
}

type comparison struct {
	target   cluster.Target
	doc      report.Members
	readable []*member
}

func newComparison(ctx context.Context, target cluster.Target, given []open.Member) *comparison {
	c := &comparison{target: target, doc: report.Members{Header: report.NewHeader("Members"), Members: make([]report.Member, len(given))}}
	seen := map[string]string{}
	for i, m := range given {
		own := &member{position: i, store: m.Store, doc: &c.doc.Members[i]}
		*own.doc = report.Member{Name: m.Name, State: report.MemberUnknown}
		if m.Err == nil {
			m.Err = own.survey(ctx, seen)
		}
		if m.Err != nil {
			own.giveUp(m.Err)
		} else {
			c.readable = append(c.readable, own)
		}
	}
	c.chooseRevision()
	return c
}

// survey finds the revisions that a member has. seen has the names of the members so far, by id.
func (m *member) survey(ctx context.Context, seen map[string]string) error {
	view, err := m.store.At(ctx, 0)
	if err != nil {
		return err
	}
	info, err := view.Info(ctx)
	if err != nil {
		return err
	}
	// Every member logs the same. It is their databases that can differ.
	if slices.Contains(info.Caveats, source.DatabaseUnread) {
		return fault.Errorf("give the members' addresses in --endpoints, or a copy of this data directory", "a running etcd holds its database")
	}
	m.oldest, m.doc.NewestRevision = max(1, info.HistoryFrom()), view.Revision()
	if id := info.ClusterID + "/" + info.MemberID; info.MemberID != "" {
		if seen[id] != "" {
			return fault.Errorf("give each member's own address or data directory, and no load balancer's address", "it is the same member as %s", seen[id])
		}
		seen[id] = m.doc.Name
	}
	return nil
}

func (m *member) giveUp(err error) {
	if m.doc.Why = err.Error(); fault.Hint(err) != "" {
		m.doc.Why += "; " + fault.Hint(err)
	}
}

func (m *member) has(revision int64) bool {
	return m.oldest <= revision && revision <= m.doc.NewestRevision
}

// chooseRevision also gives up on the members that do not have it.
func (c *comparison) chooseRevision() {
	revision, most := c.target.Revision, 1
	for _, candidate := range c.readable {
		newest, having := candidate.doc.NewestRevision, 0
		for _, m := range c.readable {
			if m.has(newest) {
				having++
			}
		}
		if c.target.Revision == 0 && having > 1 && (having > most || having == most && newest > revision) {
			revision, most = newest, having
		}
	}
	c.doc.Revision = revision
	others := len(c.readable) - 1
	c.readable = slices.DeleteFunc(c.readable, func(m *member) bool {
		switch holds := fmt.Sprintf("it holds revisions %d to %d", m.oldest, m.doc.NewestRevision); {
		case m.has(revision):
		case revision != 0:
			m.doc.Why = fmt.Sprintf("%s, and not %d", holds, revision)
		case others > 0:
			m.doc.Why = holds + ", and no other member has one of them"
		default:
			m.doc.Why = alone
		}
		return !m.has(revision)
	})
}

const alone = "there is no other member to compare it with"

// run compares the keys. With an error it returns the position of the member that failed.
func (c *comparison) run(ctx context.Context) (failed int, err error) {
	for _, m := range c.readable {
		if m.view, err = m.store.At(ctx, c.doc.Revision); err != nil {
			return m.position, err
		}
	}
	if failed, err := c.merge(ctx); err != nil {
		return failed, err
	}
	for _, m := range c.readable {
		described, err := c.target.SourceOf(ctx, m.view)
		if err != nil {
			return m.position, err
		}
		m.doc.Source = &described
		if m.behind, err = m.isBehind(ctx, c.newest()); err != nil {
			return m.position, err
		}
	}
	return 0, nil
}

func (c *comparison) newest() (revision int64) {
	for _, m := range c.doc.Members {
		revision = max(revision, m.NewestRevision)
	}
	return revision
}

// catchUp is how long a live member gets to reach a revision that another had.
const catchUp = 3 * time.Second

// isBehind allows files to be saved one after another, but not to lack most of the cluster's life.
func (m *member) isBehind(ctx context.Context, newest int64) (bool, error) {
	if m.doc.Source.Type != string(source.Etcd) {
		return m.doc.NewestRevision < newest/2, nil
	}
	for end := time.Now().Add(catchUp); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if view, err := m.store.At(ctx, 0); err != nil || view.Revision() >= newest {
			return false, err
		}
	}
	return true, nil
}

func (c *comparison) conclude() (_ report.Members, err error) {
	var odd []string
	agreeing := 0
	for _, m := range c.readable {
		switch gaps := m.doc.Source.Coverage(); {
		case m.doc.OddKeys > 0:
			m.doc.State, odd = report.MemberOdd, append(odd, m.doc.Name)
		case m.disputed:
			m.doc.State = report.MemberDiffers
		case len(c.readable) == 1:
			m.doc.Why = alone
		case m.behind && c.target.Revision == 0:
			m.doc.Why = fmt.Sprintf("it agrees at revision %d, but is left behind: another member has reached %d", c.doc.Revision, c.newest())
		case len(gaps) > 0:
			m.doc.Why = "it agrees with most others, but " + gaps.String()
		default:
			m.doc.State = report.MemberAgrees
			agreeing++
		}
	}
	for _, m := range c.doc.Members {
		if m.State == report.MemberUnknown {
			c.doc.Coverage.Add(report.Gap{Cause: report.NotInSource, Why: m.Name + ": " + m.Why})
		}
	}
	c.doc.Result = c.doc.Coverage.Verdict(c.doc.Differing > 0)
	var plan remedy.Plan
	if c.doc.Differing > 0 {
		// Replacing a member is safe only while a majority of all of them is sound, and agrees on every key.
		if 2*agreeing <= len(c.doc.Members) || slices.ContainsFunc(c.readable, isDisputed) {
			odd = nil
		}
		plan.ReplaceMembers(odd)
	}
	c.doc.Steps, err = plan.Steps()
	return c.doc, err
}

func isDisputed(m *member) bool { return m.disputed }
