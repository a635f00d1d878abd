package catalog

import (
	"cmp"
	"regexp"
	"strconv"
)

// Release is a release of Kubernetes by its minor number: 37 is 1.37.
type Release int

// The releases that the catalog describes. Newest is the one whose code is compiled in.
const (
	Oldest Release = 8
	Newest Release = 37
)

func (r Release) String() string { return "1." + strconv.Itoa(int(r)) }

var releasePattern = regexp.MustCompile(`^v?1\.([1-9]\d{0,2})(\.\d+([-+_].*)?)?$`)

// ParseRelease reads "1.34" and full versions such as "v1.34.2+k3s1". The release can be one that the catalog lacks.
func ParseRelease(text string) (Release, bool) {
	match := releasePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	minor, err := strconv.Atoi(match[1])
	return Release(minor), err == nil
}

// Releases is a range that includes both ends. The zero value means that the release is not known.
type Releases struct{ From, To Release }

// Only returns the range of one release.
func Only(r Release) Releases { return Releases{r, r} }

// With widens the range to a release. 0 changes nothing.
func (r Releases) With(release Release) Releases {
	if release == 0 {
		return r
	}
	return Releases{min(cmp.Or(r.From, release), release), max(r.To, release)}
}

// Known reports whether the catalog describes every release in the range.
func (r Releases) Known() bool { return Oldest <= r.From && r.To <= Newest }

// Described returns the range with each end moved to the nearest release that the catalog describes.
func (r Releases) Described() Releases {
	if r.From == 0 {
		return r
	}
	return Releases{min(max(r.From, Oldest), Newest), min(max(r.To, Oldest), Newest)}
}

// Exact reports whether the range is one release.
func (r Releases) Exact() bool { return r.From != 0 && r.From == r.To }

// Any reports whether something holds on at least one release in the range.
func (r Releases) Any(holds func(Release) bool) bool {
	for release := r.From; release != 0 && release <= r.To; release++ {
		if holds(release) {
			return true
		}
	}
	return false
}

// All reports whether something holds on every release in the range. Nothing holds on an unknown release.
func (r Releases) All(holds func(Release) bool) bool {
	return r.From != 0 && !r.Any(func(release Release) bool { return !holds(release) })
}

func (r Releases) String() string {
	switch {
	case r.From == 0:
		return "unknown"
	case r.Exact():
		return r.From.String()
	}
	return r.From.String() + " to " + r.To.String()
}
