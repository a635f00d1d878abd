// Package query is the one way to ask a store about its objects.
//
// Names become resources through Choose, and a Selection says which of their objects are meant.
// Fetch returns those objects, and Visit goes through them without keeping them. Dependents finds
// what an object owns, and Deletion where its deletion began.
//
// Every answer carries a report.Coverage: what it needed and could not read. A question starts from
// Coverage below, adds a report.Gap for each thing that it could not read or try, and puts the result
// into its document's header. Its verdict is Coverage.Verdict(failed). No code above this package
// writes report.Unknown, or asks for itself whether a source is damaged.
package query

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/registry"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Coverage returns the gaps of any question about these resources, before a value is read:
// those of the source, and the resources that are in another etcd.
func Coverage(source report.Source, resources ...*cluster.Resource) report.Coverage {
	coverage := source.Coverage()
	if len(resources) > 0 {
		coverage = coverage.About(Names(resources)...)
	}
	for _, resource := range resources {
		if resource.Elsewhere {
			coverage = append(coverage, report.InAnotherEtcd(resource.Name))
		}
		if resource.MayBeElsewhere {
			why := "none is here, and an API server's Pod that cannot be read may send them to another etcd"
			coverage = append(coverage, report.Gap{Cause: report.Sealed, Resource: resource.Name, Why: why})
		}
	}
	return coverage
}

// Reader opens entries as objects, which are masked unless it was made with reveal. Each goroutine needs its own.
type Reader struct {
	decoder *decode.Decoder
	reveal  bool
}

// NewReader returns a reader with the cluster's keys.
func NewReader(c *cluster.Cluster, reveal bool) *Reader { return &Reader{c.Decoder(), reveal} }

// Open gives an entry's views.
func (r *Reader) Open(entry cluster.Entry) *object.Object {
	return object.Open(r.decoder, entry, r.reveal)
}

// Serve gives an entry as a client gets it at an apiVersion.
func (r *Reader) Serve(entry cluster.Entry, apiVersion string) (object.Served, error) {
	return object.Serve(r.decoder, entry, apiVersion, r.reveal)
}

// Served gives an entry at the version that kubectl shows, or its name alone if it cannot be read.
func (r *Reader) Served(entry cluster.Entry) object.Item {
	served, err := r.Serve(entry, registry.ServedVersion(entry.Resource))
	if err != nil {
		return object.NameSealed(&unstructured.Unstructured{}, entry)
	}
	return served.Item
}

// GapOf says why an object was not read, or not all of it.
func GapOf(o *object.Object) report.Gap {
	var resource string
	if o.Resource != nil {
		resource = o.Resource.Name
	}
	switch {
	case o.Encoding == decode.Encrypted:
		return report.NotOpened(resource)
	case o.Err != nil:
		return report.NotDecoded(resource)
	}
	return report.Gap{Cause: report.Unreadable, Resource: resource, Why: "could be read only in part"}
}

// Doubted is an error that says that something is not there, from a store that may only have missed it.
type Doubted struct {
	error
	Coverage report.Coverage
}

func (d Doubted) Unwrap() error { return d.error }

// missing completes such an error with the gaps, and with how far back the source reaches.
func missing(ctx context.Context, c *cluster.Cluster, notThere error, resources ...*cluster.Resource) error {
	described, err := c.Source(ctx)
	if err != nil {
		return err
	}
	if described.Reach != "" {
		notThere = fault.WithHint(notThere, fault.Hint(notThere)+"; "+described.Reach)
	}
	return Doubted{notThere, Coverage(described, resources...).AsShown()}
}
