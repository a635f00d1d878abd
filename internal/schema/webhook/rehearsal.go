// Package webhook rehearses a storage migration on a CRD's conversion webhook. It calls the webhook
// as the API server would, at an address that the user names, and stores nothing.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/schema"
)

const (
	// DefaultTimeout is how long one call may take.
	DefaultTimeout = 10 * time.Second
	// A call has at most this many objects, and this many stored bytes unless it has only one.
	maxBatchObjects = 100
	maxBatchBytes   = 1 << 20
)

// Options say where the webhook is.
type Options struct {
	// Address is HOST:PORT. It is dialled in place of what the CRD names.
	Address string
	// Timeout is DefaultTimeout if zero.
	Timeout time.Duration
}

// Object is a stored object at another version than the storage version.
type Object struct {
	Key         string
	ModRevision int64
	Size        int
	Version     *schema.Version
	Stored      map[string]any
	// Hidden keeps all of the webhook's own words out of the results from then on.
	Hidden bool
}

// Trip is what a migration would make of an object. At most one of After, Refused and Unknown is set.
type Trip struct {
	Object
	// Before is the object as it is served at its version today, and Effect what that read did to it.
	Before map[string]any
	Effect schema.Effect
	// After is how it would be served at that same version, once it is migrated.
	After map[string]any
	// Invalid has what the storage version's schema would newly find wrong with it.
	Invalid []schema.Violation
	// Refused says why the API server could not convert it, and Unknown why that cannot be told.
	Refused, Unknown string
}

// Rehearsal takes one CRD's objects to the storage version and back. It is for one goroutine.
type Rehearsal struct {
	crd           *schema.CRD
	storage       *schema.Version
	transport     *transport
	reviewVersion string
	visit         func(Trip)

	waiting      []Trip
	waitingBytes int
	sentHidden   bool
	// silence is why the webhook gave no answer. It is not called again.
	silence error
}

// New prepares a rehearsal whose results go to visit, in order. It does not connect yet.
func New(crd *schema.CRD, options Options, visit func(Trip)) (*Rehearsal, error) {
	if err := CheckAddress(options.Address); err != nil {
		return nil, err
	}
	definition, err := crd.Brief()
	if err != nil {
		return nil, err
	}
	conversion := definition.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return nil, errors.New("the CRD names no conversion webhook")
	}
	versions := conversion.Webhook.ConversionReviewVersions
	known := slices.IndexFunc(versions, func(version string) bool { return version == "v1" || version == "v1beta1" })
	if known < 0 {
		return nil, errors.New("the CRD's conversionReviewVersions have neither v1 nor v1beta1")
	}
	r := &Rehearsal{crd: crd, storage: crd.Version(crd.StorageVersion), reviewVersion: versions[known], visit: visit}
	if r.transport, err = newTransport(conversion.Webhook.ClientConfig, options.Address, cmp.Or(options.Timeout, DefaultTimeout)); err != nil {
		return nil, err
	}
	return r, nil
}

// Add queues an object, and calls the webhook when a batch is full. It fails only if ctx has ended.
func (r *Rehearsal) Add(ctx context.Context, object Object) error {
	if len(r.waiting) == maxBatchObjects || r.waitingBytes+object.Size > maxBatchBytes {
		r.flush(ctx)
	}
	r.waiting, r.waitingBytes = append(r.waiting, Trip{Object: object}), r.waitingBytes+object.Size
	return ctx.Err()
}

// Finish sends what is queued, and closes the connection. It fails only if ctx has ended.
func (r *Rehearsal) Finish(ctx context.Context) error {
	r.flush(ctx)
	r.transport.client.CloseIdleConnections()
	return ctx.Err()
}

// leg is a trip under way, and the object as it stands.
type leg struct {
	*Trip
	object map[string]any
}

func (r *Rehearsal) flush(ctx context.Context) {
	var outward []leg
	for i := range r.waiting {
		trip := &r.waiting[i]
		var err error
		if trip.Before, trip.Effect, err = trip.Version.Read(trip.Stored); err != nil {
			trip.Unknown = "a read of it fails: " + err.Error()
			continue
		}
		(&unstructured.Unstructured{Object: trip.Before}).SetResourceVersion(strconv.FormatInt(trip.ModRevision, 10))
		outward, r.sentHidden = append(outward, leg{trip, trip.Before}), r.sentHidden || trip.Hidden
	}
	homeward := map[*schema.Version][]leg{}
	for _, l := range r.travel(ctx, outward, r.storage) {
		if migrated, err := r.store(ctx, l); err != nil {
			l.Unknown = err.Error()
		} else {
			homeward[l.Version] = append(homeward[l.Version], leg{l.Trip, migrated})
		}
	}
	for _, version := range r.crd.Versions {
		for _, l := range r.travel(ctx, homeward[version], version) {
			l.After = l.object
		}
	}
	for _, trip := range r.waiting {
		r.visit(trip)
	}
	r.waiting, r.waitingBytes = r.waiting[:0], 0
}

// travel converts and prunes objects, and returns those that arrive. The trips of the others say why not.
func (r *Rehearsal) travel(ctx context.Context, legs []leg, to *schema.Version) (arrived []leg) {
	var objects []map[string]any
	for _, l := range legs {
		objects = append(objects, l.object)
	}
	var results []converted
	if r.silence == nil && len(legs) > 0 {
		results, r.silence = r.convert(ctx, objects, to.Name)
	}
	for i, l := range legs {
		if r.silence != nil {
			l.Unknown = "the webhook was not heard: " + r.silence.Error()
			continue
		}
		result := results[i]
		// The error's path comes from the answer, where a value may have become a name.
		if result.refusal == "" && to.Prune(result.object) != nil {
			result.refusal = "it returns malformed metadata in an embedded resource"
		}
		switch {
		case result.refusal == "":
			arrived = append(arrived, leg{l.Trip, result.object})
		case to == r.storage || to.Served:
			l.Refused = "to " + to.Name + ": " + result.refusal
		default:
			l.Unknown = "the webhook does not convert back to " + to.Name + ", so nothing can be compared: " + result.refusal
		}
	}
	return arrived
}

// store returns a converted object as it would be read after its write, and notes what is newly invalid.
func (r *Rehearsal) store(ctx context.Context, l leg) (migrated map[string]any, err error) {
	if migrated, _, err = r.storage.Read(l.object); err != nil {
		return nil, errors.New("a read of it at the storage version fails")
	}
	if l.Invalid, err = r.storage.Validate(ctx, migrated); err != nil || len(l.Invalid) == 0 {
		return migrated, err
	}
	today, err := l.Version.Validate(ctx, l.Before)
	l.Invalid = slices.DeleteFunc(l.Invalid, func(v schema.Violation) bool { return slices.Contains(today, v) })
	if l.Hidden {
		for i, violation := range l.Invalid {
			l.Invalid[i].Path = r.storage.Declared(violation.Path)
		}
	}
	return migrated, err
}
