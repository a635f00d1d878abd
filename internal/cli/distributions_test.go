package cli_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/etcdscope/etcdscope/internal/cli"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

const tillPIN = "CANARY-pin"

var rke1Node = map[string]string{"/registry/minions/a": `{"apiVersion":"v1","kind":"Node",` +
	`"metadata":{"name":"a","annotations":{"rke.cattle.io/internal-ip":"192.0.2.1"}}}`}

func base64Of(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// wantOutput runs a command, which must end with the status, say each of the texts, wrapped or not, and keep every secret.
func wantOutput(t *testing.T, status int, args []string, texts ...string) string {
	t.Helper()
	var output bytes.Buffer
	got := cli.Main(args, cli.Environment{Stdout: &output, Stderr: &output, NodeRoot: t.TempDir()})
	flat := strings.Join(strings.Fields(output.String()), " ")
	missing := slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(flat, text) })
	leaks := strings.Contains(flat, "CANARY") || strings.Contains(flat, base64Of("CANARY"))
	if got != status || len(missing) > 0 || leaks && !slices.Contains(args, "--reveal") {
		t.Errorf("%q: exit %d, want %d; it lacks %q, or shows a secret:\n%s", args, got, status, missing, &output)
	}
	return flat
}

func configFor(resource, secret string) string {
	return fmt.Sprintf(`{"kind":"EncryptionConfiguration","resources":[{"resources":[%q],`+
		`"providers":[{"aescbc":{"keys":[{"name":"1","secret":%q}]}}]}]}`, resource, base64Of(fmt.Sprintf("%32s", secret)))
}

func sealed(t *testing.T, secret, plain string) string {
	block, err := aes.NewCipher(fmt.Appendf(nil, "%32s", secret))
	testkit.Check(t, err)
	body, err := aestransformer.NewCBCTransformer(block).TransformToStorage(t.Context(), []byte(plain), value.DefaultContext(nil))
	testkit.Check(t, err)
	return "k8s:enc:aescbc:v1:1:" + string(body)
}

func sealedSecret(t *testing.T, namespace, name, field, content string) string {
	return sealed(t, "main", fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q,"namespace":%q},"data":{%q:%q}}`,
		name, namespace, field, base64Of(content)))
}

// smallCluster has one Secret, under the key "main", and the other values.
func smallCluster(t *testing.T, prefix string, more map[string]string) map[string]string {
	values := map[string]string{
		prefix + "/namespaces/kube-system": `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":"1"}}`,
		prefix + "/secrets/shop/till":      sealedSecret(t, "shop", "till", "pin", tillPIN),
	}
	maps.Copy(values, more)
	return values
}

func snapshotOf(t *testing.T, values map[string]string) string {
	server := etcdtest.Start(t)
	clustertest.Live(t, server, values)
	return server.Snapshot(t)
}

func tarOf(t *testing.T, files map[string]string) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	testkit.Check(t, archive.WriteHeader(&tar.Header{Name: "backup/", Typeflag: tar.TypeDir}))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		testkit.Check(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		testkit.Check(t, err)
	}
	testkit.Check(t, errors.Join(archive.Close(), zipper.Close()))
	return packed.Bytes()
}

func bootstrapKey(t *testing.T, password, files string) map[string]string {
	const salt = "0123456789abcdef"
	secret, err := pbkdf2.Key(sha1.New, password, []byte(salt), 4096, 32)
	testkit.Check(t, err)
	block, err := aes.NewCipher(secret)
	testkit.Check(t, err)
	gcm, err := cipher.NewGCM(block)
	testkit.Check(t, err)
	nonce := make([]byte, gcm.NonceSize())
	key := fmt.Sprintf("/bootstrap/%x", sha256.Sum256([]byte(password)))[:len("/bootstrap/")+12]
	return map[string]string{key: salt + ":" + base64Of(string(gcm.Seal(nonce, nonce, []byte(files), nil)))}
}

