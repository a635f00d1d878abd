package audit

import (
	"cmp"
	"iter"
	"sort"
	"unicode/utf8"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Index lists an audit's objects in key order, at about 100 bytes each. It holds no values.
type Index struct {
	pages []*page
	len   int
}

// Pages have a fixed size, because one growing slice would be copied and need twice the memory.
const pageSize = 4096

type page struct {
	keys    []byte
	rows    []row
	exact   map[int]*Paths  // by row; few objects have any
	origins []source.Origin // of each row, or nil if none was salvaged
}

type row struct {
	profile                     *Profile
	createRevision, modRevision int64
	keyEnd, size                uint32
}

// Item is one object of an index.
type Item struct {
	Key                         []byte
	Size                        int
	CreateRevision, ModRevision int64
	Profile                     *Profile
	Origin                      source.Origin

	exact *Paths // nil where they are the profile's
}

// Paths returns the object's own paths, with the keys of its maps.
func (item Item) Paths() *Paths { return cmp.Or(item.exact, &item.Profile.Paths) }

func (x *Index) add(record source.Record, p *Profile, exact *Paths) {
	if x.len%pageSize == 0 {
		expected := 0
		if x.len > 0 {
			expected = len(x.pages[len(x.pages)-1].keys)
		}
		x.pages = append(x.pages, &page{keys: make([]byte, 0, expected), rows: make([]row, 0, pageSize), exact: map[int]*Paths{}})
	}
	last := x.pages[len(x.pages)-1]
	if exact != nil {
		last.exact[len(last.rows)] = exact
	}
	last.keys = append(last.keys, record.Key...)
	last.rows = append(last.rows, row{p, record.CreateRevision, record.ModRevision, uint32(len(last.keys)), uint32(len(record.Value))})
	if record.Origin != (source.Origin{}) {
		if last.origins == nil {
			last.origins = make([]source.Origin, pageSize)
		}
		last.origins[x.len%pageSize] = record.Origin
	}
	x.len++
}

func (x *Index) setProfile(key string, p *Profile) {
	i := x.Search(key)
	x.pages[i/pageSize].rows[i%pageSize].profile = p
}

// Len returns the number of objects.
func (x *Index) Len() int { return x.len }

// At returns the object at a position.
func (x *Index) At(i int) Item {
	page, n := x.pages[i/pageSize], i%pageSize
	row, keyStart := page.rows[n], uint32(0)
	if n > 0 {
		keyStart = page.rows[n-1].keyEnd
	}
	var origin source.Origin
	if page.origins != nil {
		origin = page.origins[n]
	}
	return Item{page.keys[keyStart:row.keyEnd:row.keyEnd], int(row.size), row.createRevision, row.modRevision, row.profile, origin, page.exact[n]}
}

// Search returns the position of the first key that does not sort before this one.
func (x *Index) Search(key string) int {
	return sort.Search(x.len, func(i int) bool { return string(x.At(i).Key) >= key })
}

// Items yields every object.
func (x *Index) Items() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for i := range x.len {
			if !yield(x.At(i)) {
				return
			}
		}
	}
}

// Reports yields each object as the documents describe it.
func (r *Result) Reports() iter.Seq[report.Object] {
	return func(yield func(report.Object) bool) {
		for i := range r.Objects.Len() {
			o := r.Objects.At(i).Report()
			if r.gone != nil {
				o.DeleteRevision, o.Salvage = r.gone[i].Revision, r.gone[i].Salvage()
			}
			if !yield(o) {
				return
			}
		}
	}
}

// Report describes the object for a document.
func (item Item) Report() report.Object {
	p, paths := item.Profile, item.Paths()
	o := report.Object{
		Key: string(item.Key), APIVersion: p.APIVersion, Kind: p.Kind, Encoding: string(p.Encoding), Sealed: p.Sealed, Error: p.Error,
		Size: item.Size, CreateRevision: item.CreateRevision, ModRevision: item.ModRevision,
		Defaulted: paths.defaults(), Pruned: paths.Effect.Pruned, LostOnRewrite: paths.Lost, Findings: p.Rules,
	}
	o.Salvage = cluster.SalvageOf(item.Origin)
	if !utf8.Valid(item.Key) {
		o.KeyBase64 = item.Key
	}
	if p.Resource != nil {
		namespace, name := p.Resource.Split(item.Key)
		if o.AsShown = p.Resource.NoBytes; o.AsShown {
			o.Defaulted = nil
		}
		o.Resource, o.Namespace, o.Name = p.Resource.Name, o.Key[len(p.Resource.Folder):][:len(namespace)], o.Key[len(o.Key)-len(name):]
	}
	if p.Encryption.Provider != "" {
		o.Encryption = new(report.Encryption(p.Encryption))
	}
	for _, violation := range paths.Violations {
		o.Violations = append(o.Violations, report.Violation(violation))
	}
	return o
}
