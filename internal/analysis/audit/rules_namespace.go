package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Termination is what a namespace that is being deleted says about itself.
type Termination struct {
	Namespace string
	// Cause has the messages of its true conditions.
	Cause string
	// Blocked is set for a cause that waiting does not remove.
	Blocked bool
}

// namespacePatience is how long a namespace may wait for its content. Pods get 30 seconds by default.
const namespacePatience = 10 * time.Minute

var namespaceRules = []Rule{{
	ID: "stuck-namespace", Severity: report.Error, Section: report.BrokenNow,
	Raised:  "A namespace that is Terminating, and whose conditions name a failed request, or another cause for over 10 minutes.",
	object:  func(s subject, p *Profile) bool { return s.audit.namespaceStuck(p) },
	cause:   terminationCause,
	explain: explainTermination("is stuck in Terminating"),
}, {
	ID: "terminating-namespace", Severity: report.Warning, Section: report.BeingDeleted,
	Raised:  "Any other namespace that is Terminating.",
	object:  func(s subject, p *Profile) bool { return p.Termination.Namespace != "" && !s.audit.namespaceStuck(p) },
	cause:   terminationCause,
	explain: explainTermination("is Terminating"),
}}

func (r *Result) namespaceStuck(p *Profile) bool {
	return p.Termination.Blocked || p.Termination.Cause != "" && r.clock.Since(p.Deleted) > namespacePatience
}

func terminationCause(p *Profile) string {
	return cmp.Or(p.Termination.Cause, "its conditions name no cause")
}

func explainTermination(state string) func(subject, Selection) (string, report.Text) {
	return func(s subject, matched Selection) (string, report.Text) {
		return s.distinct(matched, func(p *Profile) string {
				return fmt.Sprintf("namespace %s %s (%s)", p.Termination.Namespace, state, terminationCause(p))
			}),
			report.Textf("if the deletion is meant, repair or remove what its conditions name: all in it then goes for good. "+
				"Removing the namespace's finalizer by hand leaves its objects in etcd. `%s` lists them",
				s.audit.command("ls").With("--namespace="+matched.Profiles[0].Termination.Namespace))
	}
}

func readTermination(value *decode.Value, name []byte) Termination {
	t := Termination{Namespace: string(name)}
	var namespace corev1.Namespace
	object, _, err := value.Object()
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(object, &namespace) != nil {
		return t
	}
	var causes []string
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			causes = append(causes, cmp.Or(condition.Message, condition.Reason, string(condition.Type)))
			t.Blocked = t.Blocked || blocks(condition)
		}
	}
	t.Cause = strings.Join(causes, "; ")
	return t
}

func blocks(condition corev1.NamespaceCondition) bool {
	if condition.Type == corev1.NamespaceDeletionContentFailure {
		// The controller also reports this while Pods are still shutting down.
		return !strings.Contains(condition.Message, "unexpected items still remain")
	}
	return condition.Type == corev1.NamespaceDeletionDiscoveryFailure || condition.Type == corev1.NamespaceDeletionGVParsingFailure
}
