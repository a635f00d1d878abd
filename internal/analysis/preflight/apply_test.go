package preflight_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/preflight"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

// e2e/appliers holds the usual cases to real tools. These are about what cannot be read, and about the choice of a release.

func kitesManifest(spec string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"kites.example.com"},`+
		`"spec":{%s"group":"example.com","scope":"Namespaced","names":{"plural":"kites","kind":"Kite"},"versions":[%s]}}`+"\n", spec, kitetest.Version("v1+", "tail"))
}

func printed(source, document string) string { return "---\n# Source: " + source + "\n" + document }

func storedRelease(revision int, status, chart, manifest string) store {
	const name = "fair"
	encode := base64.StdEncoding.EncodeToString
	record := fmt.Sprintf(`{"chart":{"metadata":{"name":%q}},"manifest":%q}`, chart, manifest)
	secret := fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision)
	labels := fmt.Sprintf(`,"namespace":"park","labels":{"owner":"helm","name":%q,"status":%q,"version":"%d"}`, name, status, revision)
	return store{"/registry/secrets/park/" + secret: object("v1", "Secret", secret, labels, fmt.Sprintf(`,"data":{"release":%q}`, encode([]byte(encode([]byte(record))))))}
}

// judged returns the result and the rules that were raised.
func judged(t *testing.T, values store, input, applier string) (string, report.Preflight) {
	var proposal preflight.Proposal
	var err error
	proposal.Input, err = manifest.Read([]string{"-"}, strings.NewReader(input))
	testkit.Check(t, err)
	if applier != "" {
		testkit.Check(t, proposal.Applier.Set(applier))
	}
	doc, err := preflight.Run(t.Context(), clustertest.Open(t, park(t, values)), proposal, nil)
	if err != nil {
		return err.Error(), doc
	}
	got := string(doc.Result)
	for _, crd := range doc.CRDs {
		for _, finding := range crd.Findings {
			got += " " + finding.Rule
		}
	}
	return got, doc
}

func TestAChartMeetsItsRelease(t *testing.T) {
	const settings = `{"apiVersion":"v1","kind":"ConfigMap"}` + "\n"
	const marks = `"metadata":{"labels":{"app.kubernetes.io/managed-by":"Helm"},"annotations":{"meta.helm.sh/release-name":"fair","meta.helm.sh/release-namespace":"park"},`
	kitesNow, gliders := kitesManifest(""), strings.NewReplacer("kites", "gliders", "Kite", "Glider").Replace(kitesManifest(""))
	held := store{kitesCRD: strings.Replace(kitetest.CRD("v1", kitetest.Version("v1+", "tail")), `"metadata":{`, marks, 1)}
	installed := held.and(storedRelease(1, "deployed", "sky", printed("sky/templates/k.yaml", kitesNow)))
	umbrella := held.and(storedRelease(1, "deployed", "all",
		printed("all/templates/k.yaml", kitesNow)+printed("all/charts/sky/templates/g.yaml", gliders)))
	hidden := held.and(store{release: sealed})
	shortNamed := store{kitesCRD: strings.Replace(held[kitesCRD], `"names":{`, `"names":{"shortNames":["k"],`, 1)}
	without, with := printed("sky/templates/s.yaml", settings), printed("sky/templates/k.yaml", kitesNow)
	hook := strings.Replace(with, `"metadata":{`, `"metadata":{"annotations":{"helm.sh/hook":"pre-upgrade"},`, 1)
	for name, c := range map[string]struct {
		values                         store
		input, applier, want, mentions string
	}{
		"the CRD stays":           {installed, with, "", "pass", ""},
		"no CRD is left":          {installed, without, "", "fail helm-deletes-crd", "1 stored object"},
		"whatever the flag says":  {installed, without, "server-side", "fail helm-deletes-crd", ""},
		"one with no object":      {installed.and(store{kites + "red": ""}), without, "", "pass", "it has no object"},
		"it is in crds/ too":      {installed, printed("sky/crds/k.yaml", kitesNow) + with, "", "pass", ""},
		"it becomes a hook":       {installed, hook, "", "fail helm-deletes-crd", "is a hook"},
		"a failed upgrade since":  {installed.and(storedRelease(2, "failed", "sky", without)), without, "", "fail helm-deletes-crd", ""},
		"a good one since":        {installed.and(storedRelease(2, "deployed", "sky", without)), with, "", "pass", ""},
		"another chart":           {installed, printed("sea/templates/g.yaml", gliders), "", "pass", ""},
		"one that has no CRD":     {installed, printed("sea/templates/s.yaml", settings), "", "no CustomResourceDefinition in ", ""},
		"the user names it      ": {installed, printed("sea/templates/g.yaml", gliders), "helm=park/fair", "fail helm-deletes-crd", ""},
		"a release that is not":   {installed, with, "helm=park/none", "the store has no Helm release park/none", ""},
		"a subchart alone":        {umbrella, printed("sky/templates/g.yaml", gliders), "", "pass", ""},
		"plain files":             {installed, gliders, "", "pass", ""},
		"a sealed release":        {hidden, with, "", "unknown", "park/fair"},
		"a newer one is sealed":   {installed.and(store{strings.Replace(release, "fair.v1", "fair.v2", 1): sealed}), with, "", "unknown", ""},
		"it does not matter":      {hidden, kitesNow, "", "pass", ""},
		"it decides a removal":    {hidden.and(shortNamed), kitesNow, "", "unknown", "fields that the manifest omits"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, doc := judged(t, c.values, c.input, c.applier)
			mentions(t, doc, c.mentions)
			if got != c.want || (got == "unknown") != doc.Coverage.Has(report.Sealed) {
				t.Errorf("%q, want %q: %+v", got, c.want, doc)
			}
		})
	}
}

func TestWhatIsNoApplierIsRefused(t *testing.T) {
	for _, text := range []string{"", "flux", "kubectl=x", "server-side=", "helm=fair"} {
		if new(preflight.Choice).Set(text) == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestPoliciesInDoubt(t *testing.T) {
	const group, policyKey = "admissionregistration.k8s.io/v1", "/registry/validatingadmissionpolicies/p"
	const rule = `"matchConstraints":{"resourceRules":[{"apiGroups":["*"],"apiVersions":["*"],"resources":["*"],"operations":["*"]}]}`
	bound := func(spec, binding string) store {
		return store{
			kitesCRD:  kitetest.CRD("v1", kitetest.Version("v1+", "tail")),
			policyKey: object(group, "ValidatingAdmissionPolicy", "p", "", `,"spec":{`+rule+`,`+spec+`}`),
			"/registry/validatingadmissionpolicybindings/b": object(group, "ValidatingAdmissionPolicyBinding", "b", "",
				`,"spec":{"policyName":"p","validationActions":["Deny"]`+binding+`}`),
		}
	}
	validates := func(expression string) store {
		return bound(fmt.Sprintf(`"validations":[{"expression":%q}]`, expression), "")
	}
	withParam := func(apiVersion, kind, key, value string) store {
		spec := fmt.Sprintf(`"paramKind":{"apiVersion":%q,"kind":%q},"validations":[{"expression":"!has(params.metadata)","messageExpression":"params.data.word"}]`, apiVersion, kind)
		return bound(spec, `,"paramRef":{"namespace":"park","name":"red","parameterNotFoundAction":"Allow"}`).and(store{key: value})
	}
	canary := base64.StdEncoding.EncodeToString([]byte("CANARY"))
	secret := object("v1", "Secret", "red", `,"namespace":"park"`, `,"data":{"word":"`+canary+`"}`)
	for name, c := range map[string]struct {
		values store
		want   string
	}{
		"a test of presence":  {validates("!has(request.userInfo.extra)"), "unknown"},
		"an optional":         {validates("request.?userInfo.?username.orValue('') == ''"), "unknown"},
		"the whole request":   {validates("[request].all(r, r.userInfo.username == '')"), "unknown"},
		"a macro":             {validates("request . userInfo.groups.all(g, g != 'x')"), "unknown"},
		"in a variable":       {bound(`"variables":[{"name":"u","expression":"request.userInfo"}],"validations":[{"expression":"variables.u.uid == ''"}]`, ""), "unknown"},
		"errors are ignored":  {bound(`"failurePolicy":"Ignore","validations":[{"expression":"request.userInfo.uid == ''"}]`, ""), "unknown"},
		"only in a string":    {validates(`"request.userInfo" != 'authorizer' && request.name != ""`), "pass"},
		"a newer function":    {validates("fromTheFuture()"), "unknown"},
		"a sealed policy":     {validates("true").and(store{policyKey: sealed}), "unknown"},
		"a sealed parameter":  {withParam("v1", "Secret", "/registry/secrets/park/red", sealed), "unknown"},
		"a secret one":        {withParam("v1", "Secret", "/registry/secrets/park/red", secret), "fail policy-denies"},
		"a custom one":        {withParam("example.com/v1", "Kite", kites+"red", kite("v1", "")), "fail policy-denies"},
		"of a kind not known": {withParam("other.example.com/v1", "Limit", "none", ""), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, doc := judged(t, c.values, kitesManifest(""), "server-side")
			if text := fmt.Sprint(doc); got != c.want || strings.Contains(text, "CANARY") || strings.Contains(text, canary) {
				t.Errorf("%q, want %q: %+v", got, c.want, doc)
			}
		})
	}
}
