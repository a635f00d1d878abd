package catalog

import (
	"cmp"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/version"
)

// Version is the life of one built-in kind at one apiVersion.
type Version struct {
	APIVersion, Kind string
	// Added is the first release with its type, or Oldest.
	Added Release
	// Unserved is the first release that no longer serves it; 0 if Newest still can.
	Unserved Release
	// Deleted is the first release without its type; 0 if Newest still has it.
	Deleted Release
	// Stored are the releases that write it to etcd. Where a release's choice is not established,
	// the ranges of all versions that it could have chosen include it.
	Stored Releases
}

// ServedBy reports whether a release can serve the version. An alpha or beta version may need a flag.
func (v Version) ServedBy(r Release) bool { return v.Added <= r && (v.Unserved == 0 || r < v.Unserved) }

// DecodedBy reports whether a release has the version's type.
func (v Version) DecodedBy(r Release) bool { return v.Added <= r && (v.Deleted == 0 || r < v.Deleted) }

// StoredBy reports whether a release writes the kind at this version, or may.
func (v Version) StoredBy(r Release) bool { return v.Stored.From <= r && r <= v.Stored.To }

var versionsByKind = sync.OnceValue(func() map[string][]Version {
	byKind := map[string][]Version{}
	for _, row := range lifecycles {
		for _, kind := range row.kinds {
			byKind[kind] = append(byKind[kind], Version{row.apiVersion, kind, row.added, row.unserved, row.deleted, row.stored})
		}
	}
	for _, versions := range byKind {
		slices.SortFunc(versions, func(a, b Version) int {
			return cmp.Or(cmp.Compare(a.groupRank(), b.groupRank()),
				version.CompareKubeAwareVersionStrings(path.Base(b.APIVersion), path.Base(a.APIVersion)))
		})
	}
	return byKind
})

// groupRank puts last the two groups that are other views of resources that live elsewhere.
func (v Version) groupRank() int {
	return slices.Index([]string{"events.k8s.io", "extensions"}, path.Dir(v.APIVersion))
}

// Versions returns every version that a built-in kind has had, the preferred one first. Callers must not change it.
func Versions(kind string) []Version { return versionsByKind()[kind] }

// Lookup finds a built-in kind at one apiVersion.
func Lookup(apiVersion, kind string) (Version, bool) {
	for _, v := range Versions(kind) {
		if v.APIVersion == apiVersion {
			return v, true
		}
	}
	return Version{}, false
}

// ServedAs returns the apiVersions at which a release can serve a built-in kind, the preferred one first.
func ServedAs(kind string, r Release) []string {
	return apiVersions(kind, func(v Version) bool { return v.ServedBy(r) })
}

// StoredAs returns the apiVersions at which these releases may store a built-in kind.
// The storage version is known only if there is exactly one.
func StoredAs(kind string, releases Releases) []string {
	if !releases.Known() {
		return nil
	}
	return apiVersions(kind, func(v Version) bool { return releases.Any(v.StoredBy) })
}

func apiVersions(kind string, wanted func(Version) bool) (names []string) {
	for _, v := range Versions(kind) {
		if wanted(v) {
			names = append(names, v.APIVersion)
		}
	}
	return names
}

// Fate is what a release does with a stored built-in object.
type Fate int

// The fates.
const (
	// Untold is the fate under a release, or of a kind, that the catalog does not describe.
	Untold Fate = iota
	// Current means that the release serves the version, or writes it itself.
	Current
	// Converted means that the release no longer serves the version, but reads and converts it.
	Converted
	// Ignored means that the release lacks the whole resource, and never reads its keys.
	Ignored
	// Undecodable means that the release has the resource but not this version's type. Every list of the resource fails.
	Undecodable
)

// FateOf returns what a release does with an object of a built-in kind that is stored at apiVersion.
func FateOf(apiVersion, kind string, r Release) Fate {
	v, listed := Lookup(apiVersion, kind)
	switch {
	case !Only(r).Known() || Versions(kind) == nil:
		return Untold
	case !slices.ContainsFunc(Versions(kind), func(v Version) bool { return v.ServedBy(r) }):
		return Ignored
	case !listed || !v.DecodedBy(r):
		return Undecodable
	case v.ServedBy(r) || v.StoredBy(r):
		return Current
	}
	return Converted
}

// Removed says when Kubernetes stopped serving a kind at some version.
type Removed struct {
	// Release is the first one without it, such as "1.25".
	Release string
	// Replacement is the apiVersion to use today, or "" if the kind is gone.
	Replacement string
}

// Removal reports whether the newest release no longer serves kind at apiVersion.
func Removal(apiVersion, kind string) (Removed, bool) {
	v, ok := Lookup(apiVersion, kind)
	if !ok || v.Unserved == 0 {
		return Removed{}, false
	}
	return Removed{v.Unserved.String(), cmp.Or(ServedAs(kind, Newest)...)}, true
}

// Serving returns the releases that can serve any kind at an apiVersion, or the zero range if it is not built in.
func Serving(apiVersion string) (releases Releases) {
	for _, row := range lifecycles {
		if row.apiVersion == apiVersion {
			releases.From = min(cmp.Or(releases.From, row.added), row.added)
			releases.To = max(releases.To, cmp.Or(row.unserved, Newest+1)-1)
		}
	}
	return releases
}

// APIVersions returns every apiVersion that has had a stored kind.
func APIVersions() (names []string) {
	for _, row := range lifecycles {
		names = append(names, row.apiVersion)
	}
	return slices.Compact(names)
}
