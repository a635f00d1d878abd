package preflight

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/crdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

var seeds = flag.Uint64("seeds", 24, "how many random CRDs each property is tried on")

func textOf(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	testkit.Check(t, err)
	return string(text)
}

// accepted returns nil for a CRD that the API server refuses.
func accepted(t *testing.T, release crdtest.Release) *schema.CRD {
	var object map[string]any
	testkit.Check(t, json.Unmarshal([]byte(textOf(t, release.Manifest())), &object))
	outcome, err := schema.Apply(t.Context(), nil, object, schema.Applier{ServerSide: true})
	testkit.Check(t, err)
	if len(outcome.Refusals) > 0 {
		return nil
	}
	return outcome.Next
}

// storeOf has the API server's code write each case's objects, and puts them under today's CRD.
func storeOf(t *testing.T, cases []crdtest.Case) cluster.Target {
	values := map[string]string{}
	for _, c := range cases {
		server, err := sandbox.Start(accepted(t, c.First), sandbox.Options{})
		testkit.Check(t, err)
		store := &sandbox.Store{}
		for _, w := range c.Writes {
			request := sandbox.Request{Verb: sandbox.Merge, Version: w.Version, Name: w.Name, Subresource: w.Subresource, Manager: w.Manager, Body: w.Body}
			if w.Applies {
				request.Verb = sandbox.Apply
			}
			if answer, err := server.Do(t.Context(), store, request); err != nil || !answer.OK() {
				t.Fatalf("%s: %+v, %v", c.First.Name(), answer, err)
			}
		}
		for _, name := range c.Names {
			object, err := store.Stored(t.Context(), "", name)
			testkit.Check(t, err)
			values["/registry/"+c.First.Group+"/things/"+name] = textOf(t, object)
		}
		values["/registry/apiextensions.k8s.io/customresourcedefinitions/"+c.Today.Name()] = textOf(t, c.Today.Manifest())
	}
	return clustertest.Live(t, etcdtest.Start(t), values)
}

func harmsOf(v verdict) []string {
	kinds := map[string]bool{}
	for _, h := range v.harms {
		kinds[fmt.Sprint(h.rule, " ", h.path)] = true
	}
	return slices.Sorted(maps.Keys(kinds))
}

func TestNoClassHidesADifference(t *testing.T) {
	t.Parallel()
	const objectsEach = 16
	var cases []crdtest.Case
	for seed := range *seeds {
		c := crdtest.New(seed, objectsEach)
		if seed%3 == 0 {
			c = c.Later()
		}
		if accepted(t, c.Today) != nil && accepted(t, c.Next) != nil {
			cases = append(cases, c)
		}
	}
	target := storeOf(t, cases)
	var compared, harmed int
	for i, c := range cases {
		target.Kubernetes = []catalog.Release{34, 37}[i%2]
		from := clustertest.Open(t, target)
		_, err := from.Known(t.Context())
		testkit.Check(t, err)
		resource := from.Named(c.Today.Name())
		change, err := newChange(from, resource, accepted(t, c.Today), accepted(t, c.Next))
		testkit.Check(t, err)
		trial := change.newTrial("")
		// pickClass takes one with several objects, and another one for each seed.
		pickClass := func(how sorting) (*class, verdict) {
			classes, err := change.classify(t.Context(), how)
			testkit.Check(t, err)
			if classes = slices.DeleteFunc(classes, func(c *class) bool { return c.objects == 1 }); len(classes) == 0 {
				return &class{keys: []string{""}}, verdict{}
			}
			picked := classes[i%len(classes)]
			record, _, err := source.Get(t.Context(), from.View, picked.keys[0])
			testkit.Check(t, err)
			return picked, trial.try(t.Context(), record)
		}
		group, first := pickClass(sorting{})
		if first.masked {
			group, first = pickClass(sorting{refine: map[uint64]bool{group.coarse: true}})
		}
		for _, key := range group.keys[1:min(len(group.keys), 4)] {
			record, _, err := source.Get(t.Context(), from.View, key)
			testkit.Check(t, err)
			alone := trial.try(t.Context(), record)
			if got, want := harmsOf(first), harmsOf(alone); !slices.Equal(got, want) || alone.untried != "" {
				t.Errorf("after %q, %s has %q, and its class has %q by %s %s", c.Next.Changes, key, want, got, group.keys[0], alone.untried)
			}
			compared, harmed = compared+1, harmed+min(len(alone.harms), 1)
		}
	}
	if compared < len(cases) || harmed < compared/10 {
		t.Errorf("%d objects were compared with their class, and %d are harmed: that shows too little", compared, harmed)
	}
}

