// Package leak says which Secrets still hold a value of a backup that has leaked. It keeps only hashes of values.
package leak

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// leastShared is the length from which any value in another Secret is a copy, and not a word such as "admin".
const leastShared = 7

type hash = [sha256.Size]byte

// exposed is what the backup gives away of one Secret, in any revision.
type exposed struct {
	report.LeakedSecret
	values, words, stored sets.Set[hash]
	unread                bool
}

type comparison struct {
	secrets map[string]*exposed // by namespace and name, since the stores' prefixes may differ
	shared  sets.Set[hash]
	gaps    report.Coverage
}

// Compare reads every revision that the leaked store holds, and the live Secrets of the other, in one namespace or in all.
func Compare(ctx context.Context, leaked, now *cluster.Cluster, namespace string) (doc report.Leak, err error) {
	doc = report.Leak{Header: report.NewHeader("Leak"), Namespace: namespace, Secrets: []report.LeakedSecret{}}
	c := &comparison{secrets: map[string]*exposed{}, shared: sets.New[hash]()}
	reader := query.NewReader(leaked, true)
	err = leaked.History(ctx, source.Query{Prefix: leaked.Named("secrets").Folder}, func(entry cluster.Entry) error {
		if !entry.Deleted {
			c.expose(reader, entry)
		}
		return nil
	})
	if err != nil {
		return doc, err
	}
	reader, masked := query.NewReader(now, true), query.NewReader(now, false)
	err = now.Scan(ctx, source.Query{Prefix: now.Named("secrets").FolderOf(namespace)}, func(entry cluster.Entry) error {
		c.judge(reader, masked, entry)
		return nil
	})
	if err != nil {
		return doc, err
	}
	failed := false
	for _, name := range slices.Sorted(maps.Keys(c.secrets)) {
		if s := c.secrets[name]; s.State != "" && (namespace == "" || s.Namespace == namespace) {
			if s.State == report.LeakDeleted && now.NoBytes {
				s.State = report.LeakUnread // it may only not have been saved, or asked for
			}
			doc.Secrets, failed = append(doc.Secrets, s.LeakedSecret), failed || s.State == report.LeakSame
		}
	}
	if doc.Before, err = leaked.Source(ctx); err != nil {
		return doc, err
	}
	if doc.After, err = now.Source(ctx); err != nil {
		return doc, err
	}
	if part, err := now.MayBeSecondEtcd(ctx); err != nil {
		return doc, err
	} else if part {
		c.gaps.Add(report.Gap{Cause: report.Elsewhere, Why: "AFTER has no Namespace, so the Secrets may be in another etcd"})
	}
	// --salvage only finds more of what has leaked.
	ofLeaked := query.Coverage(doc.Before, leaked.Named("secrets")).Of(report.Damaged, report.Elsewhere, report.NotInSource)
	doc.Coverage = slices.Concat(ofLeaked.In("BEFORE"), query.Coverage(doc.After, now.Named("secrets")), c.gaps)
	doc.Result = doc.Coverage.Verdict(failed)
	return doc, nil
}

func (c *comparison) secret(entry cluster.Entry) *exposed {
	id := string(entry.Key[len(entry.Resource.Folder):])
	if c.secrets[id] == nil {
		namespace, name := entry.Resource.Split(entry.Key)
		c.secrets[id] = &exposed{
			LeakedSecret: report.LeakedSecret{Key: string(entry.Key), Namespace: string(namespace), Name: string(name)},
			values:       sets.New[hash](), words: sets.New[hash](), stored: sets.New[hash](),
		}
	}
	return c.secrets[id]
}

func (c *comparison) expose(reader *query.Reader, entry cluster.Entry) {
	s, o := c.secret(entry), reader.Open(entry)
	s.stored.Insert(sha256.Sum256(entry.Value))
	values := valuesOf(o.Stored())
	for field, parts := range values {
		for _, value := range parts {
			sum := sha256.Sum256([]byte(value))
			if s.values.Insert(sum); len(value) >= leastShared || namedSecret.MatchString(field) {
				c.shared.Insert(sum)
			}
		}
	}
	for _, word := range looseWords(values) {
		s.words.Insert(sha256.Sum256([]byte(word)))
	}
	if o.Err != nil && !s.unread {
		gap := query.GapOf(o)
		gap.Why += " in BEFORE"
		c.gaps.AddObjects(gap, 1, o.Key)
		s.unread = true
	}
	if len(values) > 0 || s.unread {
		s.State = report.LeakDeleted // until it is met in the other store
	}
}

func (c *comparison) judge(reader, masked *query.Reader, entry cluster.Entry) {
	s, o := c.secret(entry), reader.Open(entry)
	var same []string
	hasLeaked := func(value string) bool {
		sum := sha256.Sum256([]byte(value))
		return s.values.Has(sum) || c.shared.Has(sum)
	}
	values := valuesOf(o.Stored())
	wasThere := func(word string) bool { return s.words.Has(sha256.Sum256([]byte(word))) }
	for field, parts := range values {
		if slices.ContainsFunc(parts, hasLeaked) {
			same = append(same, field)
		}
	}
	if o.Err != nil {
		c.gaps.AddObjects(query.GapOf(o), 1, o.Key)
	}
	switch {
	case same != nil:
		// In a damaged Secret a name may hold a part of a value, and the masked view has left it out.
		shown, _, _ := unstructured.NestedMap(masked.Open(entry).Stored(), "data")
		s.State, s.Fields = report.LeakSame, sets.List(sets.KeySet(shown).Intersection(sets.New(same...)))
	case (o.Err != nil || s.unread) && s.stored.Has(sha256.Sum256(entry.Value)):
		s.State = report.LeakSame // the same ciphertext needs no key
	case o.Err != nil || s.unread:
		s.State = report.LeakUnread
	case slices.ContainsFunc(looseWords(values), wasThere):
		s.State = report.LeakUnread
		c.gaps.AddObjects(report.Gap{Cause: report.Ambiguous, Resource: "secrets", Why: "changed only in part, and the rest may be a credential"}, 1, o.Key)
	case s.State != "":
		s.State = report.LeakRotated
	}
}
