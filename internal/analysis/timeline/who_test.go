package timeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestTheAuditLogNamesEachUser(t *testing.T) {
	s, want := stage(t), map[int64]report.Author{}
	expect := func(revision int64, author report.Author) {
		want[revision] = author
		s.tick()
	}
	s.event("alice", "create", "a", 201, `,"impersonatedUser":{"username":"bob"},"requestObject":{"verb":"get"}`)
	expect(s.configMap("a", nil), report.Author{User: "alice", As: "bob"})

	s.event("generated", "create", "", 201, "")
	expect(s.configMap("b", nil), report.Author{User: "generated"})

	s.event("refused", "patch", "a", 403, "")
	s.event("dry", "patch", "a", 200, `,"requestURI":"/x?dryRun=All"`)
	s.event("reader", "get", "a", 200, "")
	expect(s.configMap("a", nil), report.Author{Unaudited: true})

	s.event("first", "patch", "a", 200, "")
	s.event("second", "patch", "a", 200, "")
	want[s.configMap("a", nil)] = report.Author{User: "first", Uncertain: true}
	expect(s.configMap("a", nil), report.Author{User: "second", Uncertain: true})

	s.event("idle", "patch", "a", 200, `,"userAgent":"other/1"`)
	s.event("busy", "patch", "a", 200, `,"userAgent":"tool/1"`)
	expect(s.configMap("a", nil), report.Author{User: "busy"})

	revision := s.configMap("a", nil)
	s.event("idle", "patch", "a", 200, `,"responseObject":{"metadata":{"resourceVersion":"3"}}`)
	s.event("exact", "patch", "a", 200, fmt.Sprintf(`,"responseObject":{"metadata":{"resourceVersion":"%d"}}`, revision))
	expect(revision, report.Author{User: "exact"})

	s.event("timed-out", "update", "a", 504, "")
	expect(s.configMap("a", nil), report.Author{User: "timed-out", Uncertain: true})

	s.event("sweeper", "deletecollection", "", 200, "")
	want[s.delete("a")] = report.Author{User: "sweeper"}
	expect(s.delete("b"), report.Author{User: "sweeper"})
	expect(s.delete("tick-1"), report.Author{Unaudited: true})
	expect(s.write("/registry/serviceaccounts/n/not-in-the-policy", &corev1.ServiceAccount{}), report.Author{})

	s.log.WriteString("\x1b[2Jthe event of the next write was here\n")
	expect(s.configMap("torn", nil), report.Author{})
	log := testkit.Write(t, "audit.log", []byte(s.log.String()+`{"stage":"Resp`))
	expect(s.configMap("after-the-log", nil), report.Author{})

	doc, got := s.run(timeline.Options{All: true, AuditLogs: []string{log, log}})
	for revision, author := range want {
		if got[revision].Author != author {
			t.Errorf("revision %d of %s: got %+v, want %+v", revision, got[revision].Key, got[revision].Author, author)
		}
	}
	if gaps := doc.Coverage.String(); !strings.Contains(gaps, "1 line that could not be read") || doc.AuditLog.Silent != 5 {
		t.Errorf("the gaps are %q, and the log is silent on %d writes", gaps, doc.AuditLog.Silent)
	}
}

func TestARequestThatWroteNothingGetsNoCredit(t *testing.T) {
	s, want := stage(t), map[int64]report.Author{}
	expect := func(revision int64, author report.Author) {
		want[revision] = author
		s.tick()
	}
	s.event("dry", "delete", "tick-1", 200, `,"requestObject":{"kind":"DeleteOptions","dryRun":["All"]}`)
	expect(s.delete("tick-1"), report.Author{Unaudited: true})

	// The API server ignores the address of a deletion that has a body.
	s.event("sly", "delete", "tick-2", 200, `,"requestURI":"/x?dryRun=All","requestObject":{"kind":"DeleteOptions"}`)
	expect(s.delete("tick-2"), report.Author{User: "sly"})
	s.event("sly", "delete", "tick-3", 200, `,"requestURI":"/x?dryRun=All","level":"Metadata"`)
	expect(s.delete("tick-3"), report.Author{User: "sly", Uncertain: true})

	for _, body := range []string{`{"dryRun":["All"]}`, `{"dryRun":true,"deleteOptions":1}`, `[{"value":"dryRun"}]`} {
		s.event("odd", "patch", "tick-4", 200, `,"requestObject":`+body)
		expect(s.configMap("tick-4", nil), report.Author{User: "odd"})
	}

	// A patch that changes nothing answers with the revision of the write before it.
	revision, before := s.configMap("tick-4", nil), s.now
	answer := fmt.Sprintf(`,"userAgent":"other/1","responseObject":{"metadata":{"resourceVersion":"%d"}}`, revision)
	s.event("idle", "patch", "tick-4", 200, answer)
	expect(revision, report.Author{User: "idle", Uncertain: true})

	s.event("idle", "patch", "tick-4", 200, "")
	unsigned := func(o *corev1.ConfigMap) { o.Data, o.ManagedFields[0].Time.Time = nil, before }
	expect(s.configMap("tick-4", unsigned), report.Author{User: "idle", Uncertain: true})

	_, got := s.run(timeline.Options{All: true, AuditLogs: []string{testkit.Write(t, "audit.log", []byte(s.log.String()))}})
	for revision, author := range want {
		if got[revision].Author != author {
			t.Errorf("revision %d of %s: got %+v, want %+v", revision, got[revision].Key, got[revision].Author, author)
		}
	}
}

func TestAWriteThatNoAPIServerMakesIsNobodys(t *testing.T) {
	const year = 365 * 24 * time.Hour
	s, want := stage(t), map[int64]string{}
	forge := func(sign, name string, edit func(*corev1.ConfigMap)) {
		want[s.configMap(name, edit)] = sign
		s.tick()
		s.tick()
	}
	forge("time stamp", "old", func(o *corev1.ConfigMap) { o.CreationTimestamp.Time = s.now.Add(-year) })
	forge("time stamp", "future", func(o *corev1.ConfigMap) { o.CreationTimestamp.Time = s.now.Add(year) })
	forge("time stamp", "tick-1", func(o *corev1.ConfigMap) { o.ManagedFields[0].Time.Time = s.now.Add(-year) })
	forge("changed the UID", "tick-2", func(o *corev1.ConfigMap) { o.UID = "another" })
	forge("resourceVersion", "copied", func(o *corev1.ConfigMap) { o.ResourceVersion = "7" })
	forge("no UID", "bare", func(o *corev1.ConfigMap) { o.UID = "" })
	forge("its key", "moved", func(o *corev1.ConfigMap) { o.Name = "other" })
	want[s.put("/registry/configmaps/n/json", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"json"}}`)] = "encoding"

	// A restore through the API server may put old managedFields back.
	same := func(o *corev1.ConfigMap) { o.Data = nil }
	s.configMap("restored", same)
	s.configMap("restored", func(o *corev1.ConfigMap) { o.Data, o.ManagedFields[0].Time.Time = nil, s.now.Add(-year) })
	s.tick()

	doc, got := s.run(timeline.Options{})
	for revision, sign := range want {
		if m := got[revision]; !strings.Contains(m.Foreign, sign) || m.Writer != "" {
			t.Errorf("revision %d: got %+v, want the sign %q", revision, m, sign)
		}
	}
	for m := range doc.Changes.All {
		if m.Foreign != "" && want[m.Revision] == "" {
			t.Errorf("%s is marked: %s", m.Key, m.Foreign)
		}
	}
}
