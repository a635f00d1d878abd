//go:build e2e

package appliers

import (
	"fmt"
	"strings"
)

// policy is a policy and its binding, both of this name. spec and binding are more fields of those.
func policy(name, rule, spec, binding string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME-%[1]s}
spec: {matchConstraints: {resourceRules: [{%s}]}, %s}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME-%[1]s}
spec: {policyName: NAME-%[1]s, %[4]s}
`, name, rule, spec, binding)
}

func (s *scene) policiesJudge() {
	const (
		onCRDs    = `apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: ["*"]`
		deny      = "validationActions: [Deny]"
		never     = "validations: [{expression: 'false'}]"
		sameTrack = "object.metadata.labels.track == oldObject.metadata.labels.track"
		byParam   = "paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: 'object.metadata.labels.track == params.data.track'}]"
		isAdmin   = `request.userInfo.username == "admin"`
	)
	validates := func(expression string) string { return "validations: [{expression: '" + expression + "'}]" }
	param := func(name, missing string) string {
		return fmt.Sprintf("%s, paramRef: {namespace: default, name: %s, parameterNotFoundAction: %s}", deny, name, missing)
	}
	cases := []struct {
		kind, spec, binding string
		// verdict is preflight's exit status, and server that of the administrator's kubectl.
		verdict, server int
	}{
		{"Denied", validates(sameTrack), deny, 3, 1},
		{"Allowed", validates("!(" + sameTrack + ")"), deny, 0, 0},
		{"Warned", never, "validationActions: [Warn, Audit]", 0, 0},
		{"Unmatched", never + `, matchConditions: [{name: c, expression: 'request.operation == "CREATE"'}]`, deny, 0, 0},
		{"Unselected", never, deny + ", matchResources: {objectSelector: {matchLabels: {a: b}}}", 0, 0},
		{"Failed", validates("object.spec.none == 1"), deny, 3, 1},
		{"Ignored", validates("object.spec.none == 1") + ", failurePolicy: Ignore", deny, 0, 0},
		{"Noparam", byParam, param("none", "Deny"), 3, 1},
		{"Spared", byParam, param("none", "Allow"), 0, 0},
		{"Adminonly", validates(isAdmin), deny, 4, 0},
		{"Adminspared", never + ", matchConditions: [{name: c, expression: '!(" + isAdmin + ")'}]", deny, 4, 0},
		{"Anyone", validates(isAdmin + " || !(" + sameTrack + ")"), deny, 0, 0},
		{"Nobody", validates(isAdmin + " && " + sameTrack), deny, 3, 1},
		{"Authorized", validates(`authorizer.requestResource.check("delete").allowed()`), deny, 4, 0},
		{"Param", byParam, param("stable", "Allow"), 3, 1},
	}
	var old, policies strings.Builder
	for _, c := range cases {
		name := strings.ToLower(c.kind)
		old.WriteString("---\n" + plain(c.kind, "labels: {track: stable},"))
		s.write("next/"+name+".yaml", plain(c.kind, "labels: {track: fast},"))
		policies.WriteString(policy(name, onCRDs+", resourceNames: ["+name+"s.NAME.example.com]", c.spec, c.binding))
	}
	s.write("old.yaml", old.String())
	s.write("policies.yaml", policies.String()+`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
- {name: asked.example.com, rules: [{`+onCRDs+`}], objectSelector: {matchLabels: {track: fast}}, sideEffects: None,
   failurePolicy: Ignore, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: none}}}
`)
	s.expect("kubectl create configmap stable --from-literal track=stable && kubectl apply -f old.yaml -f policies.yaml", 0)
	s.await("kubectl apply --dry-run=server -f next/param.yaml 2>&1 | grep -q 'failed expression'")
	for _, c := range cases {
		file := "next/" + strings.ToLower(c.kind) + ".yaml"
		ours := s.expect("etcdscope preflight "+file, c.verdict, "admission webhook asked.example.com of NAME would be asked")
		theirs := s.expect("kubectl apply -f "+file, c.server)
		for _, start := range []string{"ValidatingAdmissionPolicy '", "Validation failed for "} {
			if _, rest, found := strings.Cut(theirs, start); found {
				words, _, _ := strings.Cut(rest, "\n")
				if !strings.Contains(strings.Join(strings.Fields(ours), " "), words) {
					s.Errorf("the API server says %q, and we say:\n%s", words, ours)
				}
			}
		}
	}
}

func (s *scene) aPolicyHoldsAVersion() {
	const (
		rule   = "apiGroups: [NAME.example.com], resources: [silos], operations: [CREATE], apiVersions: "
		small  = "validations: [{expression: 'object.spec.size < 10'}]"
		create = "printf 'apiVersion: NAME.example.com/v2\\nkind: Silo\\nmetadata: {name: big}\\nspec: {size: 99}' | kubectl create --dry-run=server --validate=false -f -"
		retire = "etcdscope verify silos.NAME.example.com --retire v1"
	)
	unserved := strings.Replace(version("v1", false, size), "served: true", "served: false", 1)
	s.write("old.yaml", crd("Silo", "", "", version("v1", false, size), version("v2", true, size))+policy("cap", rule+"[v1]", small, "validationActions: [Deny]"))
	s.write("unserved.yaml", crd("Silo", "", "", unserved, version("v2", true, size)))
	s.write("next.yaml", crd("Silo", "", "", version("v2", true, size)))
	s.expect("kubectl apply -f old.yaml", 0)
	s.await(create + " 2>&1 | grep -q NAME-cap")
	s.expect(retire, 3, "ValidatingAdmissionPolicy NAME-cap matches only v1")

	// The API server converts for a policy to a version that is not served, too.
	s.expect("etcdscope preflight unserved.yaml && kubectl apply -f unserved.yaml", 0)
	s.await("! kubectl get --raw /apis/NAME.example.com/v1/silos")
	s.expect(create, 1, "NAME-cap")

	s.expect("etcdscope preflight next.yaml", 3, "admission-names-version")
	s.expect("kubectl apply -f next.yaml", 0)
	s.await(create)
	s.expect("etcdscope audit silos.NAME.example.com -o json", 0, "lapsed-admission-rule")

	s.write("mended.yaml", policy("cap", rule+"[v1, v2]", small, "validationActions: [Deny]"))
	s.expect("kubectl apply -f unserved.yaml -f mended.yaml && "+retire, 0)
}
