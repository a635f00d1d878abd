package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// logOfTheJob is a command that prints what the Job's Pod would, if it ran on the test's etcd.
func logOfTheJob(t *testing.T) string {
	var job struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	testkit.Check(t, yaml.Unmarshal(testkit.Read(t, filepath.Join(testkit.Root(), "deploy/job.yaml")), &job))
	args := strings.Join(job.Spec.Template.Spec.Containers[0].Args, " ")
	return "etcdscope " + regexp.MustCompile(`--(endpoints|cacert|cert|key)=\S+`).ReplaceAllString(args, "") + " 2>&1"
}

// TestTheManualsRecipesRun leaves out only the lines that build an image and create the Job, which e2e does.
func TestTheManualsRecipesRun(t *testing.T) {
	t.Parallel()
	server, folder := etcdtest.Start(t), t.TempDir()
	etcdtest.Load(t, server, testkit.After(t))
	run := func(script string) string {
		command := exec.CommandContext(t.Context(), "sh", "-c", script)
		command.Dir, command.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "WORK=" + folder, "ETCDCTL_ENDPOINTS=" + server.Endpoint}
		output, _ := command.CombinedOutput() // a gate may fail, and an error has a hint
		if regexp.MustCompile(`(?m)^(hint: |sh: |cp: |mv: )|could not be read ·`).Match(output) {
			t.Errorf("%s\n%s", script, output)
		}
		return string(output)
	}
	nightly := testkit.Path("nightly")
	run("mkdir audits backups keys crds textfile && cp -r " + nightly + " . && cp nightly/encryption.json enc.yaml && " +
		"cp nightly/n11.db.gz stolen.db && cp " + testkit.After(t) + " snapshot.db && cp snapshot.db backups/east.db && " +
		"cp " + testkit.Path("upgrade/encryption.json") + " keys/east.json && etcdscope audit -o json >audits/west.json")
	here := strings.NewReplacer(
		"kubectl -n kube-system logs job/etcdscope-audit", "("+logOfTheJob(t)+")",
		"/var/lib/node_exporter/textfile", "textfile", "/backups/nightly", folder+"/nightly", "/etc/enc.yaml", folder+"/enc.yaml", "sudo ", "")
	for _, page := range []string{"fleet.md", "backups.md"} {
		text := string(testkit.Read(t, filepath.Join(testkit.Root(), "docs", page)))
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
			run(regexp.MustCompile(`(?m)^.*(podman|kubectl).*\n`).ReplaceAllString(here.Replace(block[1]), ""))
		}
	}
	if report := run("etcdscope fleet audits"); !strings.HasPrefix(report, "2 clusters") || strings.Contains(report, "could not be read") {
		t.Errorf("the Job's log is no audit:\n%s", report)
	}
	if gauges := run("cat textfile/*.prom"); !strings.Contains(gauges, "etcdscope_objects") || !strings.Contains(gauges, "etcdscope_backups_passed") {
		t.Errorf("gauges are missing:\n%s", gauges)
	}
}
