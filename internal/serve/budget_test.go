package serve_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// things serves custom objects with a text of this size each.
func things(t *testing.T, count, size int) api {
	values := map[string]string{"apiextensions.k8s.io/customresourcedefinitions/things.x.io": `{"apiVersion":"apiextensions.k8s.io/v1",
		"kind":"CustomResourceDefinition","metadata":{"name":"things.x.io"},"spec":{"group":"x.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},
		"versions":[{"name":"v1","served":true,"storage":true,"additionalPrinterColumns":[{"name":"Count","type":"integer","jsonPath":".spec.count"}],
		"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`}
	for i := range count {
		values[fmt.Sprint("x.io/things/t", i)] = fmt.Sprintf(`{"apiVersion":"x.io/v1","kind":"Thing","metadata":{"name":"t%d"},
			"spec":{"count":7,"ratio":0.5,"text":"<%s>"}}`, i, strings.Repeat("x", size))
	}
	a, _ := made(t, values)
	return a
}

func TestAListGivesALargeObjectAsAGetDoes(t *testing.T) {
	t.Parallel()
	a := things(t, 1, 10_000)
	has(t, string(a.get("/apis/x.io/v1/things", nil).body), strings.TrimSpace(string(a.get("/apis/x.io/v1/things/t0", nil).body)))
	has(t, string(a.get("/apis/x.io/v1/things", nil, "Accept", "application/yaml").body), "    ratio: 0.5\n")
	var table metav1.Table
	a.get("/apis/x.io/v1/things?includeObject=Object", &table, "Accept", asTable)
	has(t, fmt.Sprint(table.Rows[0].Cells)+string(table.Rows[0].Object.Raw), "[t0 7]", `"ratio":0.5`)
}

func TestClientsThatStopReadingMakeRoomForOthers(t *testing.T) {
	t.Parallel()
	const count = 30
	a := things(t, count, 1<<20)
	// The first list fits the budget, the watch takes the rest, and the second list needs the overdraft.
	var stalled []io.Reader
	for _, query := range []string{"", "?watch=true", ""} {
		response := a.send(http.MethodGet, "/apis/x.io/v1/things"+query, "")
		defer response.Body.Close()
		stalled = append(stalled, response.Body)
	}
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			var list unstructured.UnstructuredList
			if a.get("/apis/x.io/v1/things", &list); len(list.Items) != count {
				t.Errorf("a list has %d", len(list.Items))
			}
		})
	}
	clients.Wait()
	_, first := io.Copy(io.Discard, stalled[0])
	_, second := io.Copy(io.Discard, stalled[2])
	if first == nil && second == nil {
		t.Error("no list was cut off, or its answer looks whole")
	}
}
