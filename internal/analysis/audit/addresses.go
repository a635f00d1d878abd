package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// address is what the API server gives to one Service alone: a cluster IP, or a node port whatever its protocol.
type address struct {
	ip   netip.Addr
	port int32
}

func (a address) String() string {
	if a.port != 0 {
		return fmt.Sprintf("node port %d", a.port)
	}
	return "cluster IP " + a.ip.String()
}

func addressesOf(spec *corev1.ServiceSpec) (addresses []address) {
	add := func(a address) {
		if a != (address{}) && !slices.Contains(addresses, a) {
			addresses = append(addresses, a)
		}
	}
	for _, text := range append([]string{spec.ClusterIP}, spec.ClusterIPs...) {
		ip, _ := netip.ParseAddr(text) // a headless Service has "None"
		add(address{ip: ip})
	}
	add(address{port: spec.HealthCheckNodePort})
	for _, port := range spec.Ports {
		add(address{port: port.NodePort})
	}
	return addresses
}

func (r *Result) checkAddresses(ctx context.Context) error {
	services := r.cluster.Named("services")
	if !r.options.covers(services) {
		return nil
	}
	holders, secret := map[address][][]byte{}, false
	err := r.eachValue(ctx, services, func(entry cluster.Entry, value *decode.Value) {
		if service := typedValue[corev1.Service](value); service != nil {
			secret = secret || value.Encryption != nil && object.SecrecyOf(services, value) != object.Public
			for _, a := range addressesOf(&service.Spec) {
				holders[a] = append(holders[a], slices.Clone(entry.Key))
			}
		}
	})
	maps.DeleteFunc(holders, func(_ address, keys [][]byte) bool { return len(keys) == 1 })
	inOrder := func(a, b address) int { return cmp.Or(cmp.Compare(a.port, b.port), a.ip.Compare(b.ip)) }
	for _, a := range slices.SortedFunc(maps.Keys(holders), inOrder) {
		var names []string
		for _, key := range holders[a] {
			names = append(names, string(key[len(services.Folder):]))
		}
		what := a.String()
		if secret {
			what = "a hidden one"
		}
		cause := fmt.Sprintf("%s (%s)", what, report.Some(names, 3))
		for _, key := range holders[a] {
			r.note(cluster.Entry{Record: source.Record{Key: key}, Resource: services}, sharedAddress, cause)
		}
	}
	return err
}
