// Package kubetest runs a real Kubernetes control plane over a fresh embedded etcd, on loopback.
// It takes kube-apiserver, kube-controller-manager and kubectl from the PATH.
package kubetest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// patience is how long anything may take on a loaded machine.
const patience = 4 * time.Minute

// Options shape a control plane.
type Options struct {
	APIServerFlags []string
	// Controllers also runs the controllers for garbage collection, namespaces and storage migration.
	Controllers bool
	// FeatureGates goes to both programs, such as "StorageVersionMigrator=true".
	FeatureGates string
}

// Cluster is a running control plane. It stops when the test ends.
type Cluster struct {
	Etcd       *etcdtest.Server
	Kubeconfig string // its path

	home   string
	logs   []string
	exited atomic.Bool
}

const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
`

// Start runs a control plane with nothing in it, and waits until it is ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	ca, address, token := etcdtest.NewCA(t), etcdtest.FreeAddress(t), rand.Text()
	serving := ca.Issue(t, "kube-apiserver", 24*time.Hour)
	host, port, err := net.SplitHostPort(address)
	testkit.Check(t, err)
	c := &Cluster{
		Etcd: etcdtest.Start(t), home: t.TempDir(),
		Kubeconfig: testkit.Write(t, "kubeconfig", fmt.Appendf(nil, kubeconfig, address, ca.Cert, token)),
	}
	c.serve(t, "kube-apiserver", append([]string{
		"--etcd-servers=" + c.Etcd.Endpoint, "--bind-address=" + host, "--secure-port=" + port,
		// The default reconciler refuses a loopback address, and the default address is the host's own.
		"--advertise-address=" + host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.96.0.0/24",
		"--tls-cert-file=" + serving.Cert, "--tls-private-key-file=" + serving.Key, "--cert-dir=" + c.home,
		"--token-auth-file=" + testkit.Write(t, "tokens", []byte(token+",admin,1,system:masters\n")), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + address,
		"--service-account-key-file=" + serving.Cert, "--service-account-signing-key-file=" + serving.Key,
		"--feature-gates=" + options.FeatureGates,
	}, options.APIServerFlags...))
	c.Await(t, "kubectl get --raw /readyz && kubectl get namespace default")
	if options.Controllers {
		c.serve(t, "kube-controller-manager", []string{
			"--kubeconfig=" + c.Kubeconfig, "--bind-address=" + host, "--secure-port=0", "--leader-elect=false",
			"--controllers=garbage-collector-controller,namespace-controller,storage-version-migrator-controller",
			"--feature-gates=" + options.FeatureGates,
		})
	}
	return c
}

// command gives a program an environment that names this cluster and no other.
func (c *Cluster) command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.WaitDelay = c.home, time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.home, "KUBECONFIG=" + c.Kubeconfig, "ETCDCTL_ENDPOINTS=" + c.Etcd.Endpoint}
	return cmd
}

func (c *Cluster) serve(t testing.TB, program string, flags []string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), program+".log"))
	testkit.Check(t, err)
	defer log.Close()
	cmd := c.command(t, program, flags...)
	cmd.Stdout, cmd.Stderr = log, log
	testkit.Check(t, cmd.Start())
	c.logs = append(c.logs, log.Name())
	var running sync.WaitGroup
	running.Go(func() {
		_ = cmd.Wait() // the end of the test's context kills it; an earlier end is for Await to tell
		c.exited.Store(true)
	})
	t.Cleanup(running.Wait)
}

// Kubectl runs kubectl, which must succeed, and returns its standard output.
func (c *Cluster) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := c.command(t, "kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(output)
}

// Shell runs a command line in sh, where kubectl and etcdscope reach this cluster unasked.
// It returns both output streams as one.
func (c *Cluster) Shell(t testing.TB, command string) (output string, status int) {
	t.Helper()
	combined, err := c.command(t, "sh", "-c", command).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(combined), exit.ExitCode()
	}
	testkit.Check(t, err)
	return string(combined), 0
}

// Await repeats a command line until it succeeds.
func (c *Cluster) Await(t testing.TB, command string) {
	t.Helper()
	const notFound, logTail = 127, 3000
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		output, status := c.Shell(t, command)
		if status == 0 {
			return
		}
		if status == notFound || c.exited.Load() || time.Now().After(deadline) {
			for _, path := range c.logs {
				log := testkit.Read(t, path)
				t.Logf("%s ends:\n%s", filepath.Base(path), log[max(0, len(log)-logTail):])
			}
			t.Fatalf("%s never succeeded:\n%s", command, output)
		}
	}
}
