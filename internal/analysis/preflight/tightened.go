package preflight

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

// doubtNewChecks speaks for the values that no generator finds: one that today's schema takes, and a new check refuses.
// It gives the finding that such a value would, where no object has given it already.
func (d *candidate) doubtNewChecks() {
	today, _ := sidesOf(d.current) // newChange has read both
	next, _ := sidesOf(d.next)
	checks := newChecks{}
	for i, v := range d.current.Versions {
		if later := d.next.Version(v.Name); v.Served && later != nil && later.Served {
			checks.find(today[i].schema, next[slices.Index(d.next.Versions, later)].schema, "", true)
		}
	}
	checks[typeChanged.ID] = d.newTypes(today, next)
	for _, wording := range wordings {
		shown := func(f report.Finding) bool { return f.Rule == wording.rule && f.Resource == d.Name }
		if paths := checks[wording.rule]; len(paths) > 0 && !slices.ContainsFunc(d.Findings, shown) {
			slices.Sort(paths)
			finding := ruleNamed(wording.rule).Finding(d.Name, "such objects "+wording.what,
				report.Textf("add a sample that fails it to see the harm; if no user can have one, give --allow %s", wording.rule))
			value := "a value that fails the new check"
			if wording.rule == typeChanged.ID {
				value = "a value of another type"
			}
			d.Findings = append(d.Findings, assuming(finding, "a user has "+value+" at "+some(slices.Compact(paths))))
		}
	}
}

// newTypes returns the places at which a version is to want a type, and an object of today's may have another.
// With no webhook, each version serves what any other has taken.
func (d *candidate) newTypes(today, next []side) (places []string) {
	for i, written := range d.current.Versions {
		for j, read := range d.next.Versions {
			if !written.Served || !read.Served && !read.Storage || d.next.Webhook && read.Name != written.Name {
				continue
			}
			var known []string
			if same := d.current.Version(read.Name); same != nil && (same.Served || same.Storage) && !d.current.Webhook {
				known = misfits(today[i].schema, today[slices.Index(d.current.Versions, same)].schema, "")
			}
			found := misfits(today[i].schema, next[j].schema, "")
			places = append(places, slices.DeleteFunc(found, func(place string) bool { return slices.Contains(known, place) })...)
		}
	}
	return places
}

// misfits returns the places at which written takes a value of a type that read does not.
func misfits(written, read *props, path fieldpath.Path) (places []string) {
	if written == nil || read == nil {
		return nil
	}
	if slices.ContainsFunc(typesOf(written), func(name string) bool { return !slices.Contains(typesOf(read), name) }) {
		return []string{placeName(path)}
	}
	unnamed := othersOf(written)
	if keepsAnyField(written) {
		unnamed = cmp.Or(unnamed, anyValue)
	}
	for name, field := range read.Properties {
		// The API server gives these their types, whatever a schema says.
		if isResource := path == "" || written.XEmbeddedResource; !isResource || !slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
			places = append(places, misfits(cmp.Or(fieldOf(written, name), unnamed), &field, path.Key(name))...)
		}
	}
	inner := path.Item(fieldpath.Any)
	return slices.Concat(places, misfits(unnamed, othersOf(read), inner), misfits(itemsOf(written), itemsOf(read), inner))
}

func typesOf(s *props) []string {
	switch {
	case s.XIntOrString:
		return []string{"integer", "string"}
	case s.Type == "number":
		return []string{"integer", "number"}
	case s.Type == "":
		return []string{"array", "boolean", "integer", "number", "object", "string"}
	}
	return []string{s.Type}
}

// newChecks has the places with a new check, by the rule that an object which fails it would raise.
type newChecks map[string][]string

// find takes in matched whether an update can be matched with the old object down to here.
// Only then is an invalid value forgiven, and only while nothing within it changes.
func (n newChecks) find(today, next *props, path fieldpath.Path, matched bool) {
	if today == nil || next == nil {
		return
	}
	if checksMore(today, next) {
		rule := invalidObject
		if !matched || next.Type == "object" || next.Type == "array" {
			rule = uneditable.ID
		}
		n[rule] = append(n[rule], placeName(path))
	}
	for _, name := range slices.Sorted(maps.Keys(today.Properties)) {
		n.find(fieldOf(today, name), fieldOf(next, name), path.Key(name), matched)
	}
	n.find(othersOf(today), othersOf(next), path.Item(fieldpath.Any), matched)
	n.find(itemsOf(today), itemsOf(next), path.Item(fieldpath.Any), matched && ptr.Deref(next.XListType, "") == "map")
}

// checksMore reports whether next may refuse, at this very place, a value that today takes.
func checksMore(today, next *props) bool {
	newRule := func(rule apiextensionsv1.ValidationRule) bool {
		return !slices.ContainsFunc(today.XValidations, func(old apiextensionsv1.ValidationRule) bool { return old.Rule == rule.Rule })
	}
	newlyRequired := func(name string) bool {
		field := fieldOf(next, name)
		return !slices.Contains(today.Required, name) && (field == nil || field.Default == nil)
	}
	choiceGoes := func(choice apiextensionsv1.JSON) bool {
		return !slices.ContainsFunc(next.Enum, func(kept apiextensionsv1.JSON) bool { return string(kept.Raw) == string(choice.Raw) })
	}
	return slices.Contains([]bool{
		slices.ContainsFunc(next.XValidations, newRule), slices.ContainsFunc(next.Required, newlyRequired),
		len(next.Enum) > 0 && (len(today.Enum) == 0 || slices.ContainsFunc(today.Enum, choiceGoes)),
		isSetAnew(today.Pattern, next.Pattern), isSetAnew(today.Format, next.Format), isSetAnew(today.MultipleOf, next.MultipleOf),
		isSetAnew(today.AllOf, next.AllOf), isSetAnew(today.AnyOf, next.AnyOf), isSetAnew(today.OneOf, next.OneOf),
		isSetAnew(today.Not, next.Not),
		isSetAnew(today.ExclusiveMaximum, next.ExclusiveMaximum), isSetAnew(today.ExclusiveMinimum, next.ExclusiveMinimum),
		falls(today.Maximum, next.Maximum), falls(today.MaxLength, next.MaxLength),
		falls(today.MaxItems, next.MaxItems), falls(today.MaxProperties, next.MaxProperties),
		rises(today.Minimum, next.Minimum), rises(today.MinLength, next.MinLength),
		rises(today.MinItems, next.MinItems), rises(today.MinProperties, next.MinProperties),
	}, true)
}

func isSetAnew[T any](today, next T) bool {
	return !reflect.ValueOf(next).IsZero() && !reflect.DeepEqual(today, next)
}

func falls[T int64 | float64](today, next *T) bool {
	return next != nil && (today == nil || *next < *today)
}

func rises[T int64 | float64](today, next *T) bool {
	return next != nil && (today == nil || *next > *today)
}
