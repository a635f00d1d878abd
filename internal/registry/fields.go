package registry

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/batch"
	"k8s.io/kubernetes/pkg/apis/certificates"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/resource"
	"k8s.io/utils/ptr"

	"github.com/etcdscope/etcdscope/internal/builtin"
)

// builtinFields gives the fields that a selector can name, besides those of the metadata. Upstream's own
// functions would bring in its whole storage layer and the kubelet's client; a test holds these equal to them.
func builtinFields(typed runtime.Object) fields.Set {
	internal, _ := builtin.Scheme().UnsafeConvertToVersion(typed, runtime.InternalGroupVersioner) // it was converted from that
	switch o := internal.(type) {
	case *core.Pod:
		set := fields.Set{
			"spec.nodeName": o.Spec.NodeName, "spec.restartPolicy": string(o.Spec.RestartPolicy), "spec.schedulerName": o.Spec.SchedulerName,
			"spec.serviceAccountName": o.Spec.ServiceAccountName, "spec.hostNetwork": fmt.Sprint(o.Spec.HostNetwork),
			"status.phase": string(o.Status.Phase), "status.nominatedNodeName": o.Status.NominatedNodeName, "status.podIP": "",
		}
		if len(o.Status.PodIPs) > 0 {
			set["status.podIP"] = o.Status.PodIPs[0].IP
		}
		return set
	case *core.Event:
		about := o.InvolvedObject
		return fields.Set{
			"involvedObject.kind": about.Kind, "involvedObject.namespace": about.Namespace, "involvedObject.name": about.Name,
			"involvedObject.uid": string(about.UID), "involvedObject.apiVersion": about.APIVersion,
			"involvedObject.resourceVersion": about.ResourceVersion, "involvedObject.fieldPath": about.FieldPath,
			"reason": o.Reason, "type": o.Type, "reportingComponent": o.ReportingController, "source": cmp.Or(o.Source.Component, o.ReportingController),
		}
	case *core.Namespace:
		return fields.Set{"status.phase": string(o.Status.Phase), "name": o.Name}
	case *core.Node:
		return fields.Set{"spec.unschedulable": fmt.Sprint(o.Spec.Unschedulable)}
	case *core.ReplicationController:
		return fields.Set{"status.replicas": fmt.Sprint(o.Status.Replicas)}
	case *core.Secret:
		return fields.Set{"type": string(o.Type)}
	case *core.Service:
		return fields.Set{"spec.clusterIP": o.Spec.ClusterIP, "spec.type": string(o.Spec.Type)}
	case *batch.Job:
		return fields.Set{"status.successful": fmt.Sprint(o.Status.Succeeded)}
	case *certificates.CertificateSigningRequest:
		return fields.Set{"spec.signerName": o.Spec.SignerName}
	case *certificates.ClusterTrustBundle:
		return fields.Set{"spec.signerName": o.Spec.SignerName}
	case *certificates.PodCertificateRequest:
		return fields.Set{"spec.signerName": o.Spec.SignerName, "spec.podName": o.Spec.PodName, "spec.nodeName": string(o.Spec.NodeName)}
	case *resource.ResourceSlice:
		return fields.Set{"spec.nodeName": ptr.Deref(o.Spec.NodeName, ""), "spec.driver": o.Spec.Driver, "spec.pool.name": o.Spec.Pool.Name}
	}
	return nil
}
