package render

import (
	"fmt"
	"slices"

	"github.com/etcdscope/etcdscope/internal/report"
)

// versionBar shows the versions at which one store keeps a resource's objects.
type versionBar struct {
	Label string
	// Current counts the objects at what is now the storage version.
	Current, Objects int
	Segments         []segment
}

type segment struct {
	Text, Shade string
	// Start and Width are percentages.
	Start, Width float64
}

// versionBars returns a bar for the earlier count, if there is one, and for the present.
// A version has the same shade in both.
func versionBars(before []report.Resource, now report.Resource) (bars []versionBar) {
	const oldShades = 3
	var old []string
	shadeOf := func(version report.Version) string {
		switch {
		case version.Name == now.StorageVersion:
			return "current"
		case !version.Defined:
			return "gone"
		case !slices.Contains(old, version.Name):
			old = append(old, version.Name)
		}
		return fmt.Sprint("old", slices.Index(old, version.Name)%oldShades)
	}
	for _, r := range before {
		bars = append(bars, newVersionBar("Before", r, now.StorageVersion, shadeOf))
	}
	return append(bars, newVersionBar("Now", now, now.StorageVersion, shadeOf))
}

func newVersionBar(label string, r report.Resource, current string, shadeOf func(report.Version) string) versionBar {
	bar := versionBar{Label: label, Current: r.Version(current).Objects, Objects: r.Objects}
	var total float64
	add := func(count int, text, shade string) {
		if count == 0 {
			return
		}
		// One stale object among a million must still be visible.
		width := max(float64(count)/float64(r.Objects), 0.02)
		bar.Segments = append(bar.Segments, segment{fmt.Sprintf("%d %s", count, text), shade, total, width})
		total += width
	}
	for _, version := range slices.Concat([]report.Version{r.Version(current)}, where(r.Versions, func(v report.Version) bool { return v.Name != current })) {
		switch {
		case version.Objects == 0:
		case version.Defined:
			add(version.Objects, "at "+version.Name, shadeOf(version))
		default:
			add(version.Objects, "at "+version.Name+", which no CRD defines", shadeOf(version))
		}
	}
	add(r.Unknown, "not read", "unread")
	for i := range bar.Segments {
		bar.Segments[i].Start *= 100 / total
		bar.Segments[i].Width *= 100 / total
	}
	return bar
}
