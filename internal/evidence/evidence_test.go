package evidence

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/evidence/bag"
	"github.com/etcdscope/etcdscope/internal/evidence/signature"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/clustertest"
)

func open(t testing.TB, path string, keys *crypt.Keyring) *cluster.Cluster {
	target := clustertest.File(t, path)
	target.Keys = keys
	return clustertest.Open(t, target)
}

func keyring(t testing.TB, path string) *crypt.Keyring {
	keys, err := crypt.Load(path)
	testkit.Check(t, err)
	return keys
}

// made is an archive, with each of its files.
type made struct {
	report.EvidenceArchive
	files map[string]string
}

func create(t *testing.T, c *cluster.Cluster, request Request) made { return sign(t, c, request, nil) }

func sign(t *testing.T, c *cluster.Cluster, request Request, key *signature.Key) made {
	request.Created = time.Unix(1800000000, 0)
	draft, err := Collect(t.Context(), c, request)
	testkit.Check(t, err)
	defer draft.Close()
	out, err := os.Create(filepath.Join(t.TempDir(), "evidence.tar.gz"))
	testkit.Check(t, err)
	defer out.Close()
	archive, err := draft.Write(t.Context(), out, key)
	testkit.Check(t, err)
	archive.Path = out.Name()
	return made{archive, unpack(t, archive.Path)}
}

func unpack(t *testing.T, path string) map[string]string {
	files, archive := map[string]string{}, tar.NewReader(bytes.NewReader(testkit.Gunzip(t, testkit.Read(t, path))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		content, err := io.ReadAll(archive)
		testkit.Check(t, err)
		files[strings.TrimPrefix(header.Name, "evidence-20270115T080000Z/")] = string(content)
	}
	return files
}

func (m made) objects(t *testing.T) map[string]report.Fingerprint {
	all := map[string]report.Fingerprint{}
	reader, err := newObjectReader(strings.NewReader(m.files[objectsFile]))
	for ; err == nil && reader.next != nil; err = reader.advance() {
		all[reader.next.Key] = *reader.next
	}
	testkit.Check(t, err)
	return all
}

func verify(t *testing.T, path string, trust Trust) *Archive {
	in, err := os.Open(path)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = in.Close() })
	archive, err := Verify(t.Context(), in, trust)
	testkit.Check(t, err)
	return archive
}

func checkStore(t *testing.T, archive *Archive, c *cluster.Cluster) report.StoreCheck {
	if archive.Check.Result != report.Pass {
		t.Fatalf("the archive does not pass: %+v", archive.Check)
	}
	check, err := archive.CheckStore(t.Context(), c)
	testkit.Check(t, err)
	return check
}

// The archive under testdata was signed once, and its private key is gone. Every release must verify it.
func TestFormat1(t *testing.T) {
	signers, err := signature.LoadSigners(testkit.Path("evidence/allowed_signers"))
	testkit.Check(t, err)
	archive := verify(t, testkit.Path("evidence/format-1.tar.gz"), Trust{signers, time.Now()})
	store := checkStore(t, archive, open(t, testkit.After(t), nil))
	check, record := archive.Check, archive.Check.Evidence
	if check.Files != 32 || check.Signature.State != report.SignatureTrusted || !slices.Equal(check.Signature.Principals, []string{"demo@example.com"}) {
		t.Errorf("%d files, and the signature is %+v", check.Files, check.Signature)
	}
	if record.Result != report.Fail || len(record.Verdicts) != 14 || record.Source.Revision != 564 || record.Before.Revision != 470 {
		t.Errorf("the record is %+v", record)
	}
	if store.Result != report.Pass || store.Same != 332 || store.Unhashed != record.Unhashed {
		t.Errorf("against its own store: %+v", store)
	}
	if other := checkStore(t, archive, open(t, testkit.Before(t), nil)); other.Changed.Count != 36 || other.Missing.Count != 10 || other.Added.Count != 7 {
		t.Errorf("against the earlier store: %+v", other)
	}
}

