//go:build e2e

package forensics

import (
	"encoding/json"
	"testing"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func TestADamagedValueIsPutBack(t *testing.T) {
	t.Parallel()
	const key = "/registry/secrets/default/login"
	c := kubetest.Start(t, kubetest.Options{Release: kubetest.V137})
	c.Await(t, `kubectl create secret generic login --from-literal=password="hunter2 '\"\\ é"`)
	const show = `kubectl get secret login -o 'jsonpath={.metadata.uid} {.data}'`
	sound := c.Expect(t, show, 0)
	damage := func() (repair string) {
		stored, err := c.Etcd.Client.Get(t.Context(), key)
		testkit.Check(t, err)
		_, err = c.Etcd.Client.Put(t.Context(), key, string(stored.Kvs[0].Value[:60]))
		testkit.Check(t, err)
		c.Await(t, "! kubectl get secret login")
		var history report.History
		testkit.Check(t, json.Unmarshal([]byte(c.Expect(t, "etcdscope history "+key+" -o json 2>/dev/null", 0)), &history))
		return history.Steps[len(history.Steps)-1].Command.String()
	}

	repair := damage()
	c.Expect(t, "etcdscope history "+key+" -o txn", 1, "--reveal")
	c.Expect(t, repair, 0, "SUCCESS")
	c.Await(t, "kubectl get secrets | grep login")
	c.Expect(t, show, 0, sound)
	c.Expect(t, "kubectl label secret login repaired=yes", 0)
	c.Expect(t, repair, 0, "FAILURE")
	c.Expect(t, "kubectl get secret login --show-labels", 0, "repaired=yes")

	// The API server's own way refuses a sound object, and deletes a damaged one with all that it was.
	const unsafeDelete = `echo '{"apiVersion":"v1","kind":"DeleteOptions","ignoreStoreReadErrorWithClusterBreakingPotential":true}' |
		kubectl delete --raw /api/v1/namespaces/default/secrets/login -f -`
	c.Expect(t, unsafeDelete, 1)
	c.Expect(t, "kubectl patch secret login -p '{\"metadata\":{\"finalizers\":[\"example.com/keep\"]}}'", 0)
	repair = damage()
	c.Expect(t, unsafeDelete, 0)
	c.Expect(t, "kubectl get secret login", 1, "not found")
	c.Expect(t, repair, 0, "FAILURE")
}
