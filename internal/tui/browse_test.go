package tui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestKubectlColumnsAreShownAndFiltered(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":pods space shop/cart enter").sees("READY", "STATUS", "Pending")
	u.types("/cart space pending enter").sees(" 1/3 ").types("/cart space !pending enter").sees("nothing matches")
	u.types("esc w").sees("node: <none>")
}

func TestEnterGoesDownFromANamespaceToAPod(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":ns space shop enter enter").sees("RESOURCE", "configmaps").misses("ops/")
	u.types("/deployments space cart enter y").sees("kind: Deployment")
	u.types("esc enter").sees("replicasets.apps", " 1/1 ")
	u.types("enter").sees("Pending", " 1/3 ")
	u.types("d").sees("ReplicaSet/cart-", "controller", "EVENTS")
}

func TestDescribeHasTheObjectsOwnEvents(t *testing.T) {
	sit(t, 80, 24, sample(t)).types(":deploy space shop/cart enter d").sees("ScalingReplicaSet").misses("SuccessfulCreate")
}

func TestSearchesReadValuesButNoHiddenOne(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":pods enter /-l space app=cart enter").sees(" 1/3 ")
	u.types("/-l space app=( enter").sees("not searched").misses("nothing matches")
	u.types(":grep space COLOR: space red enter").sees("k3/w1", "10 objects could not be read")
	u = sit(t, 80, 24, withKeys(t, sample(t)))
	u.types(":secrets enter /-g space CANARY enter").sees("no row to show", "were not searched")
	u.types("/plain-0 enter d G").sees("<hidden>").misses("CANARY", "Q0FOQVJZ")
}

func TestChangesNeedBefore(t *testing.T) {
	sit(t, 80, 24, Stores{Now: sample(t).Now}).types(":changes enter").sees("no earlier store")
}

func TestWideKeepsTheRowsAndTheFilter(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":deploy space shop/cart enter w").sees("/shop/cart", " 1/1 ")
	u.types("enter w").sees("wide", " 1/1 ", "selector: app=cart")
	u.types(":cm enter /-lapp=none enter w").sees("wide /-lapp=none").misses("NAME")
}

func TestASearchThatWasNotMadeSaysSo(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types("4 /-l space app=cart enter").sees("not searched").misses("nothing matches")
	u.types(":pods enter /app=cart enter").sees("for labels, type /-l app=cart")
	u.types("/-lapp=cart enter").sees(" 1/3 ")
}

func TestAgesSortByTheirLength(t *testing.T) {
	ages := []string{"9s", "119s", "2m1s", "10m", "3h5m", "47h", "2d1h", "729d", "2y", "<unknown>"}
	for i := range ages[1:] {
		if seconds(ages[i]) >= seconds(ages[i+1]) {
			t.Errorf("%s does not come before %s", ages[i], ages[i+1])
		}
	}
}

// made is a live etcd with these objects in the namespace n, each as "KIND NAME", with more for its metadata.
func made(t *testing.T, objects map[string]string) Stores {
	keys := map[string]string{"/registry/namespaces/n": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`}
	for object, more := range objects {
		kind, name, _ := strings.Cut(object, " ")
		keys["/registry/"+strings.ToLower(kind)+"s/n/"+name] = fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"namespace":"n","name":%q,"uid":%[2]q%s}}`, kind, name, more)
	}
	return Stores{Now: clustertest.Live(t, etcdtest.Start(t), keys), Live: true}
}

func TestEnterOpensAPodThatOwnsSomething(t *testing.T) {
	u := sit(t, 80, 24, made(t, map[string]string{"Pod p": "", "ConfigMap c": `,"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"p","uid":"p"}]`}))
	u.types(":pods enter enter").sees("stored vs served")
	u.types("esc o").sees("configmaps", " 1/1 ")
}

func TestLongNamesKeepTheirEnd(t *testing.T) {
	pod := "Pod " + strings.Repeat("checkout-", 9)
	sit(t, 80, 24, made(t, map[string]string{pod + "aaaaa": "", pod + "zzzzz": ""})).types(":pods enter").sees("…/checkout-", "-zzzzz ")
}
