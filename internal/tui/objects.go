package tui

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// objectRows are positions in an audit's index. There may be a million, so nothing is kept per
// row but its position, and what alike objects share is worked out once for their profile.
type objectRows struct {
	audit     *audit.Result
	cluster   *cluster.Cluster
	namespace string // of all rows, if that is known
	folder    string // left off the keys
	positions []int32
	profiles  []*audit.Profile
}

// objects makes a table of the objects whose profile matches, in one resource or in all if it is nil.
func objects(r *reading, resource *cluster.Resource, match func(*audit.Profile) bool) *table {
	return selectObjects(r, resource, match).table()
}

func (o *objectRows) table() *table {
	name := nameColumn("name", func(row int) string { return string(o.name(row)) })
	name.rank = func(row int) int64 { return int64(row) }
	version := o.profileColumn("version", o.version)
	encoding := o.profileColumn("encoding", func(p *audit.Profile) line { return plain(string(p.Encoding)) })
	rules := o.profileColumn("findings", func(p *audit.Profile) line { return ruleNames(p.Findings()) })
	rules.least = 16
	key := func(row int) string { return string(o.at(row).Key) }
	salvage := func(row int) report.Salvage { return cluster.SalvageOf(o.at(row).Origin) }
	if o.audit.Source.Salvaged {
		// The origin takes the one place that stays where room is short.
		version, encoding = originColumn(salvage), version
	}
	return &table{
		size: len(o.positions),
		columns: []column{
			name, version, encoding,
			revisionColumn("rev", func(row int) int64 { return o.at(row).ModRevision }),
			bytesColumn("size", func(row int) int64 { return int64(o.at(row).Size) }),
			rules,
		},
		id:       func(row int) []byte { return o.at(row).Key },
		contains: o.contains,
		search:   o.search,
		detail: func(row, width int) []line {
			item := o.at(row)
			lines := append(toned(render.Faint, key(row)).wrap(width, false), salvageDetail(salvage(row), width)...)
			for _, finding := range item.Profile.Findings() {
				label := line{severity(finding.Severity)}.fit(8)
				lines = append(lines, hang(label, plain(about(finding)), width)...)
			}
			return lines
		},
		actions: objectActions(func(row int) objectRef { return objectRef{key: key(row)} }),
	}
}

func objectActions(ref func(row int) objectRef) []action {
	return []action{
		{hint: hint{"enter", "open"}, open: func(row int) screen { return newObject(ref(row), bestTab) }},
		{hint: hint{"y", "YAML"}, open: func(row int) screen { return newObject(ref(row), storedTab) }},
		{hint: hint{"d", "describe"}, open: func(row int) screen { return newDescription(ref(row)) }},
		{hint: hint{"c", "copy key"}, copy: func(row int) string { return ref(row).key }},
	}
}

func selectObjects(r *reading, resource *cluster.Resource, match func(*audit.Profile) bool) *objectRows {
	result := r.audit
	o := &objectRows{audit: result, cluster: r.cluster}
	if resource != nil {
		o.folder = resource.Folder
	}
	selection := result.Select(func(p *audit.Profile) bool { return (resource == nil || p.Resource == resource) && match(p) })
	wanted := make(map[*audit.Profile]bool, len(selection.Profiles))
	for _, p := range selection.Profiles {
		wanted[p] = true
	}
	o.profiles, o.positions = selection.Profiles, make([]int32, 0, selection.Count)
	for i := result.Objects.Search(o.folder); i < result.Objects.Len() && len(o.positions) < selection.Count; i++ {
		if wanted[result.Objects.At(i).Profile] {
			o.positions = append(o.positions, int32(i))
		}
	}
	return o
}

// keep drops the other rows, and the profiles that no row has any more.
func (o *objectRows) keep(wanted func(audit.Item) bool) {
	used := map[*audit.Profile]bool{}
	o.positions = slices.DeleteFunc(o.positions, func(position int32) bool {
		item := o.audit.Objects.At(int(position))
		if !wanted(item) {
			return true
		}
		used[item.Profile] = true
		return false
	})
	o.profiles = slices.DeleteFunc(slices.Clone(o.profiles), func(p *audit.Profile) bool { return !used[p] })
}