func TestATokenOpensItsSnapshot(t *testing.T) {
	t.Parallel()
	config := base64Of(configFor("secrets", "main"))
	for _, file := range []string{`{"Timestamp":"2026-03-01T02:00:00Z","Content":"` + config + `"}`, `"` + config + `"`} {
		bootstrap := bootstrapKey(t, "CANARY:token", `{"ServerCAKey":{"Content":"`+base64Of("CANARY-ca")+`"},"EncryptionConfig":`+file+`}`)
		store := snapshotOf(t, smallCluster(t, "/registry", bootstrap))
		token := func(text string) string { return "--token-file=" + testkit.Write(t, "token", []byte(text)) }
		right := token("K10" + strings.Repeat("a", 64) + "::server:CANARY:token\n")
		wantOutput(t, 0, []string{"backups", store, right}, "token fits", "k3s server --cluster-reset --cluster-reset-restore-path=/")
		wantOutput(t, 0, []string{"backups", store, token("older\r\nCANARY:token\r\n")}, "token fits")
		wantOutput(t, 3, []string{"backups", store, token("CANARY-other")}, "token wrong", "does not fit")
		wantOutput(t, 4, []string{"backups", store}, "token needed")
		wantOutput(t, 1, []string{"ls", "-f", store, token("CANARY-other")}, "does not fit")
		wantOutput(t, 0, []string{"ls", "-f", store}, "other keys: 1 in /bootstrap/")
		wantOutput(t, 0, []string{"audit", "-f", store, right}, "other keys: 1 in /bootstrap/")
		wantOutput(t, 0, []string{"get", "secret", "till", "--reveal", "-o", "json", "-f", store, right}, base64Of(tillPIN))
		for key := range bootstrap {
			wantOutput(t, 1, []string{"get", key, "--reveal", "-o", "raw", "-f", store}, "always hidden")
			var output bytes.Buffer
			cli.Main([]string{"get", key, "--reveal", "-f", store, right}, cli.Environment{Stdout: &output, Stderr: &output})
			if regexp.MustCompile("ServerCAKey|CANARY|" + base64Of("CANARY")).Match(output.Bytes()) {
				t.Errorf("the bootstrap data is shown: %s", &output)
			}
		}
	}
}

