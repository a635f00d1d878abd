package tui

import (
	"slices"
	"strings"

	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// part is a stretch of a bar. Its glyph tells it from the others without colour.
type part struct {
	glyph render.Span
	size  int64
}

var (
	current = render.Good.Of("■")
	older   = caution.Of("□")
	gone    = render.Bad.Of("×")
	unread  = literal.Of("?")
)

// bar divides a width among parts. Any part that is not empty gets a column, however small it is.
func bar(width int, parts ...part) (l line) {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.size <= 0 })
	var left int64
	for _, p := range parts {
		left += p.size
	}
	for i, p := range parts {
		columns := int(float64(p.size)/float64(left)*float64(width) + 0.5)
		columns = max(min(max(columns, 1), width-(len(parts)-1-i)), 0)
		l = append(l, p.glyph.Tone.Of(strings.Repeat(p.glyph.Text, columns)))
		width, left = width-columns, left-p.size
	}
	return l
}

// versionBar draws a resource's objects by the version that they are stored at.
func versionBar(r report.Resource, width int) line {
	parts := []part{{glyph: current}, {glyph: older}, {glyph: gone}, {unread, int64(r.Unknown)}}
	for _, v := range r.Versions {
		parts[slices.IndexFunc(parts, func(p part) bool { return p.glyph == versionGlyph(v) })].size += int64(v.Objects)
	}
	return bar(width, parts...).fit(width)
}

func versionGlyph(v report.Version) render.Span {
	return [...]render.Span{report.VersionUnjudged: unread, report.VersionCurrent: current, report.VersionOld: older, report.VersionGone: gone}[v.Role]
}
