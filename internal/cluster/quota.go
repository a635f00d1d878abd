package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
)

// DefaultQuota is etcd's --quota-backend-bytes when nobody sets it.
const DefaultQuota = 2 << 30

// QuotaOf returns the size at which the store stops taking writes, or 0 if it has none,
// and whether that is etcd's default for want of a known figure.
func (c *Cluster) QuotaOf(info source.Info) (bytes int64, assumed bool) {
	switch {
	case c.Quota > 0:
		return c.Quota, false
	case info.QuotaBytes > 0 || info.Type == source.Kine:
		return info.QuotaBytes, false
	}
	var quotas []int64
	for _, etcd := range c.plane.etcds {
		if quota, known := memberQuota(etcd); known && c.plane.holdsThisStore(etcd.Flags()) {
			quotas = append(quotas, quota)
		}
	}
	if len(quotas) == 0 {
		return DefaultQuota, true
	}
	// The first member to fill up stops them all. A negative figure switches a member's quota off.
	quotas = slices.DeleteFunc(quotas, func(quota int64) bool { return quota < 0 })
	if len(quotas) == 0 {
		return 0, false
	}
	return slices.Min(quotas), false
}

func memberQuota(etcd cmdline.Container) (bytes int64, known bool) {
	flags := etcd.Flags()
	// etcd ignores its flags and variables if it has a file.
	if _, hasFile := etcd.Variable("ETCD_CONFIG_FILE"); hasFile || flags["config-file"] != nil {
		return 0, false
	}
	text, set := etcd.Variable("ETCD_QUOTA_BACKEND_BYTES")
	if flags["quota-backend-bytes"] != nil {
		text, set = flags.Last("quota-backend-bytes"), true
	}
	if !set {
		return DefaultQuota, etcd.Name == "etcd" // any other container is a helper, or starts etcd in its own way
	}
	bytes, err := strconv.ParseInt(text, 0, 64)
	return cmp.Or(bytes, DefaultQuota), err == nil
}

// holdsThisStore tells a member of this etcd from one of another, such as that for events.
// A member often names itself otherwise than its clients do, so the port counts too.
func (p controlPlane) holdsThisStore(etcd cmdline.Flags) bool {
	// The last flag is that of kOps' etcd-manager.
	own := addresses(slices.Concat(etcd.List("listen-client-urls"), etcd.List("advertise-client-urls"), etcd.List("client-urls")))
	var here, all []string
	for _, server := range p.apiServers {
		here, all = append(here, server.storage.here...), append(all, server.storage.main...)
		for _, servers := range server.storage.overrides {
			all = append(all, servers...)
		}
	}
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	var samePort, isAnother bool
	for _, address := range own {
		if slices.Contains(here, address) && !strings.HasPrefix(address, "127.") {
			return true
		}
		isAnother = isAnother || slices.Contains(all, address) && !slices.Contains(here, address)
		samePort = samePort || slices.ContainsFunc(here, func(server string) bool { return port(server) == port(address) })
	}
	return !isAnother && (samePort || len(own) == 0 || len(here) == 0)
}
