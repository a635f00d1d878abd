package report

import (
	"slices"
	"strings"
)

// Coverage lists what an answer needed and could not read or try. It is empty for a whole answer.
// It is the only way to the result "unknown", and so to exit status 4.
type Coverage []Gap

// Gap is one thing that was not read or tried.
type Gap struct {
	Cause Cause `json:"cause"`
	// Resource is empty for a gap in the whole store.
	Resource string `json:"resource,omitempty"`
	// Count is the number of objects, where that is known. Keys names the first MaxKeys.
	Count int      `json:"count,omitzero"`
	Keys  []string `json:"keys,omitempty"`
	// Why is a whole sentence. With a Count it lacks its subject, as in "could not be decoded".
	Why string `json:"why"`
}

// Cause is the kind of a gap.
type Cause string

// The causes.
const (
	Damaged     Cause = "damaged"       // the store may have lost or altered records
	Salvaged    Cause = "salvaged"      // the store was read with --salvage
	Sealed      Cause = "sealed"        // encrypted, and not opened
	Unreadable  Cause = "unreadable"    // it cannot be decoded, or only in part
	Hidden      Cause = "hidden"        // read only with --reveal
	Elsewhere   Cause = "elsewhere"     // in another etcd
	Gone        Cause = "gone"          // deleted or compacted before the state that was read
	NotInSource Cause = "not-in-source" // this source does not show it
	Untried     Cause = "untried"       // only a request that was not made would tell
	Ambiguous   Cause = "ambiguous"     // what was read has more than one explanation
)

// Result is pass for a whole answer, and otherwise unknown.
func (c Coverage) Result() Result {
	if len(c) > 0 {
		return Unknown
	}
	return Pass
}

// Verdict is a gate's result. A fault that was found stands, whatever was not read.
func (c Coverage) Verdict(failed bool) Result {
	if failed {
		return Fail
	}
	return c.Result()
}

// Add notes gaps. One that is there already is not repeated.
func (c *Coverage) Add(gaps ...Gap) {
	if len(gaps) == 0 {
		return
	}
	var merged Coverage
	places := map[gapID]int{}
	for _, gap := range slices.Concat(*c, gaps) {
		if at, seen := places[gap.id()]; !seen {
			places[gap.id()], merged = len(merged), append(merged, gap)
		} else if gap.Count > merged[at].Count {
			merged[at] = gap
		}
	}
	*c = merged
}

// AddObjects counts more objects under a gap.
func (c *Coverage) AddObjects(gap Gap, count int, keys ...string) {
	at := len(*c) - 1 // keys come in order, so it is mostly the last
	for at >= 0 && (*c)[at].id() != gap.id() {
		at--
	}
	if at < 0 {
		gap.Count, gap.Keys = 0, nil // it may come from another list, with its counts
		at, *c = len(*c), append(*c, gap)
	}
	counted := &(*c)[at]
	counted.Count += count
	counted.Keys = append(counted.Keys, keys[:min(len(keys), MaxKeys-len(counted.Keys))]...)
}

type gapID struct {
	cause         Cause
	resource, why string
}

func (g Gap) id() gapID { return gapID{g.Cause, g.Resource, g.Why} }

// Where returns the gaps that match.
func (c Coverage) Where(match func(Gap) bool) (matching Coverage) {
	for _, gap := range c {
		if match(gap) {
			matching = append(matching, gap)
		}
	}
	return matching
}

// Of returns the gaps that have one of these causes.
func (c Coverage) Of(causes ...Cause) Coverage {
	return c.Where(func(g Gap) bool { return slices.Contains(causes, g.Cause) })
}

// About returns the gaps in these resources, and those in the whole store.
func (c Coverage) About(resources ...string) Coverage {
	return c.Where(func(g Gap) bool { return g.Resource == "" || slices.Contains(resources, g.Resource) })
}

// Has reports whether a gap has one of these causes.
func (c Coverage) Has(causes ...Cause) bool { return len(c.Of(causes...)) > 0 }

// In returns the gaps as those of another store, such as BEFORE.
func (c Coverage) In(store string) Coverage {
	c = slices.Clone(c)
	for i := range c {
		c[i].Why += " (" + store + ")"
	}
	return c
}

// Objects counts the objects in all gaps, and names the first MaxKeys.
func (c Coverage) Objects() (count int, keys []string) {
	for _, gap := range c {
		count, keys = count+gap.Count, append(keys, gap.Keys...)
	}
	slices.Sort(keys)
	return count, keys[:min(len(keys), MaxKeys)]
}

// Sentences words the gaps for people. Resources with the same gap share a sentence.
func (c Coverage) Sentences() (sentences []string) {
	for len(c) > 0 {
		first := c[0]
		alike := func(g Gap) bool { return g.Cause == first.Cause && g.Why == first.Why }
		sentences = append(sentences, c.Where(alike).sentence())
		c = c.Where(func(g Gap) bool { return !alike(g) })
	}
	return sentences
}

func (c Coverage) String() string { return strings.Join(c.Sentences(), "; ") }

// sentence words gaps that differ only in their resource.
func (c Coverage) sentence() string {
	var resources []string
	for _, gap := range c {
		if gap.Resource != "" {
			resources = append(resources, gap.Resource)
		}
	}
	switch count, _ := c.Objects(); {
	case count > 0 && resources != nil:
		return Count(count, "object") + " of " + Some(resources, 5) + " " + c[0].Why
	case count > 0:
		return Count(count, "object") + " " + c[0].Why
	case resources != nil:
		return Some(resources, 5) + ": " + c[0].Why
	}
	return c[0].Why
}

// Coverage returns the gaps that hold for any answer from this source.
func (s Source) Coverage() (c Coverage) {
	if s.Damaged() {
		c.Add(Gap{Cause: Damaged, Why: "the store is damaged, so objects may be missing or altered"})
	}
	if s.Salvaged {
		c.Add(Gap{Cause: Salvaged, Why: "the store is read with --salvage, so objects may be missing or out of date"})
	}
	if s.IsObjects() {
		c.Add(NoBytes())
	}
	c.Add(s.Unlisted...)
	return c
}

// NoBytes is the gap of a source of objects.
func NoBytes() Gap {
	return Gap{Cause: NotInSource, Why: "only etcd shows how each object is stored, and this source has the objects alone"}
}

// AsShown returns the gaps of an answer about objects as clients see them, which does not need the bytes.
func (c Coverage) AsShown() Coverage {
	return c.Where(func(g Gap) bool { return g.id() != NoBytes().id() })
}

// InAnotherEtcd is the gap of a resource that --etcd-servers-overrides sends elsewhere.
func InAnotherEtcd(resource string) Gap {
	return Gap{Cause: Elsewhere, Resource: resource, Why: "the API server keeps them in another etcd"}
}

// NotInSecondEtcd is the gap of a resource that is not in a store which may be only a part of a cluster's.
func NotInSecondEtcd(resource string) Gap {
	return Gap{Cause: Elsewhere, Resource: resource, Why: "none is here, and a store with no Namespace may be a cluster's second etcd"}
}

// NotOpened is the gap of objects that are encrypted, and for which there is no key.
func NotOpened(resource string) Gap {
	return Gap{Cause: Sealed, Resource: resource, Why: "could not be read (encrypted)"}
}

// NotDecoded is the gap of objects whose bytes make no sense.
func NotDecoded(resource string) Gap {
	return Gap{Cause: Unreadable, Resource: resource, Why: "could not be read (undecodable)"}
}
