package audit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// noted returns the names of the objects that break a rule, as the index has them.
func noted(result *audit.Result, rule string) (names []string) {
	for o := range result.Reports() {
		if strings.Contains(strings.Join(o.Findings, " "), rule) {
			names = append(names, o.Name)
		}
	}
	return names
}

func TestOwnersThatTheGarbageCollectorCannotFind(t *testing.T) {
	owner := func(name, uid string) string {
		return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Jar","name":%q,"uid":%q}`, name, uid)
	}
	values := map[string]string{
		jars + "here":                        jar("v1", "here", `,"uid":"1"`, ""),
		jars + "sealed":                      "k8s:enc:aescbc:v1:key:" + strings.Repeat("\x00", 48),
		"/registry/example.com/jars/b/there": `{"apiVersion":"example.com/v1","kind":"Jar","metadata":{"namespace":"b","name":"there","uid":"2"}}`,
		"/registry/minions/n":                `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","uid":"3"}}`,
		"/registry/minions/unscoped":         `{"apiVersion":"v1","kind":"Node","metadata":{"name":"unscoped","ownerReferences":[` + owner("here", "1") + `]}}`,
	}
	for name, owners := range map[string]string{
		"sound": owner("here", "1"), "old-uid": owner("here", "9"), "elsewhere": owner("there", "2"), "gone": owner("none", "8"),
		"of-sealed": owner("sealed", "7"), "one-sound": owner("here", "9") + "," + owner("here", "1"),
		"of-node":     `{"apiVersion":"v1","kind":"Node","name":"n","uid":"3"}`,
		"of-old-node": `{"apiVersion":"v1","kind":"Node","name":"n","uid":"4"}`,
	} {
		values["/registry/configmaps/a/"+name] = object("v1", "ConfigMap", name, `,"ownerReferences":[`+owners+`]`, "")
	}
	result := run(t, pantry(t, values), audit.Options{CrossChecks: true})
	if diff := cmp.Diff([]string{"elsewhere", "of-old-node", "old-uid", "unscoped"}, noted(result, "owner-not-found")); diff != "" {
		t.Error(diff)
	}
	if count := result.Census("configmaps").Objects; count != 8 {
		t.Errorf("the second scan leaves %d ConfigMaps", count)
	}
}

func TestServicesThatShareAnAddress(t *testing.T) {
	values := map[string]string{}
	for name, spec := range map[string]string{
		"ip-1": `"clusterIP":"192.0.2.1","clusterIPs":["192.0.2.1","2001:db8::1"]`, "ip-2": `"clusterIP":"2001:db8:0::1"`,
		"port-1": `"ports":[{"nodePort":30001}]`, "port-2": `"healthCheckNodePort":30001`,
		"both-protocols": `"ports":[{"nodePort":30002,"protocol":"TCP"},{"nodePort":30002,"protocol":"UDP"}]`,
		"headless-1":     `"clusterIP":"None"`, "headless-2": `"clusterIP":"None"`,
	} {
		values["/registry/services/specs/a/"+name] = object("v1", "Service", name, "", `,"spec":{`+spec+`}`)
	}
	result := run(t, pantry(t, values), audit.Options{CrossChecks: true})
	if diff := cmp.Diff([]string{"ip-1", "ip-2", "port-1", "port-2"}, noted(result, "shared-address")); diff != "" {
		t.Error(diff)
	}
}

func TestAFieldThatTwoWritersTakeFromEachOther(t *testing.T) {
	server := etcdtest.Start(t)
	for name, owners := range map[string]string{"fight": "ababab", "handed-over": "aaabbb", "relay": "abcdef"} {
		for _, manager := range owners {
			entry := fmt.Sprintf(`,"managedFields":[{"manager":"%c","apiVersion":"v1","fieldsV1":{"f:data":{"f:x":{}}}}]`, manager)
			_, err := server.Client.Put(t.Context(), "/registry/configmaps/a/"+name, object("v1", "ConfigMap", name, entry, ""))
			testkit.Check(t, err)
		}
	}
	result := run(t, clustertest.Live(t, server, nil), audit.Options{CrossChecks: true})
	if diff := cmp.Diff([]string{"fight"}, noted(result, "contested-field")); diff != "" {
		t.Error(diff)
	}
}

func TestOnlySteadyWritesShowThatCompactionHasStopped(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		at      func(write int) time.Duration
		stalled bool
	}{
		"six hours":           {func(i int) time.Duration { return time.Duration(i) * time.Minute }, true},
		"six minutes":         {func(i int) time.Duration { return time.Duration(i) * time.Second }, false},
		"switched off a week": {func(i int) time.Duration { return time.Duration(i+i/180*7*86400) * time.Second }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := etcdtest.Start(t)
			for i := range 360 {
				lease := fmt.Sprintf(`{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"namespace":"kube-system","name":"l%d"},`+
					`"spec":{"renewTime":%q}}`, i%2, start.Add(c.at(i)).Format("2006-01-02T15:04:05.000000Z"))
				_, err := server.Client.Put(t.Context(), fmt.Sprint("/registry/leases/kube-system/l", i%2), lease)
				testkit.Check(t, err)
			}
			result := run(t, clustertest.Live(t, server, nil), audit.Options{CrossChecks: true})
			if _, raised := result.Finding("compaction-stalled", ""); raised != c.stalled {
				t.Errorf("raised is %v", raised)
			}
		})
	}
}

func TestLeasesAreSilentOnlyIfThereAreSome(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	put := func(key, value string) {
		_, err := server.Client.Put(t.Context(), "/registry/"+key, value)
		testkit.Check(t, err)
	}
	want := func(silent bool) {
		t.Helper()
		if got, err := clustertest.Open(t, clustertest.Live(t, server, nil)).LeasesAreSilent(t.Context()); got != silent || err != nil {
			t.Errorf("got %v and %v, want %v", got, err, silent)
		}
	}
	put("configmaps/a/c", object("v1", "ConfigMap", "c", "", ""))
	want(false)
	put("leases/kube-system/l", `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"namespace":"kube-system","name":"l"}}`)
	want(false)
	for range 10_000 {
		put("configmaps/a/c", object("v1", "ConfigMap", "c", "", ""))
	}
	want(true)
}
