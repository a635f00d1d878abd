package node

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/cmdline"
	"github.com/etcdscope/etcdscope/internal/source/live"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// tree holds files by their absolute paths.
type tree map[string]string

func (files tree) host() host {
	inMemory := fstest.MapFS{}
	for name, text := range files {
		inMemory[name[1:]] = &fstest.MapFile{Data: []byte(text)}
	}
	return host{"/host", inMemory}
}

const (
	apiServerPath = manifests + "/kube-apiserver.yaml"
	k3s           = "/var/lib/rancher/k3s/server"
	microK8s      = "/var/snap/microk8s/current"
	k3sConfig     = "/etc/rancher/k3s/config.yaml"
	openShiftDir  = "/etc/kubernetes/static-pod-resources/etcd-certs"
	openShiftEnv  = openShiftDir + "/configmaps/etcd-scripts/etcd.env"

	apiServer = `kind: Pod
spec:
  containers:
  - name: healthcheck
    args: [--etcd-servers=https://sidecar.invalid:1]
  - name: kube-apiserver
    command:
    - kube-apiserver
    - --etcd-servers=https://a.invalid:1,https://b.invalid:1
    - --etcd-cafile=/pki/etcd/ca.crt
    - --etcd-certfile=/pki/client.crt
    - --etcd-keyfile=/pki-keys/client.key
    volumeMounts:
    - {name: ca, mountPath: /pki/etcd/ca.crt, subPath: root.pem}
    - {name: pki, mountPath: /pki/}
  volumes:
  - {name: pki, hostPath: {path: /srv/pki}}
  - {name: ca, hostPath: {path: /srv/ca}}
`
	inShell = `spec:
  containers:
  - image: kube-apiserver:v1.34.3
    env: [{name: FIRST, value: "https://a.invalid:1"}]
    command: [/bin/sh, -ec]
    args:
    - |
      # it's not --etcd-servers=https://comment.invalid:1
      exec /usr/local/bin/kube-apiserver --etcd-servers "$(FIRST)" \
        --etcd_servers=https://b.invalid:1 --etcd-prefix=/old --etcd-prefix blue/ \
        --etcd-servers-overrides='/events#https://c.invalid:1;https://d.invalid:1,coordination.k8s.io/leases#https://c.invalid:1,/pods#https://a.invalid:1' \
        --encryption-provider-config /enc.yaml; echo done
`
	openShift = `# don't edit
export ETCDCTL_CACERT="/etc/kubernetes/static-pod-certs/ca.crt"
export ETCDCTL_CERT="/etc/kubernetes/static-pod-certs/all/etcd-peer-NODE_NAME.crt"
export ETCDCTL_KEY="/etc/kubernetes/static-pod-certs/all/etcd-peer-NODE_NAME.key"
export ETCDCTL_ENDPOINTS="https://a.invalid:1,https://b.invalid:1"
`
)

func registry(origin, endpoints, ca, pair string) Found {
	return Found{Origin: "/host" + origin, Prefix: "/registry", Live: &live.Config{
		Endpoints: strings.Split(endpoints, ","), CACert: "/host" + ca, Cert: "/host" + pair + ".crt", Key: "/host" + pair + ".key", Prefix: "/registry/",
	}}
}

