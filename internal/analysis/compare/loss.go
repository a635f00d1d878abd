package compare

import (
	"cmp"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// conversion is the way from one stored version of a resource to another, or to the same.
type conversion struct {
	// from and to are nil where no CRD describes them.
	from, to *schema.Version
	webhook  bool
	// hadWebhook is set if either store's CRD has one. Only a webhook changes a value that stays in its place.
	hadWebhook bool
	// converter is a CRD of either store that has a webhook and both versions, or nil.
	converter *schema.CRD
	// unread says why what is gone cannot be judged.
	unread string
}

func newConversion(before, after side) conversion {
	if after.resource.Type != report.Custom && after.resource.Type != report.Orphaned {
		return conversion{}
	}
	_, from := cluster.SplitAPIVersion(before.APIVersion)
	_, to := cluster.SplitAPIVersion(after.APIVersion)
	crd, err := after.resource.CRD()
	switch {
	case err != nil && after.resource.Type == report.Custom:
		return conversion{unread: "its CRD cannot be read: " + err.Error()}
	case (err != nil || crd.Version(to) == nil) && from == to:
		return conversion{}
	case err != nil || crd.Version(to) == nil:
		return conversion{unread: fmt.Sprintf("it moved to %s, which no CRD defines", after.APIVersion)}
	}
	c := conversion{from: crd.Version(from), to: crd.Version(to), webhook: crd.Webhook, hadWebhook: crd.Webhook}
	if err := c.to.Check(); err != nil {
		return conversion{unread: err.Error()}
	}
	if c.webhook && c.from != nil {
		c.converter = crd
	}
	if earlier, err := before.resource.CRD(); err == nil && earlier.Version(from) != nil {
		// A webhook is usually removed together with the version that needed it.
		c.webhook = c.webhook || c.from == nil && earlier.Webhook
		c.hadWebhook = c.hadWebhook || earlier.Webhook
		c.from = earlier.Version(from)
		if c.converter == nil && c.webhook && earlier.Webhook && earlier.Version(to) != nil {
			c.converter = earlier
		}
	}
	if c.from != nil && c.from.Check() != nil {
		c.from = nil
	}
	return c
}

func (c *conversion) listKeys(path fieldpath.Path) []string {
	if c.to == nil {
		return nil
	}
	return c.to.ListKeys(path)
}

// ordered goes by the old version, in which the list was written.
func (c *conversion) ordered(path fieldpath.Path) bool { return cmp.Or(c.from, c.to).Ordered(path) }

// prunes includes what the old schema already hid from readers: until the rewrite, etcd held it.
func (c *conversion) prunes(path fieldpath.Path) bool {
	return c.to != nil && !c.webhook && (!c.to.Defines(path) || c.from != nil && !c.from.Defines(path))
}

// pruningRule returns the audit's rule that finds such a field beforehand, or "".
func (c *conversion) pruningRule(path fieldpath.Path) string {
	switch {
	case c.from == nil || !c.prunes(path):
		return ""
	case c.from.Defines(path):
		return audit.LostOnRewrite
	}
	return audit.PrunedOnRead
}

// keeps reports whether the new schema has a place for a field. Where it merely preserves unknown
// fields, a webhook may well have moved one that the old schema declared.
func (c *conversion) keeps(path fieldpath.Path) bool {
	if c.to == nil || !c.to.Defines(path) {
		return false
	}
	return !c.webhook || c.to.Names(path) || c.from == nil || !c.from.Names(path)
}
