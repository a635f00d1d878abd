package object

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
)

func (o *Object) isBuiltin() bool {
	return o.Resource != nil && o.Resource.Type == report.Builtin && !o.Resource.Internal
}

func (o *Object) checkBuiltin() error {
	if o.Err == nil && o.plain == nil {
		return fmt.Errorf("it is no %s, so the API server cannot serve it", o.Resource.Kind)
	}
	return o.Err
}

// builtinObject is not masked.
func (o *Object) builtinObject() (*builtin.Object, error) {
	if err := o.checkBuiltin(); err != nil {
		return nil, err
	}
	read, err := o.Resource.Server.Read(o.plain)
	if errors.Is(err, builtin.ErrNoType) {
		return nil, noType{o.APIVersion, o.Kind}
	}
	return read, err
}

// noType is the ErrNoSchema of a built-in.
type noType struct{ apiVersion, kind string }

func (e noType) Error() string {
	return fmt.Sprintf("Kubernetes %s has no type for %s %s, and cannot serve it", catalog.Newest, e.apiVersion, e.kind)
}

func (noType) Is(target error) bool { return target == ErrNoSchema }

func (o *Object) readBuiltin(asVersion string) (Read, error) {
	object, err := o.builtinObject()
	if err != nil {
		return Read{}, err
	}
	apiVersion, err := o.builtinVersion(asVersion)
	if err != nil {
		return Read{}, err
	}
	effect, err := object.Effect()
	if err != nil {
		return Read{}, err
	}
	served, err := object.Served(apiVersion)
	if err != nil {
		return Read{}, err
	}
	read := o.newRead(effect)
	if o.Hidden() {
		read.maskEffect()
	}
	read.Served, read.How = o.asServed(served), "by Kubernetes "+catalog.Newest.String()
	// Our own release drops the protobuf fields that we lack. Any other, older too, may serve them.
	read.Whole = o.Resource.Release.Releases == catalog.Only(catalog.Newest) && (o.regular || !o.Hidden())
	uncertain, err := object.Uncertain()
	if o.Hidden() {
		uncertain = slices.DeleteFunc(uncertain, read.hides)
	}
	read.Caveat = uncertainDefaults(o.Resource, uncertain)
	return read, err
}

// uncertainDefaults is the caveat for these fields, or "" if there are none.
func uncertainDefaults(resource *cluster.Resource, fields []fieldpath.Path) string {
	if len(fields) == 0 {
		return ""
	}
	var names []string
	for _, at := range fields {
		names = append(names, at.String())
	}
	return fmt.Sprintf("it is uncertain whether this cluster (release %s) adds %s", resource.Release.Releases, report.Some(names, 8))
}

func (r *Read) hides(at fieldpath.Path) bool {
	_, shown := at.In(r.Merged())
	return !shown
}

// maskEffect keeps only what the masked object shows. A default can be a copy of another field, or a part of a Secret.
func (r *Read) maskEffect() {
	r.Pruned = slices.DeleteFunc(r.Pruned, r.hides)
	r.Defaulted = slices.DeleteFunc(r.Defaulted, func(d report.Default) bool { return r.hides(d.Path) })
	for i := range r.Defaulted {
		value, _ := r.Defaulted[i].Path.In(r.Merged())
		r.Defaulted[i].Value, _ = json.Marshal(value, json.Deterministic(true)) // it was decoded from JSON
	}
}

// builtinVersion returns the apiVersion that "v1" or "apps/v1" stands for. "" is the one that kubectl would get.
func (o *Object) builtinVersion(spelled string) (string, error) {
	var known []string
	for _, v := range catalog.Versions(o.Resource.Kind) {
		if v.DecodedBy(catalog.Newest) {
			known = append(known, v.APIVersion)
		}
	}
	for _, apiVersion := range slices.Concat(o.Resource.ServedAs, known) {
		if slices.Contains(known, apiVersion) && (spelled == "" || spelled == apiVersion || spelled == path.Base(apiVersion)) {
			return apiVersion, nil
		}
	}
	if known == nil {
		return "", fault.WithHint(noType{o.APIVersion, o.Kind}, "--view stored shows what etcd holds")
	}
	return "", fault.Errorf("its versions are "+report.Some(known, 8),
		"Kubernetes %s has no version %s of %s", catalog.Newest, spelled, o.Resource.Name)
}
