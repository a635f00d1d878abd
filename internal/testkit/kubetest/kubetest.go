// Package kubetest runs a real Kubernetes control plane over a fresh embedded etcd, on loopback.
// It takes kube-apiserver, kube-controller-manager and kubectl from .tools, where `make e2e` puts them.
package kubetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

// Release is a release of Kubernetes that the tests can run.
type Release string

// The releases.
const (
	V134 Release = "1.34"
	V137 Release = "1.37"
)

func (r Release) folder() string {
	if r == V137 {
		return testkit.Path("../.tools/kubernetes-1.37/bin")
	}
	return testkit.Path("../.tools/kubernetes/bin")
}

// Options shape a control plane.
type Options struct {
	Release        Release // V134 if it is empty
	APIServerFlags []string
	// Controllers also runs the controllers for garbage collection, namespaces and storage migration.
	Controllers bool
	// ControllerFlags come after the usual ones. A --controllers among them adds to those.
	ControllerFlags []string
	// FeatureGates goes to both programs, such as "MutatingAdmissionPolicy=true".
	FeatureGates string
	// Migrator switches on StorageVersionMigration where it is off by default.
	Migrator bool
	// MayStayUnready waits only until the API server answers. One that cannot read its Secrets never gets ready.
	MayStayUnready bool
}

// Cluster is a running control plane. It stops when the test ends.
type Cluster struct {
	Etcd       *etcdtest.Server
	Kubeconfig string // its path
	Release    Release

	home           string
	apiServerFlags []string // the same for every start
	owner          testing.TB

	logs    []string
	stop    context.CancelFunc
	running sync.WaitGroup
	exited  atomic.Bool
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
		Etcd: etcdtest.Start(t), home: t.TempDir(), owner: t, stop: func() {},
		Kubeconfig: testkit.Write(t, "kubeconfig", fmt.Appendf(nil, kubeconfig, address, ca.Cert, token)),
	}
	c.apiServerFlags = []string{
		"--bind-address=" + host, "--secure-port=" + port,
		// The default reconciler refuses a loopback address, and the default address is the host's own.
		"--advertise-address=" + host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.96.0.0/24",
		"--tls-cert-file=" + serving.Cert, "--tls-private-key-file=" + serving.Key, "--cert-dir=" + c.home,
		"--token-auth-file=" + testkit.Write(t, "tokens", []byte(token+",admin,1,system:masters\n")), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + address,
		"--service-account-key-file=" + serving.Cert, "--service-account-signing-key-file=" + serving.Key,
	}
	t.Cleanup(c.Stop)
	c.Restart(t, options)
	return c
}

// Restart runs the control plane again on c.Etcd, with the same address and credentials, with another
// release or other flags, and waits until it is ready. No other test may use the cluster meanwhile.
func (c *Cluster) Restart(t testing.TB, options Options) {
	t.Helper()
	c.Stop()
	c.Release = cmp.Or(options.Release, V134)
	shared := []string{"--feature-gates=" + options.FeatureGates}
	if options.Migrator && c.Release == V134 {
		shared = append(shared, "--feature-gates=StorageVersionMigrator=true,InformerResourceVersion=true")
		options.APIServerFlags = append([]string{"--runtime-config=storagemigration.k8s.io/v1alpha1=true"}, options.APIServerFlags...)
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(c.owner.Context())
	c.serve(ctx, t, "kube-apiserver", slices.Concat(c.apiServerFlags, []string{"--etcd-servers=" + c.Etcd.Endpoint}, shared, options.APIServerFlags))
	if !options.MayStayUnready {
		c.Await(t, "kubectl get --raw /readyz")
	}
	c.Await(t, "kubectl get namespace default")
	if options.Controllers {
		c.serve(ctx, t, "kube-controller-manager", slices.Concat([]string{
			"--kubeconfig=" + c.Kubeconfig, "--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false",
			"--controllers=garbage-collector-controller,namespace-controller,storage-version-migrator-controller",
		}, shared, options.ControllerFlags))
	}
}

// Stop ends the API server and the controllers. etcd keeps running.
func (c *Cluster) Stop() {
	c.stop()
	c.running.Wait()
	c.logs = nil
	c.exited.Store(false)
	_ = os.RemoveAll(filepath.Join(c.home, ".kube")) // kubectl's cache of what this release served
}

// command gives a program an environment that names this cluster and no other.
func (c *Cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = c.home, 5*time.Second
	cmd.Env = []string{
		"PATH=" + c.Release.folder() + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + c.home, "KUBECONFIG=" + c.Kubeconfig, "ETCDCTL_ENDPOINTS=" + c.Etcd.Endpoint,
	}
	return cmd
}

func (c *Cluster) serve(ctx context.Context, t testing.TB, program string, flags []string) {
	t.Helper()
	log, err := os.Create(filepath.Join(c.owner.TempDir(), program+".log"))
	testkit.Check(t, err)
	defer log.Close()
	cmd := c.command(ctx, filepath.Join(c.Release.folder(), program), flags...)
	cmd.Stdout, cmd.Stderr = log, log
	testkit.Check(t, cmd.Start())
	c.logs = append(c.logs, log.Name())
	c.running.Go(func() {
		_ = cmd.Wait() // Stop kills it; Await reports an earlier end
		c.exited.Store(true)
	})
}

// Kubectl runs kubectl, which must succeed, and returns its standard output.
func (c *Cluster) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := c.command(t.Context(), filepath.Join(c.Release.folder(), "kubectl"), args...)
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
	combined, err := c.command(t.Context(), "sh", "-c", command).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(combined), exit.ExitCode()
	}
	testkit.Check(t, err)
	return string(combined), 0
}

// Expect runs a command line, which must exit with this status and print each of the texts, wrapped or not.
func (c *Cluster) Expect(t testing.TB, command string, status int, texts ...string) (output string) {
	t.Helper()
	output, got := c.Shell(t, command)
	if got != status {
		t.Fatalf("%s: exit status %d, want %d\n%s", command, got, status, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) && !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Fatalf("%s does not say %q:\n%s", command, text, output)
		}
	}
	return output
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
