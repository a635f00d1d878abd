package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	crdFolder        = "/apiextensions.k8s.io/customresourcedefinitions/"
	apiServiceFolder = "/apiregistration.k8s.io/apiservices/"
	namespacesFolder = "/namespaces/"
)

// directory knows a cluster's resources: the built-in ones from the start, the custom ones
// once they are needed, and any other when a walk first meets one of its objects.
type directory struct {
	cluster  *Cluster
	proposed []*schema.CRD

	mu        sync.Mutex
	loaded    bool
	byFolder  map[string]*Resource
	byName    map[string]*Resource
	delegated map[string]bool // groups whose APIService names a Service
	last      *Resource       // keys come in order, so the next one is nearly always here too
	decoder   *decode.Decoder
}

func newDirectory(c *Cluster, proposed []*schema.CRD) *directory {
	d := &directory{
		cluster: c, proposed: proposed, decoder: c.Decoder(),
		byFolder: map[string]*Resource{}, byName: map[string]*Resource{}, delegated: map[string]bool{},
	}
	for _, b := range builtinsByFolder() {
		d.add(c.servers.describe(&Resource{
			Name: b.Name(), Group: b.Group, Plural: b.Plural, Singular: b.Singular, Kind: b.Kind, ShortNames: b.ShortNames,
			Type: report.Builtin, Folder: c.Prefixes[0] + "/" + b.Folder + "/", Namespaced: b.Namespaced, Internal: b.Internal,
		}))
	}
	return d
}

func (d *directory) add(r *Resource) *Resource {
	if taken := d.byName[r.Name]; taken != nil && taken.Folder != r.Folder {
		r.Name += "@" + r.Folder
	}
	r.Elsewhere, r.NoBytes = d.cluster.plane.keepsElsewhere(r), d.cluster.NoBytes
	r.MayBeElsewhere = !r.Elsewhere && d.cluster.plane.absent[r.Name]
	d.byFolder[r.Folder], d.byName[r.Name] = r, r
	return r
}

// load reads the CRDs and APIServices. The caller holds the lock.
func (d *directory) load(ctx context.Context) error {
	if d.loaded {
		return nil
	}
	home, view := d.cluster.Prefixes[0], d.cluster.View
	err := view.Scan(ctx, source.Query{Prefix: home + crdFolder}, source.Each(func(record source.Record) error {
		crd, err := parseCRD(d.decoder.Read(record.Key, record.Value))
		d.addCustom(string(record.Key[len(home+crdFolder):]), crd, err)
		return nil
	}))
	if err != nil {
		return err
	}
	for _, crd := range d.proposed {
		d.addCustom(crd.Name, crd, nil)
	}
	if d.loaded = d.cluster.ThroughAPI; d.loaded {
		return nil // aggregated APIs are not read
	}
	err = view.Scan(ctx, source.Query{Prefix: home + apiServiceFolder}, source.Each(func(record source.Record) error {
		// An unreadable APIService is a finding of its own; here it only delegates nothing.
		object, _, _ := d.decoder.Peek(record.Key, record.Value).Object()
		if service, _, _ := unstructured.NestedString(object, "spec", "service", "name"); service != "" {
			group, _, _ := unstructured.NestedString(object, "spec", "group")
			d.delegated[group] = true
		}
		return nil
	}))
	d.loaded = err == nil
	return err
}

func parseCRD(value *decode.Value) (*schema.CRD, error) {
	switch {
	case value.Sealed != "":
		return nil, errors.New("it is encrypted: " + value.Sealed)
	case value.Err != nil:
		return nil, value.Err
	}
	if value.Encryption == nil {
		return schema.Parse(value.Document()) // the record's own bytes, which last as long as the store
	}
	return schema.Parse(slices.Clone(value.Document()))
}

// addCustom goes by the name in the CRD's key, which survives damage to its value.
func (d *directory) addCustom(name string, crd *schema.CRD, err error) {
	plural, group, ok := strings.Cut(name, ".")
	if !ok || strings.Contains(name, "/") {
		return
	}
	r := &Resource{Name: name, Group: group, Plural: plural, Type: report.Custom, crd: crd, crdErr: err, Namespaced: true}
	r.Folder = fmt.Sprintf("%s/%s/%s/", d.cluster.Prefixes[0], group, plural)
	switch {
	case err != nil:
	case crd.Plural != plural || crd.Group != group:
		r.crdErr = fmt.Errorf("it defines %s.%s, which is not its name", crd.Plural, crd.Group)
	default:
		r.Singular, r.Kind, r.ShortNames, r.Namespaced = crd.Singular, crd.Kind, crd.ShortNames, crd.Namespaced
	}
	if taken := d.byFolder[r.Folder]; taken == nil || taken.Type == report.Custom {
		d.add(r)
	}
}

// Locate pairs records with their resources.
func (c *Cluster) Locate(ctx context.Context, records ...source.Record) ([]Entry, error) {
	d := c.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.load(ctx); err != nil {
		return nil, err
	}
	entries := make([]Entry, len(records))
	for i, record := range records {
		resource, err := d.locate(record)
		if err != nil {
			return nil, err
		}
		entries[i] = Entry{record, resource}
	}
	return entries, nil
}

func (d *directory) locate(record source.Record) (*Resource, error) {
	key := record.Key
	if r := d.last; r != nil && len(key) >= len(r.Folder) && string(key[:len(r.Folder)]) == r.Folder {
		return r, nil
	}
	for i, b := range key {
		if b != '/' {
			continue
		}
		if r := d.byFolder[string(key[:i+1])]; r != nil {
			d.last = r
			return r, nil
		}
	}
	for _, prefix := range d.cluster.Prefixes {
		if strings.HasPrefix(string(key), prefix+"/") {
			return d.discover(prefix, string(key), d.decoder.Peek(key, record.Value))
		}
	}
	return nil, nil
}

// Known returns the built-in and custom resources, and any other that a walk has met, by name.
func (c *Cluster) Known(ctx context.Context) ([]*Resource, error) {
	d := c.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.load(ctx); err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(d.byName), func(a, b *Resource) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// Named returns the known resource with this full name, or nil. Built-in ones are always known.
func (c *Cluster) Named(name string) *Resource {
	d := c.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byName[name]
}

// All returns Known after looking into every folder of the store.
func (c *Cluster) All(ctx context.Context) ([]*Resource, error) {
	if c.ThroughAPI {
		return c.Known(ctx)
	}
	for _, prefix := range c.Prefixes {
		err := c.hop(ctx, prefix+"/", func(record source.Record) (string, error) {
			entries, err := c.Locate(ctx, record)
			if err != nil || entries[0].Resource == nil {
				return "", err
			}
			return entries[0].Resource.Folder, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return c.Known(ctx)
}