func TestFind(t *testing.T) {
	const both = "https://a.invalid:1,https://b.invalid:1"
	fromPod := func(origin string) Found {
		found := registry(origin, both, "/srv/ca/root.pem", "/srv/pki/client")
		found.Live.Key = "/host/pki-keys/client.key"
		return found
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(apiServer)
	testkit.Check(t, err)
	stale := strings.ReplaceAll(apiServer, "a.invalid", "stale.invalid")
	kOps := registry("/srv/kubernetes/kube-apiserver/etcd-client.crt", "https://127.0.0.1:4001", "/srv/kubernetes/kube-apiserver/etcd-ca.crt", "/srv/kubernetes/kube-apiserver/etcd-client")
	kOps.APIServer = overrides("/events#https://127.0.0.1:4002")
	const pki, rke2Pod = "/etc/kubernetes/pki", "/data/agent/pod-manifests/kube-apiserver.yaml"

	for name, c := range map[string]struct {
		files tree
		want  Found
	}{
		"static Pod":     {tree{apiServerPath: apiServer, manifests + "/a.yaml": "{broken"}, fromPod(apiServerPath)},
		"BOM and CRLF":   {tree{apiServerPath: "\ufeff" + strings.ReplaceAll(apiServer, "\n", "\r\n")}, fromPod(apiServerPath)},
		"UTF-16":         {tree{apiServerPath: utf16}, fromPod(apiServerPath)},
		"kOps' manifest": {tree{manifests + "/kube-apiserver.manifest": apiServer}, fromPod(manifests + "/kube-apiserver.manifest")},
		"backups": {tree{
			apiServerPath: apiServer, apiServerPath + ".bak": stale, apiServerPath + "~": stale, manifests + "/.api.yaml": stale,
			manifests + "/kube-apiserver-2024.yaml": stale, manifests + "/old.yaml": stale, manifests + "/old/kube-apiserver.yaml": stale,
		}, fromPod(apiServerPath)},
		"shell": {tree{apiServerPath: inShell}, Found{
			Origin: "/host" + apiServerPath, Prefix: "/blue", EncryptionConfig: "/host/enc.yaml",
			APIServer: overrides("/events#https://c.invalid:1;https://d.invalid:1", "coordination.k8s.io/leases#https://c.invalid:1", "/pods#https://a.invalid:1"),
			Live:      &live.Config{Endpoints: strings.Split(both, ","), Prefix: "/blue/"},
		}},
		"socket": {tree{apiServerPath: `{"spec": {"containers": [{"name": "kube-apiserver", "args": ["--etcd-servers", "unix:///run/kine.sock"]}]}}`}, Found{
			Origin: "/host" + apiServerPath, Prefix: "/registry", Live: &live.Config{Endpoints: []string{"unix:///host/run/kine.sock"}, Prefix: "/registry/"},
		}},
		"MicroK8s": {tree{microK8s + "/args/kube-apiserver": "# the store\n--etcd-servers=\"unix://${SNAP_DATA}/kine.sock:12379\"\n--v=2\n"}, Found{
			Origin: "/host" + microK8s + "/args/kube-apiserver", Prefix: "/registry",
			Live: &live.Config{Endpoints: []string{"unix:///host" + microK8s + "/kine.sock:12379"}, Prefix: "/registry/"},
		}},
		"kubeadm with etcd's Pod alone": {
			tree{pki + "/apiserver-etcd-client.crt": "", manifests + "/etcd.yaml": "spec: {containers: [{command: [etcd, '--advertise-client-urls=https://a.invalid:1']}]}"},
			registry(manifests+"/etcd.yaml", "https://a.invalid:1", pki+"/etcd/ca.crt", pki+"/apiserver-etcd-client"),
		},
		"kubeadm without Pods": {
			tree{pki + "/apiserver-etcd-client.crt": "", pki + "/etcd/server.crt": ""},
			registry(pki+"/etcd/server.crt", localEtcd, pki+"/etcd/ca.crt", pki+"/apiserver-etcd-client"),
		},
		"kOps without Pods":  {tree{"/srv/kubernetes/kube-apiserver/etcd-client.crt": ""}, kOps},
		"RKE2 with data-dir": {tree{"/etc/rancher/rke2/config.yaml.d/50.yaml": "data-dir: /data", rke2Pod: apiServer}, fromPod(rke2Pod)},
		"k3s on SQLite": {
			tree{
				k3s + "/db/state.db": "", k3s + "/db/etcd/name": "", k3s + "/tls/etcd/server-client.crt": "", k3s + "/cred/encryption-config.json": "",
				k3sConfig: "kube-apiserver-arg: etcd-servers-overrides=/events#https://c.invalid:1", k3sConfig + ".d/more.yaml": "kube-apiserver-arg+: [v=2]",
			},
			Found{
				Origin: "/host" + k3s + "/db/state.db", File: "/host" + k3s + "/db/state.db", Prefix: "/registry",
				EncryptionConfig: "/host" + k3s + "/cred/encryption-config.json", APIServer: overrides("/events#https://c.invalid:1"),
			},
		},
		"k3s on etcd": {
			tree{k3s + "/db/state.db": "", k3s + "/db/etcd/config": "listen-client-urls: " + both},
			registry(k3s+"/db/etcd/config", both, k3s+"/tls/etcd/server-ca.crt", k3s+"/tls/etcd/server-client"),
		},
		"k3s on another etcd": {
			tree{k3s + "/db/state.db": "", k3sConfig: "{datastore-endpoint: '" + both + "', datastore-cafile: /ca, datastore-certfile: /c.crt, datastore-keyfile: /c.key}"},
			registry(k3sConfig, both, "/ca", "/c"),
		},
		"k0s": {
			tree{k0sData + "/pki/apiserver-etcd-client.crt": "", k0sData + "/db/state.db": ""},
			registry(k0sData+"/pki/apiserver-etcd-client.crt", localEtcd, k0sData+"/pki/etcd/ca.crt", k0sData+"/pki/apiserver-etcd-client"),
		},
		"k0s --single": {
			tree{k0sData + "/db/state.db": "", k0sConfig: "spec: {api: {extraArgs: {encryption-provider-config: /enc.yaml}}}"},
			Found{Origin: "/host" + k0sConfig, File: "/host" + k0sData + "/db/state.db", Prefix: "/registry", EncryptionConfig: "/host/enc.yaml"},
		},
		"k0s with raw arguments": {
			tree{k0sData + "/db/state.db": "", k0sConfig: "spec: {api: {rawArgs: [--encryption-provider-config, /enc.yaml]}}"},
			Found{Origin: "/host" + k0sConfig, File: "/host" + k0sData + "/db/state.db", Prefix: "/registry", EncryptionConfig: "/host/enc.yaml"},
		},
		"k0s running with --data-dir": {
			tree{
				k0sConfig: "spec: {storage: {type: etcd}}", "/data/db/my state.db": "", "/data/pki/apiserver-etcd-client.crt": "",
				k0sRunning: "spec: {k0sVars: {DataDir: /data}, nodeConfig: {spec: {storage: {type: kine, kine: {dataSource: 'sqlite://file:db/my%20state.db?mode=rwc'}}}}}",
			},
			Found{Origin: "/host" + k0sRunning, File: "/host/data/db/my state.db", Prefix: "/registry"},
		},
		"k0s on another etcd": {
			tree{k0sConfig: "spec: {storage: {etcd: {externalCluster: {endpoints: [" + both + "], caFile: /ca, clientCertFile: /c.crt, clientKeyFile: /c.key}}}}"},
			registry(k0sConfig, both, "/ca", "/c"),
		},
		"OpenShift": {
			tree{
				manifests + "/kube-apiserver-pod.yaml": "spec: {containers: [{name: kube-apiserver, args: [--openshift-config=/c.yaml]}]}",
				openShiftEnv:                           openShift, openShiftDir + "/all/etcd-metrics-m1.crt": "", openShiftDir + "/all/etcd-peer-m1.crt": "",
			},
			Found{Origin: "/host" + openShiftEnv, Live: &live.Config{
				Endpoints: strings.Split(both, ","), CACert: "/host" + openShiftDir + "/ca.crt",
				Cert: "/host" + openShiftDir + "/all/etcd-peer-m1.crt", Key: "/host" + openShiftDir + "/all/etcd-peer-m1.key",
			}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.files.host().find()
			testkit.Check(t, err)
			got.APIServer = overrides(got.APIServer.List("etcd-servers-overrides")...)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func overrides(values ...string) cmdline.Flags {
	if len(values) == 0 {
		return nil
	}
	return cmdline.Flags{"etcd-servers-overrides": values}
}

// denied is a file system as a user other than root sees it.
type denied struct {
	fs.FS
	folder string
}

func (d denied) Open(name string) (fs.File, error) {
	if strings.HasPrefix("/"+name, d.folder) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return d.FS.Open(name)
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		files               tree
		denied, cause, hint string
	}{
		"nothing":            {cause: "not a control-plane node", hint: "--endpoints"},
		"a worker":           {files: tree{manifests + "/kube-proxy.yaml": "kind: Pod"}, cause: "not a control-plane node", hint: "--file"},
		"a backup alone":     {files: tree{apiServerPath + ".bak": apiServer}, cause: "not a control-plane node", hint: "--file"},
		"an external etcd":   {files: tree{"/etc/kubernetes/pki/apiserver-etcd-client.crt": ""}, cause: "not a control-plane node", hint: "--file"},
		"a broken manifest":  {files: tree{apiServerPath: "spec:\n\t- x"}, cause: "/host" + apiServerPath, hint: "mend"},
		"a huge manifest":    {files: tree{apiServerPath: strings.Repeat("#", 2<<20)}, cause: "larger than 1 MiB", hint: "mend"},
		"a private manifest": {files: tree{apiServerPath: apiServer}, denied: apiServerPath, cause: "/host" + apiServerPath + ": permission denied", hint: "sudo"},
		"a private k3s":      {files: tree{k3s + "/db/state.db": ""}, denied: k3s, cause: "permission denied", hint: "sudo"},
		"no endpoints":       {files: tree{openShiftEnv: "export A=b"}, cause: "ETCDCTL_ENDPOINTS", hint: "mend"},
		"a k0s worker":       {files: tree{k0sData + "/pki/ca.crt": ""}, cause: "not a control-plane node", hint: "--file"},
		"k0s on an SQL server": {
			files: tree{k0sConfig: "spec: {storage: {type: kine, kine: {dataSource: 'mysql://k0s:CANARY@tcp(db.invalid)/k0s'}}}"}, cause: "database server", hint: "kine.sock",
		},
		"an SQL server": {
			files: tree{k3s + "/db/state.db": "", k3sConfig: "datastore-endpoint: postgres://k3s:CANARY@db.invalid/k3s"}, cause: "SQL server", hint: "kine.sock",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := c.files.host()
			if c.denied != "" {
				h.files = denied{h.files, c.denied}
			}
			_, err := h.find()
			if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(fault.Hint(err), c.hint) || strings.Contains(err.Error()+fault.Hint(err), "CANARY") {
				t.Errorf("got %v (hint: %s), want %q (hint: %s)", err, fault.Hint(err), c.cause, c.hint)
			}
		})
	}
}

func TestFoundEtcdCanBeRead(t *testing.T) {
	ca := etcdtest.NewCA(t)
	server := etcdtest.Start(t, etcdtest.MutualTLS(ca, ca.Issue(t, "etcd", time.Hour)))
	_, err := server.Client.Put(t.Context(), "/registry/namespaces/default", "found")
	testkit.Check(t, err)
	client := ca.Issue(t, "kube-apiserver", time.Hour)
	root := t.TempDir()
	for name, content := range map[string][]byte{
		apiServerPath:          []byte(strings.Replace(apiServer, "https://a.invalid:1,https://b.invalid:1", server.Endpoint, 1)),
		"/srv/ca/root.pem":     testkit.Read(t, ca.Cert),
		"/srv/pki/client.crt":  testkit.Read(t, client.Cert),
		"/pki-keys/client.key": testkit.Read(t, client.Key),
	} {
		testkit.Check(t, os.MkdirAll(filepath.Dir(root+name), 0o700))
		testkit.Check(t, os.WriteFile(root+name, content, 0o600))
	}

	found, err := Find(root)
	testkit.Check(t, err)
	store, err := live.Dial(t.Context(), *found.Live)
	testkit.Check(t, err)
	defer store.Close()
	view, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	record, _, err := source.Get(t.Context(), view, found.Prefix+"/namespaces/default")
	if err != nil || string(record.Value) != "found" {
		t.Errorf("got %q, %v", record.Value, err)
	}
}

func FuzzFind(f *testing.F) {
	places := []string{apiServerPath, openShiftEnv, k3sConfig, k3s + "/db/etcd/config"}
	f.Add(uint8(0), apiServer)
	f.Add(uint8(0), inShell)
	f.Add(uint8(1), openShift)
	f.Add(uint8(2), "datastore-endpoint: https://a.invalid:1\nkube-apiserver-arg+: [etcd-prefix=/x]")
	f.Add(uint8(2), "datastore-endpoint: https://a.invalid:1\nkube-apiserver-arg: etcd-servers=")
	f.Add(uint8(3), "listen-client-urls: https://a.invalid:1")
	f.Add(uint8(3), "listen-client-urls: ','")
	f.Fuzz(func(t *testing.T, place uint8, text string) {
		found, err := tree{places[int(place)%len(places)]: text}.host().find()
		if err != nil {
			if fault.Hint(err) == "" {
				t.Errorf("%v has no hint", err)
			}
			return
		}
		if found.Live == nil || len(found.Live.Endpoints) == 0 {
			t.Fatalf("found no endpoint in %+v", found)
		}
		for _, name := range []string{found.Origin, found.EncryptionConfig, found.Live.CACert, found.Live.Cert, found.Live.Key} {
			if name != "" && !strings.HasPrefix(name+"/", "/host/") {
				t.Errorf("%s is outside the root", name)
			}
		}
	})
}
