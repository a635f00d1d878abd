//go:build e2e

package deploy

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func TestTheAPIServerAcceptsTheManifestsAndTheirCommandsRun(t *testing.T) {
	plane := kubetest.Start(t, kubetest.Options{})
	create := func(name string) []byte {
		return []byte(plane.Kubectl(t, "", "create", "--validate=strict", "-o", "yaml", "-f", filepath.Join(testkit.Root(), "deploy", name)))
	}
	var job batchv1.Job
	var cronJob batchv1.CronJob
	testkit.Check(t, yaml.Unmarshal(create("job.yaml"), &job))
	testkit.Check(t, yaml.Unmarshal(create("cronjob.yaml"), &cronJob))

	ca := etcdtest.NewCA(t)
	client := ca.Issue(t, "client", time.Hour)
	etcd := etcdtest.Start(t, etcdtest.MutualTLS(ca, ca.Issue(t, "server", time.Hour)))
	etcdtest.Load(t, etcd, testkit.After(t))
	here := strings.NewReplacer("https://127.0.0.1:2379", etcd.Endpoint, "/pki/ca.crt", ca.Cert, "/pki/client.crt", client.Cert, "/pki/client.key", client.Key)

	for _, pod := range []corev1.PodSpec{job.Spec.Template.Spec, cronJob.Spec.JobTemplate.Spec.Template.Spec} {
		container := pod.Containers[0]
		if *pod.AutomountServiceAccountToken || !*container.SecurityContext.ReadOnlyRootFilesystem || container.Resources.Limits.Memory().IsZero() ||
			slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return !mount.ReadOnly && mount.MountPath != "/tmp" }) {
			t.Errorf("the Pod is not confined: %+v", pod)
		}
		args := strings.Split(here.Replace(strings.Join(container.Args, "\n")), "\n")
		if !slices.Contains(args, "--endpoints="+etcd.Endpoint) {
			t.Fatalf("%q would not read the test's own etcd", args)
		}
		output, err := exec.CommandContext(t.Context(), "etcdscope", args...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "gizmos.legacy.example.com") {
			t.Errorf("%q: %v\n%s", args, err, output)
		}
	}
}