func (o *objectRows) at(row int) audit.Item { return o.audit.Objects.At(int(o.positions[row])) }

func (o *objectRows) name(row int) []byte { return o.at(row).Key[len(o.folder):] }

// nameColumn sets off names from their namespace or folder, and cuts that first where room is short.
func nameColumn(title string, name func(row int) string) column {
	sized := func(row, width int) line {
		text := render.Safe(name(row))
		last := strings.LastIndexByte(text, '/') + 1
		folder := text[:last]
		if over := ansi.StringWidth(text) - width; over > 0 && folder != "" {
			folder = "…" + ansi.TruncateLeft(folder[:last-1], over+1, "") + "/"
		}
		return line{render.Faint.Of(folder), render.Plain.Of(cutMiddle(text[last:], width-ansi.StringWidth(folder)))}
	}
	return column{title: title, least: 30, sized: sized, cell: func(row int) line { return plain(name(row)) }}
}

// cutMiddle keeps a short part after a name's last dash, which is all that tells a workload's Pods apart.
func cutMiddle(name string, width int) string {
	dash := strings.LastIndexByte(name, '-')
	if dash < 0 || ansi.StringWidth(name[dash:]) > width/3 {
		return name
	}
	return ansi.Truncate(name[:dash], width-ansi.StringWidth(name[dash:]), "…") + name[dash:]
}

func revisionColumn(title string, revision func(row int) int64) column {
	return column{title: title, number: revision, cell: func(row int) line { return plain(strconv.FormatInt(revision(row), 10)) }}
}

func (o *objectRows) version(p *audit.Profile) line {
	if p.Version() == "" {
		return toned(unread.Tone, "unknown")
	}
	if census := o.audit.Census(p.Resource.Name); census != nil {
		return toned(versionGlyph(census.Version(p.Version())).Tone, p.Version())
	}
	return plain(p.Version())
}

// profileColumn shows, and sorts by, something that depends on the profile alone.
func (o *objectRows) profileColumn(title string, cell func(*audit.Profile) line) column {
	texts, ranks := map[*audit.Profile]string{}, map[*audit.Profile]int64{}
	var sorted []string
	for _, p := range o.profiles {
		texts[p] = cmp.Or(cell(p).String(), "\xff") // the empty ones last
		sorted = append(sorted, texts[p])
	}
	slices.Sort(sorted)
	for p, text := range texts {
		rank, _ := slices.BinarySearch(sorted, text)
		ranks[p] = int64(rank)
	}
	return column{title: title, cell: func(row int) line { return cell(o.at(row).Profile) }, rank: func(row int) int64 { return ranks[o.at(row).Profile] }}
}

// contains looks in the name, the version, the encoding and the findings.
func (o *objectRows) contains(word string) func(row int) bool {
	inProfile := map[*audit.Profile]bool{}
	for _, p := range o.profiles {
		if strings.Contains(strings.ToLower(fmt.Sprint(o.version(p), " ", p.Encoding, " ", strings.Join(p.Rules, " "))), word) {
			inProfile[p] = true
		}
	}
	wanted := []byte(word)
	return func(row int) bool {
		name := o.name(row)
		if slices.ContainsFunc(name, func(b byte) bool { return 'A' <= b && b <= 'Z' || b >= 0x80 }) {
			name = bytes.ToLower(name)
		}
		return inProfile[o.at(row).Profile] || bytes.Contains(name, wanted)
	}
}

// about adds to a rule's name what it found in one object.
func about(finding report.Finding) string {
	var fields []string
	for _, field := range finding.Fields {
		fields = append(fields, render.FieldText(field))
	}
	if found := cmp.Or(finding.Message, report.Some(fields, 4)); found != "" {
		return finding.Rule + ": " + found
	}
	return finding.Rule
}
