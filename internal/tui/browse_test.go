package tui

import "testing"

func TestKubectlColumnsAreShownAndFiltered(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":pods space shop/cart enter").sees("READY", "STATUS", "Pending")
	u.types("/cart space pending enter").sees(" 1/3 ").types("/cart space !pending enter").sees("nothing matches")
	u.types("w").sees("node: <none>")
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
	u.types(":grep space COLOR: space red enter").sees("k3/w1", "9 objects could not be read")
	u = sit(t, 80, 24, withKeys(t, sample(t)))
	u.types(":secrets enter /-g space CANARY enter").sees("nothing matches")
	u.types("/plain-0 enter d G").sees("<hidden>").misses("CANARY", "Q0FOQVJZ")
}

func TestChangesNeedBefore(t *testing.T) {
	sit(t, 80, 24, Stores{Now: sample(t).Now}).types(":changes enter").sees("no earlier store")
}
