package migration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

func TestAPlanHasOnlySafeWrites(t *testing.T) {
	stale := store{kites + "red": kite("v1beta1", oldManager)}
	lossy := stale.and(store{kitesCRD: kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+"))})
	hooked := func(old string) store {
		return stale.and(store{kitesCRD: withWebhook(kitetest.CRD("v1beta1 v1", kitetest.Version(old, "tail"), kitetest.Version("v1+", "tail")), `"url":"https://webhook.invalid/"`)})
	}
	for name, c := range map[string]struct {
		values  store
		allow   string
		planned bool
		says    string
	}{
		"stale":                 {stale, "", true, "rewrite every object, by kubectl"},
		"with a migrator":       {stale.and(serving("v1")), "", true, "run a StorageVersionMigration"},
		"a field would go":      {lossy, "", false, "would destroy fields in 1 object"},
		"another is allowed":    {lossy, "pruned-on-read", false, "--allow lost-on-rewrite=kites.example.com"},
		"that is allowed":       {lossy, "lost-on-rewrite", true, "destroys .tail in 1 object"},
		"a sealed object":       {stale.and(store{kites + "blue": sealed}), "fields", false, "Not everything was read"},
		"a webhook":             {hooked("v1beta1"), "", true, "there and back"},
		"that cannot be tried":  {hooked("v1beta1-"), "", false, "give migrate --webhook"},
		"a refused write":       {stale.and(store{kites + "red": kite("v1beta1", `,"labels":{"no spaces":""}`)}), "", false, "would refuse its write"},
		"a Helm release is due": {stale.and(store{release: helmRelease(t)}), "", true, "upgrade Helm release park/fair"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			asked := migration.PlanRequest{Request: request{All: true, Retire: "v1beta1", Allowed: report.Allowed{{Rule: c.allow}}}, Path: "plan"}
			plan, err := migration.NewPlan(t.Context(), clustertest.Open(t, park(t, c.values)), asked)
			testkit.Check(t, err)
			if mentions(t, plan.Summary, c.says); (plan.Script != nil) != c.planned || (plan.Summary.Result == report.Pass) != c.planned {
				t.Errorf("%+v", plan.Summary)
			}
		})
	}
}

func TestAnAllowedLossAcceptsNoOther(t *testing.T) {
	crd := kitetest.CRD("v1", kitetest.Version("v1beta1", "tail", "bow"), kitetest.Version("v1+", "tail"))
	with := func(version, fields string) store {
		return store{kitesCRD: crd, kites + "red": strings.Replace(kite(version, ""), `,"tail":"long"`, fields, 1)}
	}
	const bow, tail, hidden = `,"bow":"blue"`, `,"tail":"long"`, `,"hidden":"x"`
	asked := migration.PlanRequest{Request: request{All: true, Allowed: allow("lost-on-rewrite")}, Path: "plan"}
	plan, err := migration.NewPlan(t.Context(), clustertest.Open(t, park(t, with("v1beta1", bow+tail))), asked)
	testkit.Check(t, err)
	if text := string(plan.Script.Text()); !strings.Contains(text, "--allow=lost-on-rewrite") || strings.Contains(text, "--allow=fields") {
		t.Errorf("the script's verify allows something else:\n%s", text)
	}

	for name, c := range map[string]struct {
		before, after string
		edited        bool
		allowed, want string
	}{
		"what was named":       {bow + tail, tail, false, "lost-on-rewrite", "pass fields!"},
		"for another resource": {bow + tail, tail, false, "lost-on-rewrite=reels", "fail fields!"},
		"another rule":         {bow + tail, tail, false, "pruned-on-read", "fail fields!"},
		"a hidden field too":   {bow + hidden + tail, tail, false, "lost-on-rewrite", "fail fields!"},
		"both rules":           {bow + hidden + tail, tail, false, "lost-on-rewrite pruned-on-read", "pass fields!"},
		"a declared field too": {bow + tail, "", false, "lost-on-rewrite", "fail fields!"},
		"that, or an edit":     {bow + tail, "", true, "lost-on-rewrite", "unknown fields?"},
		"which is allowed":     {bow + tail, "", true, "lost-on-rewrite unaccounted-fields", "pass fields?"},
	} {
		after := with("v1", c.after)
		if c.edited {
			after[kites+"red"] = strings.Replace(after[kites+"red"], `"generation":1`, `"generation":2`, 1)
		}
		asked := request{Before: clustertest.Open(t, park(t, with("v1beta1", c.before))), Allowed: allow(strings.Fields(c.allowed)...)}
		if got := summary(checklist(t, park(t, after), "kites", asked)); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

// A write to a reel would send it through a webhook untried, since the reels are left out for a dependent of their own.
func TestNoDependentIsWrittenForAMigrationThatIsLeftOut(t *testing.T) {
	as := func(kind, text string) string {
		return strings.NewReplacer("Kite", kind, "kites", strings.ToLower(kind)+"s").Replace(text)
	}
	hooked := withWebhook(untrimmed, `"url":"https://webhook.invalid/"`)
	owned := func(kind, owner string) string {
		return strings.Replace(as(kind, kite("v1beta1", "")), `,"namespace":"park"`, as(owner, oldOwner), 1)
	}
	c := clustertest.Open(t, park(t, store{
		as("Reel", kitesCRD): as("Reel", hooked), as("Reel", kites) + "red": owned("Reel", "Kite"),
		as("Tack", kitesCRD): as("Tack", hooked), as("Tack", kites) + "red": owned("Tack", "Reel"),
	}))
	asked := migration.PlanRequest{Request: retire, Path: "plan"}
	testkit.Check(t, asked.Choose(t.Context(), c, []string{"kites,reels"}))
	plan, err := migration.NewPlan(t.Context(), c, asked)
	if testkit.Check(t, err); plan.Script != nil {
		t.Errorf("%+v", plan.Summary)
	}
}

func TestVerifyLeavesToAPlanWhatOneCommandCannotDo(t *testing.T) {
	entry := `{"manager":"m","operation":"Update","apiVersion":"example.com/%s","fieldsType":"FieldsV1","fieldsV1":{"f:tail":{}}}`
	twice := `,"managedFields":[` + fmt.Sprintf(entry, "v1beta1") + "," + fmt.Sprintf(entry, "v1") + "]"
	const applied = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"v1","fieldsType":"FieldsV1",
		"fieldsV1":{"f:metadata":{"f:ownerReferences":{"k:{\"uid\":\"red\"}":{}}}}}]`
	many := store{kitesCRD: trimmed}
	for i := range 101 {
		many[fmt.Sprint(kites, "k", i)] = strings.ReplaceAll(kite("v1", oldManager), "red", fmt.Sprint("k", i))
	}
	dependents := store{kitesCRD: trimmed, "/registry/configmaps/park/z": object("v1", "ConfigMap", "z", oldOwner+applied, "")}
	for i := range 30 {
		updated := strings.Replace(applied, "Apply", "Update", 1)
		dependents[fmt.Sprint("/registry/configmaps/park/c", i)] = object("v1", "ConfigMap", fmt.Sprint("c", i), oldOwner+updated, "")
	}
	for name, values := range map[string]store{
		"the last of many dependents": dependents,
		"a webhook may rename":        {kitesCRD: withWebhook(trimmed, `"url":"https://webhook.invalid/"`), kites + "red": kite("v1", oldManager)},
		"one manager twice":           {kitesCRD: trimmed, kites + "red": kite("v1", twice)},
		"an applied owner":            {kitesCRD: trimmed, "/registry/configmaps/park/c": object("v1", "ConfigMap", "c", oldOwner+applied, "")},
		"many objects":                many,
		"a dependent's own managers": {
			kitesCRD: trimmed, crds + "reels.example.com": strings.NewReplacer("kites", "reels", "Kite", "Reel", `"string"`, `"string","default":"long"`).
					Replace(kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1"), kitetest.Version("v1+", "tail"))),
			"/registry/example.com/reels/park/r": object("example.com/v1beta1", "Reel", "r", oldOwner+oldManager, ""),
		},
	} {
		steps := checklist(t, park(t, values), "kites", retire).Next
		if len(steps) != 2 || !strings.HasPrefix(steps[0].Command.String(), "etcdscope migrate migrate-kites-") {
			t.Errorf("%s: %v", name, steps)
		}
	}
}

func TestManyCRDsGetOnePlan(t *testing.T) {
	values := store{kites + "red": kite("v1beta1", "")}
	for i := range 10 {
		as := strings.NewReplacer("Kite", fmt.Sprint("Reel", i), "kites", fmt.Sprint("reels", i)).Replace
		values[as(kitesCRD)], values[as(kites)+"red"] = as(untrimmed), as(kite("v1beta1", ""))
	}
	doc, err := migration.Verify(t.Context(), clustertest.Open(t, park(t, values)), request{Group: "example.com", Retire: "v1beta1"})
	testkit.Check(t, err)
	var steps []report.Step
	for _, list := range doc.Resources {
		steps = append(steps, list.Next...)
	}
	if mentions(t, steps, "11 CRDs", "--group=example.com --retire=v1beta1", "in the steps of kites.example.com"); actions(steps) != "plan script" {
		t.Errorf("%v", steps)
	}
}

func TestNoRewriteIsPrintedOnTheFirstObjectsAlone(t *testing.T) {
	const manager = `,"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"example.com/v1beta1","fieldsType":"FieldsV1","fieldsV1":{"f:tail":{}}}]`
	for _, c := range []struct {
		objects        int
		lastTail, want string
	}{
		{40, `"long"`, "kubectl patch"},
		{40, "3", "A plain rewrite does harm"},
		{101, `"long"`, "each of these many objects is tried first"},
	} {
		values := store{kites + "red": strings.Replace(kite("v1beta1", manager), `"long"`, c.lastTail, 1)}
		for i := range c.objects - 1 {
			values[fmt.Sprint(kites, "k", i)] = strings.ReplaceAll(kite("v1beta1", manager), "red", fmt.Sprint("k", i))
		}
		var steps string
		for _, step := range checklist(t, park(t, values), "kites", migration.Request{}).Next {
			steps += step.Why + " " + step.Command.String() + "\n"
		}
		if !strings.Contains(steps, c.want) || c.want != "kubectl patch" && strings.Contains(steps, "kubectl") {
			t.Errorf("%d objects, want %q in\n%s", c.objects, c.want, steps)
		}
	}
}
