package object

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Read is what the API server makes of a stored object.
type Read struct {
	Served    map[string]any
	Defaulted []report.Default
	Pruned    []fieldpath.Path
	// Merged is the stored object with the defaults set, so that it has every path above.
	Merged map[string]any
}

// ErrNoSchema means that the served view cannot be worked out, because it comes from code
// in an API server and not from a CRD.
var ErrNoSchema = errors.New("only a custom resource's defaults can be computed")

// Read computes the served object from the CRD, at the stored version or at asVersion.
func (o *Object) Read(asVersion string) (Read, error) {
	version, err := o.Version()
	if err != nil {
		return Read{}, err
	}
	served, effect, err := version.Read(o.stored)
	if err != nil {
		return Read{}, o.withoutQuotes("the API server's read of it fails", err)
	}
	read := Read{Pruned: effect.Pruned, Merged: o.mask(merge(o.stored, served, effect))}
	for _, defaulted := range effect.Defaulted {
		read.Defaulted = append(read.Defaulted, report.Default(defaulted))
	}
	if asVersion != "" {
		if served, err = o.convert(served, version, asVersion); err != nil {
			return Read{}, err
		}
	}
	(&unstructured.Unstructured{Object: served}).SetResourceVersion(strconv.FormatInt(o.ModRevision, 10))
	read.Served = o.mask(served)
	return read, nil
}

// merge returns a copy of stored with each defaulted path set as it is in served.
func merge(stored, served map[string]any, effect schema.Effect) map[string]any {
	merged := runtime.DeepCopyJSON(stored)
	for _, defaulted := range effect.Defaulted {
		value, _ := defaulted.Path.In(served)
		defaulted.Path.Set(merged, runtime.DeepCopyJSONValue(value))
	}
	return merged
}

// Version returns the CRD's version that the object is stored at.
func (o *Object) Version() (*schema.Version, error) {
	switch {
	case o.Err != nil:
		return nil, o.Err
	case o.Resource == nil || o.Resource.Type != report.Custom:
		return nil, ErrNoSchema
	}
	crd, err := o.Resource.CRD()
	if err != nil {
		return nil, fmt.Errorf("its CRD cannot be read: %w", err)
	}
	apiVersion, _, _ := unstructured.NestedString(o.stored, "apiVersion")
	if group, name := cluster.SplitAPIVersion(apiVersion); group == crd.Group && crd.Version(name) != nil {
		return crd.Version(name), nil
	}
	return nil, fault.Errorf("--view stored shows what etcd holds", "it is stored as %s, which its CRD does not define, so the API server cannot serve it", apiVersion)
}

// Refusal says why the object may not be exported or converted. That is a fault of the request,
// unlike an object that cannot be read.
func (o *Object) Refusal(export bool, asVersion string) error {
	if export && o.Hidden() && o.Err == nil {
		return ErrNeedsReveal
	}
	if asVersion == "" {
		return nil
	}
	version, err := o.Version()
	switch {
	case err == nil:
		_, err = o.convert(o.stored, version, asVersion)
		return err
	case errors.Is(err, ErrNoSchema):
		return fault.Errorf("--view stored shows what etcd holds", "only a custom resource can be converted")
	}
	return nil
}

func (o *Object) convert(served map[string]any, from *schema.Version, name string) (map[string]any, error) {
	crd, err := o.Resource.CRD()
	if err != nil {
		return nil, err
	}
	to := crd.Version(name)
	if to == nil {
		var names []string
		for _, version := range crd.Versions {
			names = append(names, version.Name)
		}
		return nil, fault.Errorf("its versions are "+strings.Join(names, ", "), "%s has no version %s", crd.Name, name)
	}
	converted, _, err := from.Convert(served, to)
	return converted, err
}
