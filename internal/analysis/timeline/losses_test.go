package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
)

func TestManyDeletionsAtOnceAreOneLoss(t *testing.T) {
	var lines []report.Moment
	add := func(second int64, resource, namespace, name string, change report.Action) {
		lines = append(lines, report.Moment{
			Revision: int64(10 + len(lines)), Key: name, Resource: resource, Namespace: namespace, Name: name, Change: change,
			Terminating: change == report.Updated, NotBefore: time.Unix(second, 0), NotAfter: time.Unix(second+1, 0),
		})
	}
	add(100, "pods", "shop", "earlier", report.Deleted)
	add(200, "persistentvolumeclaims", "shop", "data", report.Updated)
	add(200, "deployments.apps", "shop", "web", report.Deleted)
	add(201, "pods", "ci", "elsewhere", report.Deleted)
	add(201, "pods", "shop", "web-1", report.Deleted)
	add(202, "persistentvolumeclaims", "shop", "data", report.Deleted)
	add(300, "pods", "shop", "later", report.Deleted)

	var got string
	for _, loss := range losses(&cluster.Cluster{}, report.MomentsOf(lines), 1) {
		got += fmt.Sprintln(loss.Name, loss.Terminating, loss.Others, loss.Look)
	}
	if want := "data false map[deployments.apps:1 pods:1] etcdscope ls -n shop --revision=10\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
