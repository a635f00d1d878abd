package builtin

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/api/persistentvolumeclaim"
	"k8s.io/kubernetes/pkg/apis/core"
	netutils "k8s.io/utils/net"
)

// defaultOnRead does what two of kube-apiserver's registries do after a decode.
// Their own functions are not exported, and need a running storage.
func (s Server) defaultOnRead(internal runtime.Object) {
	switch object := internal.(type) {
	case *core.PersistentVolumeClaim:
		persistentvolumeclaim.NormalizeDataSources(&object.Spec)
	case *core.Service:
		s.completeService(&object.Spec)
	}
}

// completeService fills in the fields of dual-stack networking, which a Service from before 1.21 lacks.
func (s Server) completeService(spec *core.ServiceSpec) {
	if spec.ClusterIP != "" && len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if spec.Type == core.ServiceTypeExternalName {
		spec.InternalTrafficPolicy = nil
		return
	}
	if len(spec.IPFamilies) > 0 {
		return
	}
	spec.IPFamilies = s.families(spec)
	switch len(spec.IPFamilies) {
	case 1:
		spec.IPFamilyPolicy = new(core.IPFamilyPolicySingleStack)
	case 2:
		spec.IPFamilyPolicy = new(core.IPFamilyPolicyRequireDualStack)
	}
}

func (s Server) families(spec *core.ServiceSpec) (families []core.IPFamily) {
	switch headless := spec.ClusterIP == core.ClusterIPNone; {
	case headless && len(spec.Selector) == 0:
		// Its endpoints are made by hand, and can be of either family.
		return []core.IPFamily{family(s.IPv6), family(!s.IPv6)}
	case headless:
		return []core.IPFamily{family(s.IPv6)}
	}
	for _, address := range spec.ClusterIPs {
		families = append(families, family(netutils.IsIPv6String(address)))
	}
	return families
}

func family(ipv6 bool) core.IPFamily {
	if ipv6 {
		return core.IPv6Protocol
	}
	return core.IPv4Protocol
}