func TestContentsAgreeWithEtcd(t *testing.T) {
	keys := keyring(t, testkit.Path("upgrade/encryption.json"))
	m := create(t, open(t, testkit.After(t), keys), Request{Before: open(t, testkit.Before(t), keys)})
	objects, truth := m.objects(t), testkit.ReadTruth(t, "upgrade/after.truth.json.gz").Keys
	if len(objects) != len(truth) || m.Evidence.Objects != len(truth) {
		t.Errorf("%d objects are listed and %d counted, of %d", len(objects), m.Evidence.Objects, len(truth))
	}
	for _, want := range truth {
		got := objects[want.Key]
		exposed := want.Kind == "Secret" && want.Encryption == nil || want.Encoding == "unknown"
		if got.Revision != want.ModRevision || got.Size != want.Size || want.Encryption == nil && got.APIVersion != want.APIVersion || exposed != (got.SHA256 == "") {
			t.Errorf("got %+v for %+v", got, want)
		}
	}
	for path, content := range m.files {
		for _, value := range []string{"CANARY", "Q0FOQVJZ", "sun-0200"} {
			if strings.Contains(content, value) {
				t.Errorf("%s holds the stored value %s", path, value)
			}
		}
	}
	var crd apiextensionsv1.CustomResourceDefinition
	testkit.Check(t, yaml.UnmarshalStrict([]byte(m.files["data/crds/crontabs.example.com.yaml"]), &crd))
	if crd.APIVersion != "apiextensions.k8s.io/v1" || crd.Spec.Versions[0].Schema == nil || len(crd.Status.StoredVersions) != 2 {
		t.Errorf("the CRD is %+v", crd)
	}
	for path, want := range map[string]string{diffFile: "/spec/backupWindow", "data/migrations/scans-migration.yaml": "migration encountered unhandled error"} {
		if !strings.Contains(m.files[path], want) {
			t.Errorf("%s lacks %q", path, want)
		}
	}
	if sum := sha256.Sum256(testkit.Read(t, m.Path)); m.SHA256 != hex.EncodeToString(sum[:]) {
		t.Errorf("the archive's checksum is not %s", m.SHA256)
	}
}

func TestSameBytesOnAnyNumberOfCores(t *testing.T) {
	after, before := testkit.After(t), testkit.Before(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var sums []string
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		sums = append(sums, create(t, open(t, after, nil), Request{Before: open(t, before, nil)}).SHA256)
	}
	if sums[0] != sums[1] {
		t.Error(sums)
	}
}

func TestAwkwardStoresRoundTrip(t *testing.T) {
	for name, want := range map[string]report.Result{
		"invalid-utf8-key": report.Pass, "openshift": report.Pass, "kine-checkpointed": report.Pass, "empty-value": report.Pass,
		"corrupt-crd": report.Pass, "zeroed-leaf": report.Unknown,
	} {
		c := open(t, testkit.Unpack(t, "awkward/"+name+".db.unpack.gz"), nil)
		m := create(t, c, Request{})
		if got := checkStore(t, verify(t, m.Path, Trust{}), c); got.Result != want || got.Same != m.Evidence.Objects {
			t.Errorf("%s: %+v", name, got)
		}
		if unread := name == "corrupt-crd"; unread && len(m.Evidence.Omitted) != 1 || (unread || want != report.Pass) && m.Evidence.Result == report.Pass {
			t.Errorf("%s is recorded as %+v", name, m.Evidence)
		}
	}
}

func TestNoteForgesNoField(t *testing.T) {
	const note = "x\nStore-Revision: 1\r\nPayload-Oxum: 0.0\u2028Store-Type: etcd"
	m := create(t, open(t, testkit.After(t), nil), Request{Note: note})
	want := `External-Description: x\nStore-Revision: 1\r\nPayload-Oxum: 0.0\u2028Store-Type: etcd` + "\n"
	if !strings.Contains(m.files[bag.Info], want) || verify(t, m.Path, Trust{}).Check.Evidence.Note != note {
		t.Errorf("bag-info.txt is\n%s", m.files[bag.Info])
	}
}

