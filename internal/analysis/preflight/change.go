package preflight

import (
	"cmp"
	"crypto/x509"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// change is the step from today's CRD to the next. It is safe for concurrent use.
type change struct {
	// today is nil for a new CRD, which may find objects that an earlier one left.
	today, next *schema.CRD
	// cluster and resource hold the objects.
	cluster  *cluster.Cluster
	resource *cluster.Resource
	root     *place
	// narrowed has the versions whose schema changes by more than new fields.
	narrowed map[string]bool
	// newDefaults is set if one of those new fields has a default.
	newDefaults bool
	sameWebhook bool
	// onlyRewrite tries the migration in place of the everyday requests.
	onlyRewrite bool
}

// untouched reports whether the apply leaves a CRD's spec as it is.
func untouched(today, next *schema.CRD) bool {
	if today == nil {
		return false
	}
	a, errToday := today.V1()
	b, errNext := next.V1()
	return errToday == nil && errNext == nil && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}

func newChange(from *cluster.Cluster, resource *cluster.Resource, today, next *schema.CRD) (*change, error) {
	c := &change{today: today, next: next, cluster: from, resource: resource, narrowed: map[string]bool{}}
	c.sameWebhook = today != nil && today.Webhook && next.Webhook && sameWebhook(today, next)
	var tree treeBuilder
	sides, err := sidesOf(next)
	if err != nil {
		return nil, err
	}
	old, err := sidesOf(today)
	if err != nil {
		return nil, err
	}
	sides = append(sides, old...)
	for i, v := range next.Versions {
		// A version with no counterpart is held against nothing, so all its rules are new.
		was := len(sides)
		if baseline := c.baseline(v); baseline != nil {
			was = len(next.Versions) + slices.Index(today.Versions, baseline)
		} else {
			sides = append(sides, side{})
		}
		tree.pairs = append(tree.pairs, pair{was, i})
		if today != nil && today.Version(v.Name) != nil {
			c.narrowed[v.Name] = !c.widens(old[slices.Index(today.Versions, today.Version(v.Name))].schema, sides[i].schema)
		}
	}
	c.root = tree.build(sides, false)
	c.markSubresources()
	return c, nil
}

func sidesOf(crd *schema.CRD) (sides []side, err error) {
	if crd == nil {
		return nil, nil
	}
	definition, err := crd.V1()
	if err != nil {
		return nil, err
	}
	for _, v := range definition.Spec.Versions {
		s := side{keepsAll: definition.Spec.PreserveUnknownFields}
		if v.Schema != nil {
			s.schema = v.Schema.OpenAPIV3Schema
		}
		sides = append(sides, s)
	}
	return sides, nil
}

// baseline returns the version that the clients of a next version use today, or nil if there is none.
func (c *change) baseline(v *schema.Version) *schema.Version {
	if c.today == nil {
		return nil
	}
	if same := c.today.Version(v.Name); same != nil && same.Served {
		return same
	}
	return c.today.Version(c.today.PreferredVersion())
}

// markSubresources makes the places count that the subresources use, where those are not the same in all versions.
func (c *change) markSubresources() {
	var all []apiextensionsv1.CustomResourceSubresources
	for _, v := range slices.Concat(cmp.Or(c.today, c.next).Versions, c.next.Versions) {
		all = append(all, subresourcesOf(v))
	}
	for _, s := range all {
		if (s.Status == nil) != (all[0].Status == nil) {
			c.root.mark(".status").differs = true
		}
		differs := slices.ContainsFunc(all, func(other apiextensionsv1.CustomResourceSubresources) bool {
			return !reflect.DeepEqual(s.Scale, other.Scale)
		})
		if s.Scale == nil || !differs {
			continue
		}
		c.root.mark(s.Scale.SpecReplicasPath).exact = true
		c.root.mark(s.Scale.StatusReplicasPath).exact = true
		if s.Scale.LabelSelectorPath != nil {
			c.root.mark(*s.Scale.LabelSelectorPath).exact = true
		}
	}
}

func subresourcesOf(v *schema.Version) apiextensionsv1.CustomResourceSubresources {
	return *cmp.Or(v.Spec().Subresources, &apiextensionsv1.CustomResourceSubresources{})
}

// widens reports whether next only adds fields to today.
func (c *change) widens(today, next *props) bool {
	if today == nil || next == nil {
		return today == next
	}
	if !reflect.DeepEqual(keywordsOf(today), keywordsOf(next)) {
		return false
	}
	for name := range today.Properties {
		if !c.widens(fieldOf(today, name), fieldOf(next, name)) {
			return false
		}
	}
	for name, field := range next.Properties {
		if fieldOf(today, name) == nil {
			c.newDefaults = c.newDefaults || field.Default != nil
			// Where any field is kept, an object may have this one already.
			if keepsAnyField(today) && !reflect.DeepEqual(keywordsOf(&field), anyValue) {
				return false
			}
		}
	}
	return c.widens(itemsOf(today), itemsOf(next)) && c.widens(othersOf(today), othersOf(next))
}

// needsWebhookAnew reports whether the verdict on a request hangs on the next CRD's webhook.
// It does not if the webhook has the same work today, and the schemas on the way at most gain fields.
func (c *change) needsWebhookAnew(p probe, stored string) bool {
	if !c.sameWebhook || p.today.Version != p.next.Version {
		return true
	}
	storage, writes := c.next.StorageVersion, p.kind != read
	switch {
	case c.narrowed[p.next.Version]:
		return true
	case c.narrowed[stored] && !c.next.Version(stored).Served:
		// No request shows it without the webhook.
		return true
	case writes && storage != stored && (storage != c.today.StorageVersion || c.narrowed[storage]):
		return true
	case writes && storage != c.today.StorageVersion && storage != p.next.Version:
		return true
	case p.kind == serverSideApply:
		// It converts the object to the version of each manager.
		return c.newDefaults || slices.ContainsFunc(c.next.Versions, func(v *schema.Version) bool { return c.narrowed[v.Name] })
	}
	return false
}

// sameWebhook takes one caBundle for another, since a release renews it together with the webhook's certificate.
func sameWebhook(today, next *schema.CRD) bool {
	var webhooks []*apiextensionsv1.WebhookConversion
	for _, crd := range []*schema.CRD{today, next} {
		brief, err := crd.Brief()
		if err != nil || brief.Spec.Conversion.Webhook == nil || brief.Spec.Conversion.Webhook.ClientConfig == nil {
			return false
		}
		webhook := brief.Spec.Conversion.Webhook.DeepCopy()
		if x509.NewCertPool().AppendCertsFromPEM(webhook.ClientConfig.CABundle) {
			webhook.ClientConfig.CABundle = []byte("some certificate")
		}
		webhooks = append(webhooks, webhook)
	}
	return reflect.DeepEqual(webhooks[0], webhooks[1])
}
