package cluster

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Distribution is what set a cluster up, and so decides how it is restored and how its keys change. It is empty if unknown.
type Distribution string

// The distributions.
const (
	K0s       Distribution = "k0s"
	K3s       Distribution = "k3s"
	KOps      Distribution = "kOps"
	Kubeadm   Distribution = "kubeadm"
	MicroK8s  Distribution = "MicroK8s"
	OpenShift Distribution = "OpenShift"
	RKE1      Distribution = "RKE1"
	RKE2      Distribution = "RKE2"
	Talos     Distribution = "Talos"
)

const talosKeys = "talos:v1:"

// NeedsToken reports whether a store has the bootstrap key of k3s or RKE2.
func NeedsToken(ctx context.Context, view source.View) (found bool, err error) {
	err = view.Scan(ctx, source.Query{Prefix: crypt.BootstrapFolder, KeysOnly: true}, source.Each(func(record source.Record) error {
		found = found || crypt.IsBootstrapKey(record.Key)
		return nil
	}))
	return found, err
}

// Distribution goes by the nodes, and by what each keeps for itself. CRDs tell nothing: one cluster may manage others.
func (c *Cluster) Distribution(ctx context.Context) (Distribution, error) {
	if c.Prefixes[0] == "/kubernetes.io" || slices.Contains(c.Prefixes, "/openshift.io") {
		return OpenShift, nil
	}
	if told, err := c.distributionOfNodes(ctx); told != "" || err != nil {
		return told, err
	}
	// A user of a live etcd may have no right to these keys.
	if bootstrapped, _ := NeedsToken(ctx, c.View); bootstrapped {
		if len(c.plane.etcds) > 0 || len(c.plane.apiServers) > 0 && c.plane.apiServers[0].binary != 0 {
			return RKE2, nil // k3s has no static Pods
		}
		return K3s, nil
	}
	if first, _, _ := source.First(ctx, c.View, source.Query{From: talosKeys, KeysOnly: true}); bytes.HasPrefix(first.Key, []byte(talosKeys)) {
		return Talos, nil
	}
	for _, mark := range []struct {
		key string
		of  Distribution
	}{
		{"/daemonsets/kube-system/kops-controller", KOps},
		{"/namespaces/k0s-autopilot", K0s},
		{"/configmaps/kube-system/kubeadm-config", Kubeadm},
	} {
		if _, found, err := source.Get(ctx, c.View, c.Prefixes[0]+mark.key); found || err != nil {
			return mark.of, err
		}
	}
	return "", nil
}

// distributionOfNodes asks a control-plane node, or else the first. Workers may run another system.
func (c *Cluster) distributionOfNodes(ctx context.Context) (Distribution, error) {
	var chosen source.Record
	err := c.View.Scan(ctx, source.Query{Prefix: c.Named("nodes").Folder}, source.Each(func(record source.Record) error {
		if chosen.Key == nil || bytes.Contains(record.Value, []byte("node-role.kubernetes.io/control-plane")) {
			chosen = record
		}
		return nil
	}))
	if err != nil || chosen.Key == nil {
		return "", err
	}
	node, _, _ := c.Decoder().Read(chosen.Key, chosen.Value).Object() // one that cannot be read tells nothing
	kubelet, _, _ := unstructured.NestedString(node, "status", "nodeInfo", "kubeletVersion")
	system, _, _ := unstructured.NestedString(node, "status", "nodeInfo", "osImage")
	labels, _, _ := unstructured.NestedStringMap(node, "metadata", "labels")
	annotations, _, _ := unstructured.NestedStringMap(node, "metadata", "annotations")
	switch {
	case strings.Contains(kubelet, "+k3s"):
		return K3s, nil
	case strings.Contains(kubelet, "+rke2"):
		return RKE2, nil
	case strings.Contains(kubelet, "+k0s"):
		return K0s, nil
	case annotations["rke.cattle.io/internal-ip"]+annotations["rke.cattle.io/external-ip"] != "":
		return RKE1, nil
	case strings.HasPrefix(system, "Talos"):
		return Talos, nil
	case labels["kops.k8s.io/instancegroup"] != "":
		return KOps, nil
	case labels["microk8s.io/cluster"] != "":
		return MicroK8s, nil
	}
	return "", nil
}
