package compare_test

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	gocmp "github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// store is a live etcd in which each test case has a prefix of its own.
type store struct{ *etcdtest.Server }

// state writes keys under a prefix, and returns the cluster as it is then. An empty value deletes.
func (s store) state(t *testing.T, prefix string, values map[string]string) *cluster.Cluster {
	t.Helper()
	return clustertest.Open(t, s.write(t, prefix, values))
}

func (s store) write(t *testing.T, prefix string, values map[string]string) cluster.Target {
	t.Helper()
	ops := []clientv3.Op{clientv3.OpPut(prefix+"/namespaces/default", fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"default","uid":%q}}`, prefix))}
	for key, value := range values {
		if value == "" {
			ops = append(ops, clientv3.OpDelete(prefix+key))
		} else {
			ops = append(ops, clientv3.OpPut(prefix+key, value))
		}
	}
	for some := range slices.Chunk(ops, 100) {
		_, err := s.Client.Txn(t.Context()).Then(some...).Commit()
		testkit.Check(t, err)
	}
	target := clustertest.Live(t, s.Server, nil)
	target.Prefix = prefix
	return target
}

func diff(t *testing.T, before, after *cluster.Cluster, resources ...*cluster.Resource) *compare.Result {
	t.Helper()
	result, err := compare.Stores(t.Context(), before, after, compare.Options{Resources: resources})
	testkit.Check(t, err)
	return result
}

const (
	crdKey  = "/apiextensions.k8s.io/customresourcedefinitions/lamps.example.com"
	lampKey = "/example.com/lamps/default/desk"
)

// crd defines versions in which both have "kept", "ports" and "opaque", and only v1 has "old".
func crd(strategy string, versions ...string) string {
	var defined []string
	for _, name := range versions {
		fields := `"kept":{"type":"string"},"opaque":{"type":"object","x-kubernetes-preserve-unknown-fields":true},
			"ports":{"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["port"],
				"items":{"type":"object","properties":{"port":{"type":"integer"},"tls":{"type":"boolean"}}}}`
		fields += map[string]string{"v1": `,"old":{"type":"string"},"tier":{"type":"string","default":"a"}`, "v2": `,"new":{"type":"string"},"tier":{"type":"string","default":"b"}`}[name]
		defined = append(defined, fmt.Sprintf(`{"name":%q,"served":true,"storage":%t,"schema":{"openAPIV3Schema":{"type":"object","properties":
			{"spec":{"type":"object","properties":{%s}},"status":{"type":"object","properties":{%[3]s}}}}}}`, name, name == "v2", fields))
	}
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"lamps.example.com"},"spec":{"group":"example.com",
		"scope":"Namespaced","names":{"plural":"lamps","kind":"Lamp"},"conversion":{"strategy":%q},"versions":[%s]}}`, strategy, strings.Join(defined, ","))
}

func object(apiVersion, kind, metadata, body string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":"desk","namespace":"default","uid":"1"%s},%s}`, apiVersion, kind, metadata, body)
}

func lamp(version string, generation int, body string) string {
	return object("example.com/"+version, "Lamp", fmt.Sprintf(`,"generation":%d`, generation), body)
}

// summarize leaves out the changed paths, which the differ's tests cover.
func summarize(result *compare.Result, key string) string {
	for change := range result.Changes() {
		if !strings.HasSuffix(change.Key, key) {
			continue
		}
		words := []string{string(result.Report().Result), string(change.Change)}
		for _, list := range []struct {
			name  string
			paths []fieldpath.Path
		}{{"lost", change.Lost}, {"suspect", change.Suspect}, {"unmapped", change.Unmapped}, {"moved", change.Moved}} {
			if list.paths != nil {
				words = append(words, list.name)
			}
			for _, path := range list.paths {
				words = append(words, path.Pointer())
			}
		}
		if change.Unread != "" {
			words = append(words, "unread")
		}
		return strings.Join(words, " ")
	}
	return "unchanged"
}

