package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

const clientSide, applier = "kubectl-client-side-apply", "kubectl"

// apply sends the request that kubectl would: client-side for that manager, and server-side for any other.
func (s *server) apply(t *testing.T, manifest object, manager string) error {
	u := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(manifest)}
	options := metav1.PatchOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
	if manager != clientSide {
		options.Force = new(true)
		_, err := s.crds().Patch(t.Context(), u.GetName(), types.ApplyPatchType, toJSON(t, u.Object), options)
		return err
	}
	testkit.Check(t, recordLastApplied(u))
	live, err := s.crds().Get(t.Context(), u.GetName(), metav1.GetOptions{})
	if err != nil {
		_, err = s.crds().Create(t.Context(), u, metav1.CreateOptions{FieldManager: manager, FieldValidation: options.FieldValidation})
		return err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(live.GetAnnotations()[lastApplied]), toJSON(t, u.Object), toJSON(t, live.Object))
	testkit.Check(t, err)
	_, err = s.crds().Patch(t.Context(), u.GetName(), types.MergePatchType, patch, options)
	return err
}

// overlay returns base with the fields in text laid over it.
func overlay(t *testing.T, base object, text string) object {
	if base == nil {
		base = object{}
	}
	merged, err := jsonpatch.MergePatch(toJSON(t, base), toJSON(t, fromYAML(t, "{"+text+"}")))
	testkit.Check(t, err)
	return fromJSON(t, merged)
}

func versions(entries ...string) string {
	return "spec: {versions: [{" + strings.Join(entries, "}, {") + "}]}"
}

const (
	anySchema   = `schema: {openAPIV3Schema: {type: object}}`
	storedV1    = `name: v1, served: true, storage: true, `
	storedV2    = `name: v2, served: true, storage: true, ` + anySchema
	withDefault = storedV1 + `schema: {openAPIV3Schema: {type: object, properties: {a: {type: string, default: b}}}}`
	webhook     = `spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://STAND-IN"}}}}`
)

type applyCase struct {
	name string
	// first is applied beforehand, unless the CRD is new; patch is then made by another manager.
	isNew        bool
	first, patch string
	// legacy gives the stored CRD preserveUnknownFields: true, which the v1 API cannot set.
	legacy    bool
	candidate string
	// refused is part of a refusal, or "" if there is none.
	refused        string
	onlyServerSide bool
}

var applyCases = []applyCase{
	{name: "new", isNew: true},
	{name: "unchanged"},
	{name: "new storage version", candidate: versions(storedV2, `name: v1, served: true, storage: false, `+anySchema)},
	{name: "stored version removed", candidate: versions(storedV2), refused: "status.storedVersions[0]"},
	{name: "two storage versions", candidate: versions(storedV1+anySchema, storedV2), refused: "exactly one version marked as storage"},
	{name: "no versions", candidate: `spec: {versions: []}`, refused: "spec.versions"},
	{name: "not structural", candidate: versions(storedV1 + `schema: {openAPIV3Schema: {type: object, properties: {a: {}}}}`), refused: "properties[a].type: Required"},
	{name: "scope changed", candidate: `spec: {scope: Namespaced}`, refused: "immutable"},
	{name: "unknown field", candidate: `spec: {colour: red}`, refused: `unknown field "spec.colour"`},
	{name: "wrong type", candidate: `spec: {scope: [a]}`, refused: "cannot be decoded"},
	{name: "costly rule", refused: "cost", candidate: versions(storedV1 + `schema: {openAPIV3Schema: {type: object, properties: {a: {type: array, items: {type: string},
		x-kubernetes-validations: [{rule: "self.all(x, self.all(y, x == y))"}]}}}}`)},
	{name: "new and preserving", isNew: true, candidate: `spec: {preserveUnknownFields: true}`, refused: "spec.preserveUnknownFields"},
	{name: "preserving stays", legacy: true},
	{name: "preserving stays beside a default", legacy: true, candidate: versions(withDefault), refused: "stays unless the manifest sets it to false"},
	{name: "preserving stays beside a webhook", legacy: true, candidate: webhook, refused: "stays unless the manifest sets it to false"},
	{name: "preserving turned off", legacy: true, candidate: `spec: {preserveUnknownFields: false, versions: [{` + withDefault + `}]}`},
	{name: "own webhook dropped", first: webhook},
	{name: "another's webhook stays", patch: webhook},
	{name: "own annotation dropped, another's stays", first: `metadata: {annotations: {mine: a}}`, patch: `metadata: {annotations: {theirs: b}}`},
	{name: "annotations over together", patch: annotation("theirs", 200_000), candidate: annotation("mine", 70_000)},
	{name: "annotation over with its copy", candidate: annotation("mine", 140_000)},
	{
		name: "webhook dropped after another changed it", first: webhook, patch: strings.Replace(webhook, "STAND-IN", "STAND-IN/other", 1),
		refused: "spec.conversion.strategy: Required", onlyServerSide: true,
	},
}

