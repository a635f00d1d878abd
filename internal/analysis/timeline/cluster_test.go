package timeline_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/etcdscope/etcdscope/internal/analysis/timeline"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// staged writes into a real etcd as an API server would, and keeps an audit log.
type staged struct {
	t       *testing.T
	server  *etcdtest.Server
	now     time.Time
	created map[string]time.Time
	log     strings.Builder
	ticks   int
}

func stage(t *testing.T) *staged {
	s := &staged{t: t, server: etcdtest.Start(t), now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), created: map[string]time.Time{}}
	s.write("/registry/namespaces/n", &corev1.Namespace{})
	for range 4 {
		s.tick()
	}
	return s
}

// tick lets time pass, with an ordinary write that dates it.
func (s *staged) tick() {
	s.now, s.ticks = s.now.Add(10*time.Second), s.ticks+1
	name := fmt.Sprint("tick-", s.ticks)
	s.event("clock", "create", name, 201, "")
	s.configMap(name, nil)
	s.now = s.now.Add(10 * time.Second)
}

func (s *staged) configMap(name string, edit func(*corev1.ConfigMap)) int64 {
	key, o := "/registry/configmaps/n/"+name, &corev1.ConfigMap{Data: map[string]string{"at": s.now.String()}}
	if s.stamp(key, o); edit != nil {
		edit(o)
	}
	return s.put(key, s.encode(o))
}

func (s *staged) write(key string, o object.Item) int64 {
	s.stamp(key, o)
	return s.put(key, s.encode(o))
}

func (s *staged) stamp(key string, o object.Item) {
	if s.created[key].IsZero() {
		s.created[key] = s.now
	}
	parts := strings.Split(key, "/")
	if o.SetName(parts[len(parts)-1]); len(parts) == 5 {
		o.SetNamespace(parts[3])
	}
	o.SetUID(types.UID(key))
	o.SetCreationTimestamp(metav1.NewTime(s.created[key]))
	o.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "tool", Operation: "Update", Time: new(metav1.NewTime(s.now))}})
}

func (s *staged) encode(o object.Item) string {
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	testkit.Check(s.t, err)
	o.GetObjectKind().SetGroupVersionKind(kinds[0])
	var value bytes.Buffer
	testkit.Check(s.t, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(o, &value))
	return value.String()
}

func (s *staged) put(key, value string) int64 {
	response, err := s.server.Client.Put(s.t.Context(), key, value)
	testkit.Check(s.t, err)
	return response.Header.Revision
}

func (s *staged) delete(name string) int64 {
	response, err := s.server.Client.Delete(s.t.Context(), "/registry/configmaps/n/"+name)
	testkit.Check(s.t, err)
	return response.Header.Revision
}

// event logs a request for a ConfigMap. more has further members, each with a comma before it.
func (s *staged) event(user, verb, name string, code int, more string) {
	s.now = s.now.Add(time.Millisecond)
	fmt.Fprintf(&s.log, `{"stage":"ResponseComplete","verb":%q,"user":{"username":%q},"responseStatus":{"code":%d},`+
		`"objectRef":{"resource":"configmaps","namespace":"n","name":%q},"requestReceivedTimestamp":%q,"stageTimestamp":%[5]q%s}`+"\n",
		verb, user, code, name, s.now.Format(time.RFC3339Nano), more)
}

func (s *staged) run(o timeline.Options) (report.Timeline, map[int64]report.Moment) {
	doc, err := timeline.Run(s.t.Context(), clustertest.Open(s.t, clustertest.Live(s.t, s.server, nil)), o)
	testkit.Check(s.t, err)
	byRevision := map[int64]report.Moment{}
	for m := range doc.Changes.All {
		byRevision[m.Revision] = m
	}
	return doc, byRevision
}