func TestKeysBesideOrInsideABackup(t *testing.T) {
	t.Parallel()
	route, err := (&runtime.Unknown{
		TypeMeta: runtime.TypeMeta{APIVersion: "route.openshift.io/v1", Kind: "Route"},
		Raw:      []byte("\x0a\x0b" + "\x0a\x03web" + "\x1a\x04shop"), // its metadata alone
	}).Marshal()
	testkit.Check(t, err)
	const ofRoutes = "encryption-config-openshift-apiserver"
	saved := snapshotOf(t, smallCluster(t, "/kubernetes.io", map[string]string{
		"/openshift.io/routes/shop/web": sealed(t, "routes", "k8s\x00"+string(route)),
		"/kubernetes.io/secrets/openshift-config-managed/" + ofRoutes: sealedSecret(t, "openshift-config-managed", ofRoutes,
			"encryption-config", configFor("routes.route.openshift.io", "routes")),
	}))
	openShift := testkit.Write(t, "snapshot_2026-03-01_020000.db", testkit.Read(t, saved))
	folder := filepath.Dir(openShift)
	wantOutput(t, 3, []string{"backups", folder, "--backup-keys"}, "no static_kuberesources")
	const inPod = "/secrets/encryption-config/encryption-config"
	testkit.Check(t, os.WriteFile(folder+"/static_kuberesources_2026-03-01_020000.tar.gz", tarOf(t, map[string]string{
		"static-pod-resources/kube-apiserver-pod-10" + inPod: configFor("secrets", "main"),
		"static-pod-resources/kube-apiserver-pod-9" + inPod:  configFor("secrets", "older"),
	}), 0o600))
	wantOutput(t, 4, []string{"backups", folder})
	wantOutput(t, 0, []string{"backups", folder, "--backup-keys"}, "1 of 1 backup", "cluster-restore.sh")
	wantOutput(t, 0, []string{"ls", "routes", "-f", openShift, "--backup-keys"}, "shop/web v1 protobuf")

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	state, err := json.Marshal(map[string]map[string]string{"currentState": {"encryptionConfig": configFor("secrets", "main")}})
	testkit.Check(t, err)
	for name, content := range map[string][]byte{
		"backup/night": testkit.Read(t, snapshotOf(t, smallCluster(t, "/registry", rke1Node))), "etc/kubernetes/night.rkestate": state,
	} {
		file, err := archive.Create(name)
		testkit.Check(t, err)
		_, err = file.Write(content)
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	rke := testkit.Write(t, "night.zip", packed.Bytes())
	wantOutput(t, 4, []string{"backups", rke})
	wantOutput(t, 0, []string{"backups", rke, "--backup-keys"}, "rke etcd snapshot-restore --config=cluster.yml --name=night")
}

func TestAnAgeIdentityOpensABackup(t *testing.T) {
	t.Parallel()
	newIdentity := func() (*age.X25519Identity, string) {
		identity, err := age.GenerateX25519Identity() //nolint:staticcheck // Talos's backups use such keys
		testkit.Check(t, err)
		return identity, "--age-identity=" + testkit.Write(t, "key.txt", []byte("# a comment\n \n  "+identity.String()+" \r\n"))
	}
	identity, right := newIdentity()
	_, wrong := newIdentity()
	var packed bytes.Buffer
	file, err := age.Encrypt(&packed, identity.Recipient())
	testkit.Check(t, err)
	_, err = file.Write(testkit.Read(t, testkit.Path("awkward/plain.db.zst")))
	testkit.Check(t, errors.Join(err, file.Close()))
	store := testkit.Write(t, "night.snap.zst.age", packed.Bytes())
	wantOutput(t, 0, []string{"backups", store, right}, "etcdscope snapshot restore.db")
	wantOutput(t, 0, []string{"diff", store, store, right})
	wantOutput(t, 3, []string{"backups", store, wrong}, "not for this identity")
	wantOutput(t, 4, []string{"backups", store}, "--age-identity")
	wantOutput(t, 3, []string{"backups", testkit.Write(t, "cut.age", packed.Bytes()[:packed.Len()-100]), right})
	wantOutput(t, 1, []string{"ls", "-f", store, "--age-identity", testkit.Write(t, "key", []byte("CANARY"))}, "no file of age identities")
}

func TestAMicroK8sBackup(t *testing.T) {
	t.Parallel()
	// It has more files than any other archive may.
	values, files := smallCluster(t, "/registry", nil), map[string]string{}
	for i := range 5100 {
		const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d","namespace":"shop"}}`
		values[fmt.Sprint("/registry/configmaps/shop/c", i)] = fmt.Sprintf(configMap, i)
	}
	for i, key := range slices.Sorted(maps.Keys(values)) {
		files[fmt.Sprintf("backup/%d.key", i)], files[fmt.Sprintf("backup/%d.data", i)] = key, values[key]
	}
	keys := "--encryption-provider-config=" + testkit.Write(t, "keys.json", []byte(configFor("secrets", "main")))
	sound, rebuilt := testkit.Write(t, "backup.tar.gz", tarOf(t, files)), filepath.Join(t.TempDir(), "etcd.db")
	wantOutput(t, 0, []string{"backups", sound, keys}, " 5102 ", "microk8s dbctl restore")
	wantOutput(t, 0, []string{"snapshot", rebuilt, "-f", sound})
	wantOutput(t, 0, []string{"backups", rebuilt, keys}, " 5102 ")
	delete(files, "backup/7.key")
	wantOutput(t, 3, []string{"backups", testkit.Write(t, "backup.tar.gz", tarOf(t, files)), keys}, "7.key or 7.data is missing")
	wantOutput(t, 3, []string{"backups", testkit.Write(t, "backup.tar.gz", tarOf(t, nil))}, "empty")
}

func TestTheCommandForAnSQLDumpWorks(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("it needs sqlite3")
	}
	folder := t.TempDir()
	shell := func(line string) {
		command := exec.CommandContext(t.Context(), "sh", "-c", line)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
	shell("sqlite3 " + testkit.Unpack(t, "awkward/kine-checkpointed.db.unpack.gz") + " .dump | gzip >'my dump.gz'")
	hint := wantOutput(t, 1, []string{"ls", "-f", folder + "/my dump.gz"}, "SQL text")
	_, command, _ := strings.Cut(hint, "(umask")
	shell("(umask" + command)
	wantOutput(t, 0, []string{"ls", "-f", folder + "/from-dump.db"}, "lamps.home.example.com")
}

func TestEachDistributionGetsItsOwnSteps(t *testing.T) {
	t.Parallel()
	node := func(labels, info string) map[string]string {
		return map[string]string{"/registry/minions/a": `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{` + labels +
			`}},"status":{"nodeInfo":{` + info + `}}}`}
	}
	for name, c := range map[string]struct {
		values          map[string]string
		restore, rotate string
		neverInRotation string
	}{
		"k3s":       {bootstrapKey(t, "token", "{}"), "k3s server --cluster-reset", "k3s secrets-encrypt rotate-keys", "kubectl"},
		"RKE2":      {node("", `"kubeletVersion":"v1.34.1+rke2r1"`), "systemctl stop rke2-server", "rke2 secrets-encrypt", "kubectl"},
		"RKE1":      {rke1Node, "rke etcd snapshot-restore --config=cluster.yml --name=new.db", "rke encrypt rotate-key", "kubectl"},
		"k0s":       {node("", `"kubeletVersion":"v1.34.1+k0s"`), "k0s restore rewound.tar.gz", "spec.api.extraArgs", ""},
		"Talos":     {node("", `"osImage":"Talos (v1.11.0)"`), "talosctl bootstrap --recover-from=", "secretboxEncryptionSecret", ""},
		"kOps":      {node(`"kops.k8s.io/instancegroup":"a"`, ""), "etcd-manager-ctl", "kops create secret encryptionconfig", ""},
		"OpenShift": {nil, "cluster-restore.sh", "EncryptionCompleted", "kubectl"},
		"unknown":   {nil, "These steps are for plain etcd", "writes with the new key", ""},
		"shared":    {map[string]string{"/bootstrap/leader": "a"}, "It holds these keys too: 1 in /bootstrap/", "", ""},
	} {
		prefix := "/registry"
		if name == "OpenShift" {
			prefix = "/kubernetes.io"
		}
		store := snapshotOf(t, smallCluster(t, prefix, c.values))
		restore := wantOutput(t, 0, []string{"snapshot", filepath.Join(t.TempDir(), "new.db"), "-f", store}, c.restore)
		plain := name == "unknown" || name == "shared"
		if strings.Contains(restore, "etcdutl snapshot") != plain || name == "unknown" && strings.Contains(restore, "every user") {
			t.Errorf("%s: %s", name, restore)
		}
		if name == "shared" {
			keys := testkit.Write(t, "keys.json", []byte(configFor("secrets", "main")))
			wantOutput(t, 0, []string{"backups", store, "--encryption-provider-config", keys, "--etcd-prefix", prefix}, c.restore)
		}
		rotate := wantOutput(t, 3, []string{"encryption", "--retire", "1", "-f", store}, c.rotate)
		if c.neverInRotation != "" && (strings.Contains(rotate, c.neverInRotation) || strings.Contains(rotate, "new key first")) {
			t.Errorf("%s does the rotation itself: %s", name, rotate)
		}
	}
}

func TestABackupWithANoSpaceAlarmFails(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	clustertest.Live(t, server, smallCluster(t, "/registry", nil))
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}
	_, err := server.Etcd.Server.Alarm(t.Context(), alarm)
	testkit.Check(t, err)
	keys := "--encryption-provider-config=" + testkit.Write(t, "keys.json", []byte(configFor("secrets", "main")))
	full, rebuilt := server.Snapshot(t), filepath.Join(t.TempDir(), "new.db")
	wantOutput(t, 3, []string{"backups", full, keys}, "NOSPACE", "`snapshot` writes it again")
	wantOutput(t, 0, []string{"snapshot", rebuilt, "-f", full})
	wantOutput(t, 0, []string{"backups", rebuilt, keys})
}