func TestTheRulesAgreeWithTheSandbox(t *testing.T) {
	t.Parallel()
	var cases []crdtest.Case
	var manifests []string
	for seed := range *seeds * 2 {
		if c := crdtest.New(1000+seed, 1); accepted(t, c.Next) != nil {
			cases, manifests = append(cases, c), append(manifests, textOf(t, c.Next.Manifest()))
		}
	}
	input, err := manifest.Read([]string{"-"}, strings.NewReader(strings.Join(manifests, "\n")))
	testkit.Check(t, err)
	doc, err := Run(t.Context(), clustertest.Open(t, storeOf(t, cases)), Proposal{Input: input}, nil)
	testkit.Check(t, err)
	raised := 0
	for _, crd := range doc.CRDs {
		shown := slices.ContainsFunc(crd.Findings, func(f report.Finding) bool { return len(f.Requests) > 0 })
		for _, f := range crd.Findings {
			ofAudit := audit.RuleNamed(f.Rule).ID != "" && f.FailsPreflight
			byGET := slices.ContainsFunc(f.Requests, func(r report.Request) bool {
				return strings.HasPrefix(r.Request, "GET through") && strings.Contains(r.Answer, ".spec")
			})
			switch {
			case ofAudit && !shown:
				t.Errorf("%s: no request shows %s: %s", crd.Name, f.Rule, f.Message)
			case ofAudit:
				raised++
			case f.Rule == valueLost.ID && byGET:
				t.Errorf("%s: no rule explains that %s", crd.Name, f.Message)
			}
		}
	}
	if raised < 3 {
		t.Errorf("the rules were raised %d times, which shows too little", raised)
	}
}

// Each object is tried beside copies in which one value is another.
func TestNoOutlineHidesAnInvalidObject(t *testing.T) {
	t.Parallel()
	var spared, invalid int
	for seed := range *seeds {
		c := crdtest.New(seed, 8)
		if accepted(t, c.Today) == nil || accepted(t, c.Next) == nil {
			continue
		}
		change, err := newChange(nil, nil, accepted(t, c.Today), accepted(t, c.Next))
		testkit.Check(t, err)
		signer, dice := change.newSigner(), rand.New(rand.NewPCG(seed, 0))
		for i := range 8 * len(c.Writes) {
			write := c.Writes[i/8]
			spec := textOf(t, write.Body["spec"])
			if scalars := scalar.FindAllStringIndex(spec, -1); i%8 > 0 && scalars != nil {
				at, others := scalars[dice.IntN(len(scalars))], []string{`"a"`, `"zzzzzzzzzz"`, "1", "-900", "1.5", "true", "null", "{}", "[]"}
				spec = spec[:at[0]+1] + others[dice.IntN(len(others))] + spec[at[1]:]
			}
			body := fmt.Appendf(nil, `{"apiVersion":"%s/%s","kind":"Thing","metadata":{"name":"t"},"spec":%s}`, c.Next.Group, write.Version, spec)
			value, known := decode.NewDecoder(nil).Read(nil, body), len(signer.valid)
			switch got, want := signer.violations(t.Context(), value), signer.validated(t.Context(), value); {
			case got != want:
				t.Errorf("after %q, this is taken for valid: %s", c.Next.Changes, body)
			case want != 0:
				invalid++
			case known == len(signer.valid):
				spared++
			}
		}
	}
	if spared < 100 || invalid < 100 {
		t.Errorf("%d objects were spared the validator, and %d are invalid: that shows too little", spared, invalid)
	}
}

var scalar = regexp.MustCompile(`:("[^"]*"|[-0-9.]+|true|false)`)