func TestForgeryHidesTheVerdict(t *testing.T) {
	signers, err := signature.LoadSigners(testkit.Path("evidence/allowed_signers"))
	testkit.Check(t, err)
	_, private, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	testkit.Check(t, err)
	stranger, err := signature.LoadKey(testkit.Write(t, "key", pem.EncodeToMemory(block)), "", nil)
	testkit.Check(t, err)
	c := open(t, testkit.After(t), nil)
	foreign := sign(t, c, Request{}, stranger).Path
	original := testkit.Gunzip(t, testkit.Read(t, foreign))
	// tampered swaps text for as much other text, which keeps the tar whole.
	tampered := func(old, forged string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(bytes.ReplaceAll(original, []byte(old), []byte(forged)))
		testkit.Check(t, errors.Join(err, w.Close()))
		return testkit.Write(t, "tampered.tar.gz", packed.Bytes())
	}
	for _, c := range []struct {
		path    string
		signers *signature.Signers
		state   report.SignatureState
		faults  int
	}{
		{foreign, signers, report.SignatureForeign, 0},
		{create(t, c, Request{}).Path, signers, report.SignatureMissing, 0},
		{tampered(`"result": "fail"`, `"result": "pass"`), nil, report.SignatureUnvouched, 2},
		{tampered(formatLabel+": 1", formatLabel+": 2"), nil, report.SignatureUnvouched, 1},
		{tampered("  README.txt\n", " *README.txt\n"), nil, report.SignatureBad, 0},
	} {
		got := verify(t, c.path, Trust{c.signers, time.Now()}).Check
		if got.Result != report.Fail || got.Evidence != nil || got.Signature.State != c.state || len(got.Faults) != c.faults {
			t.Errorf("got %+v, want a failure with the signature %s and %d faults", got, c.state, c.faults)
		}
	}
}

func TestOtherFormats(t *testing.T) {
	for format, want := range map[string]string{"2": "is of evidence format 2", "": "has no valid", "one": "has no valid"} {
		b, err := bag.NewBuilder()
		testkit.Check(t, err)
		defer b.Close()
		_, err = b.Seal(t.Context(), []bag.Field{{Label: formatLabel, Value: format}})
		testkit.Check(t, err)
		var packed bytes.Buffer
		testkit.Check(t, b.Pack(t.Context(), &packed, "bag", time.Unix(0, 0)))
		in, err := os.Open(testkit.Write(t, "other.tar.gz", packed.Bytes()))
		testkit.Check(t, err)
		defer in.Close()
		if _, err := Verify(t.Context(), in, Trust{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("format %q gives %v", format, err)
		}
	}
}

func TestFileNames(t *testing.T) {
	taken := map[string]bool{}
	var got []string
	for _, key := range []string{"/a/m.x", "/b/m.x", "/a/M.x", "/a/..", "/a/", "/a/-rf", "/a/nul.x", "/a/a:b\n\\\xff", "/a/" + strings.Repeat("é", 300)} {
		name := fileName("d/", key, func(path string) bool { return taken[path] })
		if taken[name] = true; len(name) > len("d/")+255 {
			t.Errorf("%s is too long", name)
		}
		got = append(got, name[:min(len(name), 9)])
	}
	want := []string{"d/m.x.yam", "d/m.x_", "d/_.x_", "d/_._", "d/_", "d/_rf_", "d/_x_", "d/a_b____", "d/_______"}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })); diff != "" || len(taken) != len(want) {
		t.Error(diff, taken)
	}
}

// FuzzObjects holds that the reader yields keys in order, which the join with a store relies on.
func FuzzObjects(f *testing.F) {
	f.Add([]byte(`{"key":"/a","revision":1,"size":2,"sha256":"00"}` + "\n" + `{"key":"/b\ufffd","keyBase64":"L2L/"}` + "\n" + `{"key":"/a"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		previous := "\x00"
		for reader, err := newObjectReader(bytes.NewReader(text)); err == nil && reader.next != nil; err = reader.advance() {
			if reader.next.Key < previous {
				t.Fatalf("%q follows %q", reader.next.Key, previous)
			}
			previous = reader.next.Key
		}
	})
}
