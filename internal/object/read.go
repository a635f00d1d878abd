package object

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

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
	// Merged returns the stored object with the defaults set, so that it has every path above.
	Merged func() map[string]any
	// How ends the sentence "It is computed ...".
	How string
	// Caveat says why the cluster's own answer may differ.
	Caveat string
	// Whole is set if Served lacks nothing, even where the stored object is shown in part.
	Whole bool

	// masked is set if the object is hidden, or a default of it is.
	masked bool
}

// ErrNoSchema means that the served view cannot be worked out, because it comes from code that etcdscope does not have.
var ErrNoSchema = errors.New("etcdscope has neither a CRD nor Kubernetes' code to compute its served view")

const readFails = "the API server's read of it fails"

// HasServedView reports whether the object is of a sort that Read can compute.
func (o *Object) HasServedView() bool {
	return o.isBuiltin() || o.isCustom()
}

func (o *Object) isCustom() bool { return o.Resource != nil && o.Resource.Type == report.Custom }

// Read computes the served object at asVersion. With none, a custom resource stays at its stored version,
// and a built-in comes at the cluster's preferred one. Defaults are always those of the stored version.
func (o *Object) Read(asVersion string) (Read, error) {
	if o.isBuiltin() {
		return o.readBuiltin(asVersion)
	}
	version, err := o.Version()
	if err != nil {
		return Read{}, err
	}
	served, effect, err := new(schema.Walker).Read(version, o.stored, o.body)
	if err != nil {
		return Read{}, o.withoutQuotes(readFails, err)
	}
	if o.secrecy == Public && o.gainsSecret(served, effect) {
		withSecret := *o
		withSecret.secrecy = HoldsSecret
		o = &withSecret
	}
	read := o.newRead(effect)
	if o.Hidden() && o.secrecy == HoldsSecret {
		read.maskEffect()
	}
	if asVersion != "" && asVersion != version.Name {
		if served, err = o.convert(served, version, asVersion); err != nil {
			return Read{}, err
		}
	}
	read.Served, read.How = o.asServed(served), "from the CRD"
	return read, nil
}

// ServedAs returns an apiVersion at which the API server finds the object: the stored one of a custom object, if that is served.
func (o *Object) ServedAs() (apiVersion string, err error) {
	if o.isBuiltin() {
		if err := o.checkBuiltin(); err != nil {
			return "", err
		}
		return o.builtinVersion("")
	}
	version, err := o.Version()
	if err != nil || version.Served {
		return o.APIVersion, err
	}
	crd, err := o.Resource.CRD()
	if err != nil || crd.PreferredVersion() == "" {
		return "", cmp.Or(err, errors.New("its CRD serves no version"))
	}
	return crd.Group + "/" + crd.PreferredVersion(), nil
}

// ReadUnconverted is Read at the stored version, so that Served has the paths of the defaults.
func (o *Object) ReadUnconverted() (Read, error) {
	if o.isBuiltin() {
		return o.readBuiltin(o.APIVersion)
	}
	return o.Read("")
}

// gainsSecret reports whether the defaults add or complete a secret that may not be shown.
func (o *Object) gainsSecret(served map[string]any, effect schema.Effect) bool {
	isSecret := func(d schema.Default) bool { return isSecretDefault(d.Value) }
	return !o.revealed && len(effect.Defaulted) > 0 && (slices.ContainsFunc(effect.Defaulted, isSecret) || embedsSecret(served))
}

func (o *Object) newRead(effect schema.Effect) Read {
	read := Read{Pruned: effect.Pruned, masked: o.Hidden()}
	read.Merged = sync.OnceValue(func() map[string]any {
		merged := runtime.DeepCopyJSON(o.stored)
		effect.SetDefaults(merged)
		return o.mask(merged)
	})
	for _, defaulted := range effect.Defaulted {
		if read.masked {
			defaulted.Value = MaskDefault(defaulted.Value)
		}
		read.Defaulted = append(read.Defaulted, report.Default(defaulted))
	}
	return read
}

func (o *Object) asServed(served map[string]any) map[string]any {
	(&unstructured.Unstructured{Object: served}).SetResourceVersion(strconv.FormatInt(o.ModRevision, 10))
	return o.mask(served)
}

// Version returns the CRD's version that the object is stored at.
func (o *Object) Version() (*schema.Version, error) {
	switch {
	case o.Err != nil:
		return nil, o.Err
	case !o.isCustom():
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
	if export && o.Err == nil && o.exportsMask() {
		return ErrNeedsReveal
	}
	if asVersion == "" {
		return nil
	}
	if o.isBuiltin() && o.Err == nil {
		_, err := o.builtinVersion(asVersion)
		return err
	}
	version, err := o.Version()
	switch {
	case err == nil:
		// An empty object, so that a malformed one is no fault of the request.
		_, err = o.convert(map[string]any{"apiVersion": o.APIVersion, "kind": o.Resource.Kind, "metadata": map[string]any{}}, version, asVersion)
		return err
	case errors.Is(err, ErrNoSchema):
		return fault.Errorf("--view stored shows what etcd holds", "only a custom or a built-in resource can be converted")
	}
	return nil
}

// exportsMask reports whether a manifest of the object would have a mask in the place of a value.
func (o *Object) exportsMask() bool {
	if o.Hidden() || o.revealed || o.isBuiltin() {
		return o.Hidden()
	}
	version, err := o.Version()
	if err != nil || !version.HasDefaults() {
		return false
	}
	served, effect, _ := o.readForExport(version) // an object that cannot be read is exported as stored
	return o.gainsSecret(served, effect)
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
	return from.ServeAt(served, to)
}
