package privilege

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/certificates"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
)

func holdingOf(c *cluster.Cluster, item object.Item) (h holding) {
	switch o := item.(type) {
	case *rbacv1.ClusterRole:
		if h = roleHolding(o.Rules); o.AggregationRule != nil {
			h.gathers = o.AggregationRule.String()
		}
	case *rbacv1.Role:
		return roleHolding(o.Rules)
	case *rbacv1.ClusterRoleBinding:
		return bindingHolding(c, "", o.RoleRef, o.Subjects)
	case *rbacv1.RoleBinding:
		return bindingHolding(c, o.Namespace, o.RoleRef, o.Subjects)
	case *corev1.Secret:
		h.addIf(o.Type == corev1.SecretTypeServiceAccountToken, "is a ServiceAccount's token that never expires", "")
		h.addIf(o.Type == corev1.SecretTypeBootstrapToken, "is a bootstrap token", "")
	case *certificatesv1.CertificateSigningRequest:
		h.addCertificate(o)
	case *admissionv1.MutatingWebhookConfiguration:
		for _, w := range o.Webhooks {
			h.addWebhook("lets a webhook see and change requests", w.ClientConfig, w.Rules)
			h.addUse(fmt.Sprint(w.NamespaceSelector, w.ObjectSelector, w.MatchConditions))
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, w := range o.Webhooks {
			h.addWebhook("lets a webhook see and refuse requests", w.ClientConfig, w.Rules)
			h.addUse(fmt.Sprint(w.NamespaceSelector, w.ObjectSelector, w.MatchConditions))
		}
	default:
		if spec := builtin.PodSpec(item); spec != nil {
			h.addPod(spec)
		}
	}
	return h
}

func (h *holding) addIf(applies bool, what, detail string) {
	if applies {
		h.powers = append(h.powers, power{what, detail})
	}
}

// addUse keeps a digest, since a command line may hold a password.
func (h *holding) addUse(use string) { h.use = fmt.Sprintf("%x", sha256.Sum256([]byte(h.use+use))) }

// nodeCapabilities lead out of a container.
var nodeCapabilities = []string{"ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_PTRACE", "SYS_RAWIO", "SYS_BOOT", "DAC_READ_SEARCH", "BPF"}

func (h *holding) addPod(spec *corev1.PodSpec) {
	h.addIf(spec.HostPID, "shares the node's processes", "")
	h.addIf(spec.HostIPC, "shares the node's IPC", "")
	h.addIf(spec.HostNetwork, "shares the node's network", "")
	for _, volume := range spec.Volumes {
		if volume.HostPath != nil {
			h.addIf(true, "mounts the node's files", volume.HostPath.Path)
		}
	}
	var code strings.Builder
	podutil.VisitContainers(spec, podutil.AllContainers, func(container *corev1.Container, _ podutil.ContainerType) bool {
		fmt.Fprintln(&code, container.Image, container.Command, container.Args)
		if security := container.SecurityContext; security != nil {
			h.addIf(security.Privileged != nil && *security.Privileged, "runs a privileged container", container.Name)
			h.addCapabilities(security.Capabilities)
		}
		return true
	})
	if h.powers != nil {
		h.addUse(code.String())
	}
}

func (h *holding) addCapabilities(capabilities *corev1.Capabilities) {
	if capabilities == nil {
		return
	}
	for _, added := range capabilities.Add {
		name := strings.TrimPrefix(strings.ToUpper(string(added)), "CAP_")
		h.addIf(slices.Contains(nodeCapabilities, name), "has a capability that reaches the node", name)
	}
}

func (h *holding) addCertificate(request *certificatesv1.CertificateSigningRequest) {
	forClient := strings.HasPrefix(request.Spec.SignerName, certificatesv1.KubeAPIServerClientSignerName)
	if !forClient && !slices.Contains(request.Spec.Usages, certificatesv1.UsageClientAuth) {
		return
	}
	subject := "its subject cannot be read"
	if parsed, err := certificates.ParseCSR(request.Spec.Request); err == nil {
		subject = parsed.Subject.String()
	}
	h.addIf(true, "asks for a client certificate", subject)
	for _, condition := range request.Status.Conditions {
		h.addIf(condition.Type == certificatesv1.CertificateApproved, "approves a client certificate", subject)
	}
	h.addIf(len(request.Status.Certificate) > 0, "issues a client certificate", subject)
}

func (h *holding) addWebhook(what string, client admissionv1.WebhookClientConfig, rules []admissionv1.RuleWithOperations) {
	var address string
	if client.Service != nil {
		address = "Service " + client.Service.Namespace + "/" + client.Service.Name
	} else if client.URL != nil {
		// The rest of a URL may be a token.
		if parsed, err := url.Parse(*client.URL); err == nil {
			address = parsed.Host
		}
	}
	client.CABundle = nil // it is renewed all the time
	h.addUse(client.String())
	var resources []string
	for _, rule := range rules {
		resources = append(resources, rule.Resources...)
		h.addUse(rule.String())
	}
	h.addIf(true, what, strings.Join(slices.Compact(slices.Sorted(slices.Values(resources))), " ")+" at "+address)
}