func TestJudgement(t *testing.T) {
	none, webhook := crd("None", "v1", "v2"), crd("Webhook", "v1", "v2")
	const empty, both, sealed = `"spec":{}`, `"spec":{"kept":"a","old":"b"}`, "k8s:enc:secretbox:v1:"
	const ports = `"spec":{"ports":[{"port":1,"tls":true},{"port":2}]}`
	nested := func(inner string) string {
		return `"spec":{"opaque":{"a":` + strings.Repeat("[", 70) + inner + strings.Repeat("]", 70) + "}}"
	}
	s := store{etcdtest.Start(t)}
	for i, c := range []struct{ name, crd, laterCRD, key, before, after, want string }{
		{name: "a clean migration", crd: none, before: lamp("v1", 1, `"spec":{"kept":"a"}`), after: lamp("v2", 1, `"spec":{"kept":"a","new":"b"}`), want: "pass rewritten"},
		{name: "pruned or dropped", crd: none, before: lamp("v1", 1, both), after: lamp("v2", 1, empty), want: "fail rewritten lost /spec/kept /spec/old"},
		{name: "pruned during an edit", crd: none, before: lamp("v1", 1, both), after: lamp("v2", 2, empty), want: "fail edited lost /spec/old suspect /spec/kept"},
		{name: "dropped by a webhook", crd: webhook, before: lamp("v1", 1, both), after: lamp("v2", 1, empty), want: "fail rewritten lost /spec/kept unmapped /spec/old"},
		{name: "a webhook and an edit", crd: webhook, before: lamp("v1", 1, both), after: lamp("v2", 2, empty), want: "unknown edited suspect /spec/kept unmapped /spec/old"},
		{name: "the webhook has gone since", crd: webhook, laterCRD: crd("None", "v2"), before: lamp("v1", 1, `"spec":{"old":"b"}`), after: lamp("v2", 1, empty), want: "unknown rewritten unmapped /spec/old"},
		{name: "an edit alone", crd: none, before: lamp("v1", 1, both), after: lamp("v1", 2, empty), want: "pass edited"},
		{name: "status pruned", crd: none, before: lamp("v1", 1, `"status":{"kept":"a","old":"b"}`), after: lamp("v2", 1, `"status":{}`), want: "fail rewritten lost /status/old"},
		{name: "a webhook drops all status", crd: webhook, before: lamp("v1", 1, `"spec":{},"status":{"kept":"a"}`), after: lamp("v2", 1, `"spec":{}`), want: "unknown rewritten suspect /status"},
		{name: "status and a webhook", crd: webhook, before: lamp("v1", 1, `"status":{"kept":"a","old":"b"}`), after: lamp("v2", 1, `"status":{}`), want: "unknown rewritten suspect /status/kept unmapped /status/old"},
		{name: "metadata", crd: none, before: object("example.com/v1", "Lamp", `,"labels":{"a":"b"}`, empty), after: lamp("v2", 1, empty), want: "pass rewritten"},
		{name: "already pruned on read", crd: none, before: lamp("v1", 1, `"spec":{"new":"a"}`), after: lamp("v2", 2, empty), want: "fail edited lost /spec/new"},
		{name: "a null", crd: none, before: lamp("v1", 1, `"spec":{"kept":null}`), after: lamp("v2", 1, empty), want: "pass rewritten"},
		{name: "preserved fields", crd: webhook, before: lamp("v1", 1, `"spec":{"opaque":{"a":1}}`), after: lamp("v2", 1, `"spec":{"opaque":{}}`), want: "fail rewritten lost /spec/opaque/a"},
		{name: "reordered items", crd: webhook, before: lamp("v1", 1, ports), after: lamp("v2", 1, `"spec":{"ports":[{"port":2},{"port":1,"tls":true}]}`), want: "pass rewritten"},
		{name: "and one of them reset", crd: webhook, before: lamp("v1", 1, ports), after: lamp("v2", 1, `"spec":{"ports":[{"port":2},{"port":1,"tls":false}]}`), want: "unknown rewritten suspect /spec/ports/0/tls"},
		{name: "a replaced item", crd: webhook, before: lamp("v1", 1, ports), after: lamp("v2", 1, `"spec":{"ports":[{"port":2},{"port":3,"tls":true}]}`), want: "fail rewritten lost /spec/ports/0"},
		{name: "another UID", crd: none, before: lamp("v1", 1, both), after: strings.Replace(lamp("v2", 1, empty), `"uid":"1"`, `"uid":"2"`, 1), want: "pass recreated"},
		{name: "an undefined version", crd: none, before: lamp("v1", 1, both), after: lamp("v3", 1, empty), want: "unknown rewritten unread"},
		{name: "a damaged CRD", crd: none, laterCRD: none[:200], before: lamp("v1", 1, both), after: lamp("v2", 1, empty), want: "unknown rewritten unread"},
		{name: "undecodable", crd: none, before: lamp("v1", 1, both), after: lamp("v2", 1, both)[:90], want: "unknown edited unread"},
		{name: "sealed", crd: none, before: sealed + "a:1", after: sealed + "b:2", want: "unknown rewritten unread"},
		{name: "a sealed Secret", key: "/secrets/default/desk", before: sealed + "a:1", after: sealed + "b:2", want: "pass rewritten"},
		{name: "the same content in other bytes", crd: none, before: lamp("v1", 1, empty), after: lamp("v1", 1, empty) + "\n", want: "pass rewritten"},
		{name: "a new status alone", crd: none, before: lamp("v1", 1, `"status":{}`), after: lamp("v1", 1, `"status":{"kept":"a"}`), want: "pass edited"},
		{name: "another type", crd: webhook, before: lamp("v1", 1, `"spec":{"old":"c","opaque":{"a":[1]}}`), after: lamp("v2", 1, `"spec":{"opaque":{"a":{"b":1}}}`), want: "unknown rewritten unmapped /spec/old moved /spec/opaque/a/*"},
		{name: "too deep to take apart", crd: webhook, before: lamp("v1", 1, nested(`{"a":1}`)), after: lamp("v2", 2, nested(`{}`)), want: "unknown edited unread"},
		{name: "a built-in", key: "/cronjobs/default/desk", before: object("batch/v1beta1", "CronJob", "", `"spec":{"suspend":true}`), after: object("batch/v1", "CronJob", "", empty), want: "unknown rewritten unmapped /spec/suspend"},
	} {
		t.Run(c.name, func(t *testing.T) {
			prefix, key := fmt.Sprintf("/case%d", i), cmp.Or(c.key, lampKey)
			before := s.state(t, prefix, map[string]string{crdKey: c.crd, key: c.before})
			after := s.state(t, prefix, map[string]string{crdKey: cmp.Or(c.laterCRD, c.crd), key: c.after})
			if got := summarize(diff(t, before, after), key); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestADefaultThatNowDiffersIsShown(t *testing.T) {
	s := store{etcdtest.Start(t)}
	before := s.state(t, "/registry", map[string]string{crdKey: crd("Webhook", "v1", "v2"), lampKey: lamp("v1", 1, `"spec":{}`)})
	for spec, want := range map[string]report.FieldChange{
		`{}`:           {Path: "/spec/tier", Effect: report.FieldChanged, Old: `"a"`, New: `"b"`},
		`{"tier":"c"}`: {Path: "/spec/tier", Effect: report.FieldChanged, Old: `"a"`, New: `"c"`},
		`{"tier":"a"}`: {Path: "/spec/tier", Effect: report.FieldAdded, New: `"a"`},
	} {
		after := s.state(t, "/registry", map[string]string{lampKey: lamp("v2", 1, `"spec":`+spec)})
		if fields := diff(t, before, after).Of("lamps.example.com").Fields; len(fields) != 2 || fields[1].FieldChange != want {
			t.Errorf("%s: got %+v", spec, fields)
		}
	}
}

func TestListItemsAreCountedTogetherAndNumberedKeysApart(t *testing.T) {
	s := store{etcdtest.Start(t)}
	state := func(word string) *cluster.Cluster {
		body := fmt.Sprintf(`"spec":{"opaque":{"8080":%q,"9000":%[1]q,"list":[%[1]q,%[1]q]}}`, word)
		return s.state(t, "/registry", map[string]string{crdKey: crd("None", "v1", "v2"), lampKey: lamp("v2", 1, body)})
	}
	var got []string
	for _, field := range diff(t, state("old"), state("new")).Of("lamps.example.com").Fields {
		got = append(got, field.Path.String())
	}
	if want := []string{`.spec.opaque["8080"]`, `.spec.opaque["9000"]`, `.spec.opaque.list[*]`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJoinAcrossBatchesAndPrefixes(t *testing.T) {
	s := store{etcdtest.Start(t)}
	old, now := map[string]string{crdKey: crd("None", "v1", "v2")}, map[string]string{crdKey: crd("None", "v1", "v2")}
	var want []string
	for i := range 3000 {
		key := fmt.Sprintf("%s-%04d", lampKey, i)
		old[key], now[key] = lamp("v1", 1, `"spec":{"old":"a"}`), lamp("v2", 1, `"spec":{}`)
		switch i % 4 {
		case 0:
			delete(old, key)
			want = append(want, "added /new"+key)
		case 1:
			now[key] = old[key]
		case 2:
			want = append(want, "rewritten /new"+key)
		case 3:
			delete(now, key)
			want = append(want, "removed /old"+key)
		}
	}
	before, after := s.state(t, "/old", old), s.state(t, "/new", now)
	lamps, err := query.Resource(t.Context(), after, "lamps")
	testkit.Check(t, err)
	result := diff(t, before, after, lamps)
	var got []string
	for change := range result.Changes() {
		got = append(got, string(change.Change)+" "+change.Key)
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	summary := result.Of(lamps.Name)
	if summary.Result != report.Fail || summary.Lost.Count != 750 || len(summary.Lost.Keys) != report.MaxKeys || summary.Fields[0].Count != 750 {
		t.Errorf("summary: %+v", summary)
	}
	if whole := diff(t, before, after).Report(); whole.Unchanged != 751 || whole.Warnings != nil {
		t.Errorf("%d unchanged, warnings %q", whole.Unchanged, whole.Warnings)
	}
	if warnings := diff(t, before, s.state(t, "/other", nil)).Report().Warnings; !strings.Contains(fmt.Sprint(warnings), "another cluster") {
		t.Errorf("warnings %q", warnings)
	}
}

func TestHistoryHidesSecretsAndNamesWriters(t *testing.T) {
	s := store{etcdtest.Start(t)}
	const key = "/secrets/default/desk"
	secret := func(password, bobTime string) string {
		return object("v1", "Secret", `,"annotations":{"copy":"`+password+`"},"managedFields":[
			{"manager":"alice","time":"2026-01-01T00:00:00Z","fieldsV1":{"f:type":{}}},
			{"manager":"bob","time":"2026-01-01T00:00:0`+bobTime+`Z","fieldsV1":{"f:data":{"f:password":{}}}}]`, `"data":{"password":"`+password+`"}`)
	}
	var c *cluster.Cluster
	for _, value := range []string{secret("AAAA", "0"), secret("BBBB", "1"), secret("CCCC", "1"), "k8s:enc:secretbox:v1:a:1", "", secret("DDDD", "2")} {
		c = s.state(t, "/registry", map[string]string{key: value})
	}
	for _, reveal := range []bool{false, true} {
		history, err := compare.History(t.Context(), c, query.Name{Resource: "secret", Name: "desk"}, compare.HistoryOptions{Reveal: reveal})
		testkit.Check(t, err)
		var got []string
		for _, r := range history.Revisions {
			line := string(r.Change)
			for _, writer := range r.Writers {
				line += " " + writer.Manager
			}
			got = append(got, strings.TrimSpace(line+" "+strings.Split(r.Unread, ":")[0]))
		}
		want := []string{"added alice bob", "edited bob", "edited bob", "rewritten encrypted with secretbox key a", "removed", "recreated alice bob"}
		if diff := gocmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if shown := strings.Contains(fmt.Sprint(history), "BBBB"); shown != reveal {
			t.Errorf("with reveal %t: %v", reveal, history)
		}
	}
}

func TestAHistoryTooLargeToHoldIsShownAlike(t *testing.T) {
	s := store{etcdtest.Start(t)}
	var c *cluster.Cluster
	for _, value := range []string{"AAAA", "BBBB", "CCCC", "DDDD"} {
		c = s.state(t, "/registry", map[string]string{"/configmaps/default/desk": object("v1", "ConfigMap", "", `"data":{"`+value+`":"x","a":"`+value+`"}`)})
	}
	defer func(usual int) { *compare.HistoryMemory = usual }(*compare.HistoryMemory)
	var shown [2]strings.Builder
	var held [2]int
	for i, memory := range []int{1 << 20, 500} {
		*compare.HistoryMemory = memory
		history, err := compare.History(t.Context(), c, query.Name{Resource: "cm", Name: "desk"}, compare.HistoryOptions{})
		testkit.Check(t, err)
		for _, r := range history.Revisions {
			held[i] += len(r.Fields)
			text, err := json.Marshal(r)
			testkit.Check(t, err)
			fmt.Fprintln(&shown[i], string(text), r.Whole().Fields)
		}
	}
	if diff := gocmp.Diff(shown[0].String(), shown[1].String()); diff != "" || held != [2]int{9, 3} || !strings.Contains(shown[1].String(), `"/data/DDDD"`) {
		t.Errorf("it held %v fields, and showed %s%s", held, &shown[1], diff)
	}
}

func TestObjectsAreReadAgainForTheirChanges(t *testing.T) {
	s := store{etcdtest.Start(t)}
	pod := func(node, phase string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"uid":"u"},"spec":{"nodeName":%q},"status":{"phase":%q}}`, node, phase)
	}
	before := s.state(t, "/registry", map[string]string{"/pods/default/a": pod("1", "x"), "/pods/default/b": pod("2", "x"), "/pods/default/c": pod("3", "x")})
	after := s.state(t, "/registry", map[string]string{"/pods/default/a": pod("1", "y"), "/pods/default/b": pod("4", "y"), "/pods/default/c": "", "/pods/default/d": pod("5", "x")})
	result, err := compare.Stores(t.Context(), before, after, compare.Options{NoStatus: true})
	testkit.Check(t, err)
	var got []string
	for change, err := range result.WithObjects(t.Context()) {
		testkit.Check(t, err)
		got = append(got, fmt.Sprint(path.Base(change.Key), " ", change.Objects.Old["spec"], change.Objects.New["spec"], change.Objects.New["status"]))
	}
	want := []string{"b map[nodeName:2] map[nodeName:4] <nil>", "c map[nodeName:3] <nil> <nil>", "d <nil> map[nodeName:5] <nil>"}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	_, err = s.Client.Compact(t.Context(), after.View.Revision())
	testkit.Check(t, err)
	for _, last := range result.WithObjects(t.Context()) {
		err = last
	}
	if !errors.Is(err, source.ErrCompacted) {
		t.Errorf("after a compaction: %v", err)
	}
}

func TestEachItemOfAListIsNamedAndTheListIsCountedOnce(t *testing.T) {
	s := store{etcdtest.Start(t)}
	pod := func(image string) map[string]string {
		return map[string]string{"/pods/default/a": fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"uid":"u"},
			"spec":{"containers":[{"name":"a","image":"a:%s"},{"name":"b","image":"b:%[1]s"}]}}`, image)}
	}
	before, after := s.state(t, "/registry", pod("1")), s.state(t, "/registry", pod("2"))
	for noPaths, paths := range map[bool]int{false: 2, true: 0} {
		result, err := compare.Stores(t.Context(), before, after, compare.Options{NoPaths: noPaths})
		testkit.Check(t, err)
		changes, fields := slices.Collect(result.Changes()), result.Of("pods").Fields
		if len(changes) != 1 || len(changes[0].Changed) != paths || len(fields) != 1 || fields[0].Count != 1 || fields[0].New != `"a:2"` {
			t.Errorf("NoPaths %t: %+v and %+v", noPaths, changes, fields)
		}
	}
}
