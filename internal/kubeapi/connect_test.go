package kubeapi

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestOnlyAPlainGETLeavesAndNoRedirectIsFollowed(t *testing.T) {
	var arrived []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived = append(arrived, r.Method+" "+r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()
	client, err := guardedClient(&rest.Config{Host: server.URL})
	testkit.Check(t, err)
	send := func(method, upgrade string) error {
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/api", nil)
		testkit.Check(t, err)
		if upgrade != "" {
			request.Header.Set("Upgrade", upgrade)
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	for method, upgrade := range map[string]string{"POST": "", "PUT": "", "PATCH": "", "DELETE": "", "GET": "websocket"} {
		if err := send(method, upgrade); !errors.Is(err, errNotARead) {
			t.Errorf("%s %s: %v", method, upgrade, err)
		}
	}
	testkit.Check(t, send(http.MethodGet, ""))
	if !slices.Equal(arrived, []string{"GET /api"}) {
		t.Errorf("the server got %q", arrived)
	}
}
