// Package crdtest makes seeded random CRDs, objects that several managers have written, and changes of those CRDs.
package crdtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Version is one version of a Release.
type Version struct {
	Name                              string
	Served, Status, Scale, Selectable bool
	spec                              *shape
	// replicas is the field of the spec that /scale sets.
	replicas string
}

// Release is one state of a CRD of Things, which have no namespace.
type Release struct {
	Group    string
	Versions []Version
	Storage  string
	// Changes names what made it from the first.
	Changes []string
}

// Name is the CRD's.
func (c Release) Name() string { return "things." + c.Group }

// Version returns the zero Version if there is none of this name.
func (c Release) Version(name string) Version {
	if i := slices.IndexFunc(c.Versions, func(v Version) bool { return v.Name == name }); i >= 0 {
		return c.Versions[i]
	}
	return Version{}
}

// Manifest returns the CRD.
func (c Release) Manifest() Object {
	var versions []any
	for _, v := range c.Versions {
		spec, number := v.spec.schema(), Object{"type": "integer"}
		// These stay out of the shape, so that the subresources always find them.
		for name, field := range (Object{"title": Object{"type": "string"}, "size": number, "count": number}) {
			spec["properties"].(Object)[name] = field
		}
		status := Object{"type": "object", "properties": Object{"size": number}}
		subresources := Object{}
		version := Object{"name": v.Name, "served": v.Served, "storage": v.Name == c.Storage, "subresources": subresources,
			"schema": Object{"openAPIV3Schema": Object{"type": "object", "properties": Object{"spec": spec, "status": status}}}}
		if v.Status {
			subresources["status"] = Object{}
		}
		if v.Scale {
			subresources["scale"] = Object{"specReplicasPath": ".spec." + v.replicas, "statusReplicasPath": ".status.size"}
		}
		if v.Selectable {
			version["selectableFields"] = []any{Object{"jsonPath": ".spec.title"}}
		}
		versions = append(versions, version)
	}
	return Object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": Object{"name": c.Name()},
		"spec": Object{"group": c.Group, "scope": "Cluster", "names": Object{"plural": "things", "kind": "Thing"}, "versions": versions},
	}
}

// mutated returns the next release, with one change.
func (c Release) mutated(r *rand.Rand) Release {
	c.Versions = slices.Clone(c.Versions)
	i := r.IntN(len(c.Versions))
	chosen, change := &c.Versions[i], ""
	switch roll := r.IntN(20); {
	case roll < 3:
		chosen.spec, change = chosen.spec.mutated(r)
		change += " in " + chosen.Name
	case roll < 12:
		var spec *shape
		spec, change = chosen.spec.mutated(r)
		for j := range c.Versions {
			c.Versions[j].spec = spec
		}
	case roll < 15:
		added := *chosen
		added.Name, added.Served = fmt.Sprint("v", 3+r.IntN(1000)), r.IntN(5) > 0
		added.spec, change = chosen.spec.mutated(r)
		change += " in the new " + added.Name
		if c.Versions = append(c.Versions, added); r.IntN(2) == 0 {
			c.Storage = added.Name
		}
	case roll == 15:
		c.Storage, change = chosen.Name, "storage at "+chosen.Name
	case roll == 16:
		chosen.Served, change = false, chosen.Name+" is not served"
	case roll == 17 && chosen.Name != c.Storage:
		change = chosen.Name + " goes"
		c.Versions = slices.Delete(c.Versions, i, i+1)
	case r.IntN(4) == 0:
		chosen.replicas, change = "count", "/scale moves in "+chosen.Name
	default:
		flag := pick(r, &chosen.Status, &chosen.Scale, &chosen.Selectable)
		*flag, change = !*flag, "a subresource or selector in "+chosen.Name
	}
	c.Changes = append(slices.Clip(c.Changes), change)
	return c
}

// Write is a manager's request: a server-side apply, or else a merge patch.
type Write struct {
	Name, Manager, Version, Subresource string
	Applies                             bool
	Body                                Object
}

// Case is a CRD's past, present and future.
type Case struct {
	// First is what the objects are written under. All its versions have one schema, and Today's have that too.
	First, Today, Next Release
	Names              []string
	Writes             []Write
	random             *rand.Rand
}

// New returns a case with this many objects.
func New(seed uint64, objects int) Case {
	r := rand.New(rand.NewPCG(seed, 0))
	v1 := Version{Name: "v1", Served: true, Status: r.IntN(4) > 0, Scale: r.IntN(2) == 0, Selectable: r.IntN(2) == 0,
		spec: newObject(r, 2), replicas: "size"}
	c := Case{First: Release{Group: fmt.Sprintf("seed%d.example.com", seed), Versions: []Version{v1}, Storage: "v1"}, random: r}
	if v2 := v1; r.IntN(3) > 0 {
		v2.Name = "v2"
		c.First.Versions, c.First.Storage = append(c.First.Versions, v2), pick(r, "v1", "v2")
	}
	c.Today = c.First
	c.Today.Storage = pick(r, c.First.Versions...).Name
	versions := map[string]string{}
	for _, manager := range []string{"gitops", "sidecar", "operator"} {
		versions[manager] = pick(r, c.First.Versions...).Name
	}
	for i := range objects {
		c.addObject(fmt.Sprint("t", i), versions)
	}
	return c.changed()
}

func (c *Case) addObject(name string, versions map[string]string) {
	r, v1 := c.random, c.First.Versions[0]
	c.Names = append(c.Names, name)
	apply := func(manager string, spec any) {
		body := Object{"apiVersion": c.First.Group + "/" + versions[manager], "kind": "Thing", "metadata": Object{"name": name}, "spec": spec}
		c.Writes = append(c.Writes, Write{Name: name, Manager: manager, Version: versions[manager], Applies: true, Body: body})
	}
	spec := v1.spec.value(r, "g").(Object)
	spec["title"], spec["size"], spec["count"] = "title0", int64(2), pick[int64](r, 2, 4)
	apply("gitops", spec)
	if shared := v1.spec.shared(r, "s"); shared != nil && r.IntN(4) > 0 {
		apply("sidecar", shared)
	}
	status := Write{Name: name, Manager: "operator", Version: versions["operator"], Body: Object{"status": Object{"size": int64(2)}}}
	if v1.Status {
		status.Subresource = "status"
	}
	if r.IntN(4) > 0 {
		c.Writes = append(c.Writes, status)
	}
}

func (c Case) changed() Case {
	c.Next = c.Today.mutated(c.random)
	for c.random.IntN(3) == 0 {
		c.Next = c.Next.mutated(c.random)
	}
	return c
}

// Later returns the case one release on, so that today's CRD may do harm already.
func (c Case) Later() Case {
	c.Today = c.Next
	return c.changed()
}