func annotation(key string, size int) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, strings.Repeat("x", size))
}

func (s *server) prepare(t *testing.T, c applyCase, name, manager string, first object) {
	testkit.Check(t, s.apply(t, first, manager))
	eventually(t, func(context.Context) bool {
		full, err := s.storedCRD(t, name).V1()
		return err == nil && apihelpers.IsCRDConditionTrue(full, apiextensionsv1.Established)
	})
	if c.patch != "" {
		patch := toJSON(t, overlay(t, nil, strings.ReplaceAll(c.patch, "STAND-IN", s.standIn)))
		_, err := s.crds().Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "other"})
		testkit.Check(t, err)
	}
	if c.legacy {
		stored := overlay(t, fromJSON(t, s.get(t, crdFolder+name).Value), `spec: {preserveUnknownFields: true}`)
		_, err := s.etcd.Client.Put(t.Context(), crdFolder+name, string(toJSON(t, stored)))
		testkit.Check(t, err)
	}
}

func TestApplyMatchesTheAPIServer(t *testing.T) {
	s := startServer(t)
	for i, c := range applyCases {
		for _, manager := range []string{clientSide, applier} {
			t.Run(c.name+"/"+manager, func(t *testing.T) {
				group := fmt.Sprintf("%s-%d.example.com", manager, i)
				name := "widgets." + group
				manifest := func(text string) object {
					base := overlay(t, widgets(object{"type": "object"}), fmt.Sprintf("metadata: {name: %s}, spec: {group: %s}", name, group))
					return overlay(t, base, strings.ReplaceAll(text, "STAND-IN", s.standIn))
				}
				if !c.isNew {
					s.prepare(t, c, name, manager, manifest(c.first))
				}
				outcome, err := Apply(t.Context(), s.storedCRD(t, name), manifest(c.candidate), Applier{Manager: manager, ServerSide: manager == applier})
				testkit.Check(t, err)
				verdict := s.apply(t, manifest(c.candidate), manager)
				s.compare(t, name, outcome, verdict)
				if !c.onlyServerSide || manager == applier {
					found := slices.ContainsFunc(outcome.Refusals, func(r string) bool { return strings.Contains(r, c.refused) })
					same(t, fmt.Sprintf("%q among %q", c.refused, outcome.Refusals), found, c.refused != "")
				}
			})
		}
	}
}

func (s *server) compare(t *testing.T, name string, outcome Outcome, verdict error) {
	tooLarge := verdict != nil && strings.Contains(verdict.Error(), "metadata.annotations: Too long")
	same(t, fmt.Sprintf("too large and refused, for %v and %q", verdict, outcome.Refusals),
		[]bool{outcome.TooLarge, len(outcome.Refusals) > 0}, []bool{tooLarge, verdict != nil && !tooLarge})
	if verdict != nil {
		return
	}
	essence := func(crd *CRD) []any {
		full, err := crd.V1()
		testkit.Check(t, err)
		return []any{full.Spec, full.Annotations, full.Generation, full.Status.StoredVersions}
	}
	same(t, "the stored CRD", essence(outcome.Next), essence(s.storedCRD(t, name)))
}

func TestRefusalsBeforeValidation(t *testing.T) {
	base := widgets(object{"type": "object"})
	for _, c := range []struct {
		candidate, refused string
		hasNext            bool
	}{
		{`apiVersion: apiextensions.k8s.io/v1beta1`, "not served since Kubernetes 1.22", true},
		{`apiVersion: apiextensions.k8s.io/v2`, "is not served", false},
		{annotation("huge", requestLimit), "a request may have", false},
	} {
		outcome, err := Apply(t.Context(), mustParse(t, base), overlay(t, base, c.candidate), KubectlServerSide)
		testkit.Check(t, err)
		same(t, c.refused, []bool{strings.Contains(strings.Join(outcome.Refusals, "\n"), c.refused), outcome.Next != nil}, []bool{true, c.hasNext})
	}
}

func TestAChartsNamespaceIsIgnoredAndTheCandidateKept(t *testing.T) {
	candidate := overlay(t, widgets(object{"type": "object"}), `metadata: {namespace: charts, creationTimestamp: null}, status: {storedVersions: [v0]}`)
	before := runtime.DeepCopyJSON(candidate)
	outcome, err := Apply(t.Context(), nil, candidate, Kubectl)
	testkit.Check(t, err)
	same(t, "outcome", []any{outcome.Refusals, outcome.Next.StoredVersions, candidate}, []any{[]string(nil), []string{"v1"}, before})
}
