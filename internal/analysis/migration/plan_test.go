package migration_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kitetest"
)

func TestNextSteps(t *testing.T) {
	stale := store{kites + "red": kite("v1beta1", "")}
	lossy := stale.and(store{kitesCRD: kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+"))})
	migrationThat := func(condition string) store {
		return store{migrations + "m": storageMigration("m", "kites", condition)}
	}
	// It lasts a day, and the migrations are of 2099.
	expired := base64.StdEncoding.EncodeToString(testkit.Read(t, etcdtest.NewCA(t).Cert))
	addon := strings.NewReplacer("kites", "storageversionmigrations", "example.com", "migration.k8s.io").Replace(kitetest.CRD("v1alpha1", kitetest.Version("v1alpha1+")))
	asReels := strings.NewReplacer("kites", "reels", "Kite", "Reel")
	ownersSkipped := request{Retire: "v1beta1", Skip: []string{"owner-references"}}
	for name, c := range map[string]struct {
		values   store
		request  request
		actions  string
		mentions []string
	}{
		"no migration API":      {stale, retire, "rewrite", []string{"kubectl get kites.v1.example.com -A"}},
		"only an old migration": {stale.and(migrationThat("Succeeded")), retire, "rewrite", nil},
		"v1alpha1":              {stale.and(serving("v1alpha1")), retire, "migration wait delete", []string{`"resource":"kites","version":"v1"}`}},
		"the newest API":        {stale.and(serving("v1beta1")).and(serving("v1")), retire, "migration wait", []string{`storagemigration.k8s.io/v1"`, `"resource":"kites"}`}},
		"the add-on":            {stale.and(store{crds + "storageversionmigrations.migration.k8s.io": addon}), retire, "migration wait", []string{`"migration.k8s.io/v1alpha1"`}},
		"a name that is taken": {
			stale.and(serving("v1")).and(store{migrations + "kites.example.com-6": storageMigration("kites.example.com-6", "kites", "Succeeded")}),
			retire, "migration wait", []string{"/kites.example.com-7"},
		},
		"another version is preferred": {
			stale.and(serving("v1")).and(store{kitesCRD: kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail"), kitetest.Version("v2"))}), retire, "rewrite", nil,
		},
		"the storage version is not served": {stale.and(store{kitesCRD: kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+-", "tail"))}), retire, "serve", nil},
		"a failure without a cause":         {stale.and(serving("v1")).and(migrationThat("Failed")), retire, "rewrite", []string{"m failed: exceeded quota"}},
		"a migration of nothing":            {stale.and(store{migrations + "m": storageMigration("m", "kite", "Failed")}), retire, "rewrite", []string{`"kite" of group "example.com", which matches nothing`}},
		"an undecodable object": {
			stale.and(migrationThat("Failed")).and(store{kites + "blue": "{"}), request{AcceptLoss: true}, "list", []string{"likely cause: 1 object that the API server cannot decode"},
		},
		"a webhook": {stale.and(store{kitesCRD: withWebhook(untrimmed, `"url":"https://127.0.0.1/"`)}), retire, "verify plan script", []string{"every object must be tried first"}},
		"a webhook that only a rehearsal can try": {
			stale.and(store{kitesCRD: withWebhook(kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1-", "tail"), kitetest.Version("v1+", "tail")), `"url":"https://127.0.0.1/"`)}),
			retire, "verify", []string{"passed a rehearsal"},
		},
		"a webhook that is gone": {
			stale.and(migrationThat("Failed")).and(store{kitesCRD: withWebhook(untrimmed, fmt.Sprintf(`"service":{"namespace":"park","name":"hook"},"caBundle":%q`, expired))}),
			retire, "", []string{"likely cause: the conversion webhook's Service park/hook is gone", "caBundle expired on"},
		},
		"a rewrite that loses a field":   {lossy, retire, "list", []string{"would destroy fields in 1 object of kites.example.com: .tail"}},
		"and that is accepted":           {lossy, request{AcceptLoss: true}, "list rewrite", nil},
		"and that is running":            {lossy.and(migrationThat("Running")), retire, "deny wait list", nil},
		"a running migration":            {stale.and(migrationThat("Running")), retire, "wait", nil},
		"and its objects are sealed":     {migrationThat("Running").and(store{kites + "red": sealed}), retire, "wait", nil},
		"a sealed object beside a stale": {stale.and(store{kites + "blue": sealed}), retire, "", nil},
		"another version is still stale": {
			store{kitesCRD: kitetest.CRD("v1alpha1 v1beta1 v1", kitetest.Version("v1alpha1", "tail"), kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+", "tail")), kites + "red": kite("v1alpha1", "")},
			retire, "rewrite", nil,
		},
		"trim, then repairs": {
			store{kites + "red": kite("v1", oldManager), "/registry/configmaps/park/c": object("v1", "ConfigMap", "c", oldOwner, "")},
			retire, "trim managers owners", []string{`{"op":"test","path":"/metadata/generation","value":2}`},
		},
		"a repair through another schema": {
			store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+-", "tail"), kitetest.Version("v2")), kites + "red": kite("v1", oldManager)}, retire, "serve", nil,
		},
		"a repair that loses a field": {store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1beta1"), kitetest.Version("v1+")), kites + "red": kite("v1", oldManager)}, retire, "list", nil},
		"a dependent that would lose one": {
			store{
				kitesCRD: trimmed, crds + "reels.example.com": asReels.Replace(lossy[kitesCRD]),
				"/registry/example.com/reels/park/r": object("example.com/v1beta1", "Reel", "r", oldOwner, `,"tail":"long"`),
			},
			retire, "list", []string{"1 object of reels.example.com: .tail"},
		},
		"a dependent that kubectl would take for a flag": {
			store{
				kitesCRD: trimmed, crds + "--all.example.com": strings.NewReplacer("kites", "--all", "Kite", "Reel").Replace(trimmed),
				"/registry/example.com/--all/park/r": object("example.com/v1", "Reel", "r", oldOwner, ""),
			},
			retire, "", []string{"kubectl cannot reach them"},
		},
		"a Helm release":          {store{kitesCRD: trimmed, release: helmRelease(t)}, retire, "", []string{"upgrade Helm release park/fair"}},
		"a sealed release":        {store{kitesCRD: trimmed, release: sealed}, retire, "", []string{"might be a Helm release"}},
		"the only served version": {store{kitesCRD: kitetest.CRD("v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+-", "tail"))}, retire, "serve", []string{"cut off every client"}},
		"owners were skipped":     {store{kitesCRD: trimmed}, ownersSkipped, "remove", []string{"Be sure that no ownerReference names v1beta1"}},
		"and one is known":        {store{kitesCRD: trimmed, kites + "blue": object("example.com/v1", "Kite", "blue", oldOwner, "")}, ownersSkipped, "", []string{"Keep v1beta1"}},
		"a pass got by --skip":    {stale.and(store{kitesCRD: trimmed}), request{Retire: "v1beta1", Skip: []string{"objects"}}, "", []string{"Keep v1beta1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			list := checklist(t, park(t, c.values), "kites", c.request)
			if got := actions(list.Next); got != c.actions || len(list.Next) == 0 {
				t.Errorf("%q, want %q: %+v", got, c.actions, list)
			}
			mentions(t, list, c.mentions...)
		})
	}
}

func TestAnUnreadReleaseMattersOnlyToARetirement(t *testing.T) {
	unread := strings.Replace(helmRelease(t), `"release":"`, `"release":"AAAA`, 1)
	target := park(t, store{kites + "red": kite("v1beta1", ""), release: unread})
	for retire, advised := range map[string]bool{"": false, "v1beta1": true} {
		if next := fmt.Sprint(checklist(t, target, "kites", request{Retire: retire}).Next); strings.Contains(next, "helm") != advised {
			t.Errorf("to retire %q: %s", retire, next)
		}
	}
}

func TestNoMoreIsMigratedOnceAFieldWasLost(t *testing.T) {
	hooked := withWebhook(untrimmed, `"url":"https://127.0.0.1/"`)
	blue := store{kitesCRD: hooked, kites + "blue": kite("v1beta1", "")}
	before := park(t, blue.and(store{kites + "red": kite("v1beta1", "")}))
	halfway := blue.and(store{kites + "red": strings.Replace(kite("v1", ""), `,"tail":"long"`, "", 1)})
	running := halfway.and(store{migrations + "m": storageMigration("m", "kites", "Running")})
	for want, after := range map[string]store{"diff": halfway, "deny wait diff": running} {
		list := checklist(t, park(t, after), "kites", request{Before: clustertest.Open(t, before)})
		if mentions(t, list.Next, "1 object lost .tail"); actions(list.Next) != want {
			t.Errorf("want %q: %+v", want, list.Next)
		}
	}
}

func TestOnlyAStepAfterAChangeLeavesTheRevision(t *testing.T) {
	at := func(values store) cluster.Target {
		target := park(t, values)
		target.Revision = clustertest.Open(t, target).View.Revision()
		target.Flags = command.Store{{Name: "endpoints", Value: "e", Role: command.Where}}.At(target.Revision)
		return target
	}
	stale := store{kites + "red": kite("v1beta1", "")}
	lossy := at(stale.and(store{kitesCRD: kitetest.CRD("v1beta1 v1", kitetest.Version("v1beta1", "tail"), kitetest.Version("v1+"))}))
	mentions(t, checklist(t, lossy, "kites", request{}).Next, "--finding lost-on-rewrite --endpoints=e --revision=4}")
	hooked := at(stale.and(store{kitesCRD: withWebhook(untrimmed, `"url":"https://127.0.0.1/"`)}))
	mentions(t, checklist(t, hooked, "kites", request{}).Next, "etcdscope migrate migrate-kites-4 kites.example.com --endpoints=e}")
	mentions(t, checklist(t, at(stale), "kites", request{}).Next, "Verify again, at the newest revision")
}

func TestARewriteThatMayFillEtcdWarnsFirst(t *testing.T) {
	stale := store{kites + "red": kite("v1beta1", `,"annotations":{"note":"`+strings.Repeat("x", 600<<10)+`"}`)}
	for name, values := range map[string]store{"by kubectl": stale, "by the migrator": stale.and(serving("v1"))} {
		target := park(t, values)
		for quota, want := range map[int64]bool{512 << 10: true, 1 << 30: false} {
			target.Quota = quota
			if first := checklist(t, target, "kites", request{}).Next[0]; strings.HasPrefix(first.Why, "Make room") != want {
				t.Errorf("%s, with a quota of %d: %v", name, quota, first)
			}
		}
	}
}
