package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/text/encoding/unicode"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

var (
	message = []byte("a tag manifest\n")
	now     = time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func edKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func publicLine(key crypto.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))))
}

func neverAsked() (string, error) { return "", errors.New("a passphrase was asked for") }

// signs loads a key, and returns its signature once that is known to be trusted.
func signs(t *testing.T, key crypto.Signer, path, socket string, ask func() (string, error)) []byte {
	t.Helper()
	loaded, err := LoadKey(path, socket, ask)
	testkit.Check(t, err)
	defer loaded.Close()
	armoured := must(loaded.Sign(message))
	got := Check(armoured, message, must(parseSigners("ops "+publicLine(key))), now)
	if got.State != report.SignatureTrusted || got.Key != loaded.Fingerprint() {
		t.Errorf("%T: %+v", key, got)
	}
	return armoured
}

func serveAgent(t *testing.T, keys ...crypto.Signer) (socket string) {
	keyring := agent.NewKeyring()
	for _, key := range keys {
		testkit.Check(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	}
	socket = filepath.Join(t.TempDir(), "s")
	listener := must(net.Listen("unix", socket))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(keyring, conn)
			_ = conn.Close()
		}
	}()
	return socket
}

func TestKeyTypes(t *testing.T) {
	keys := []crypto.Signer{edKey(1), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))}
	socket := serveAgent(t, keys...)
	for _, key := range keys {
		path := testkit.Write(t, "key", pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
		if !bytes.Equal(signs(t, key, path, "", neverAsked), signs(t, key, path, "", neverAsked)) {
			t.Errorf("%T signs one message in two ways", key)
		}
		signs(t, key, testkit.Write(t, "key.pub", []byte(publicLine(key))), socket, neverAsked)
	}
}

func TestLockedKey(t *testing.T) {
	key := edKey(1)
	path := testkit.Write(t, "key", pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open sesame")))))
	signs(t, key, path, serveAgent(t, key), neverAsked)
	signs(t, key, path, serveAgent(t, edKey(2)), func() (string, error) { return "open sesame", nil })
	_, err := LoadKey(path, filepath.Join(t.TempDir(), "gone"), func() (string, error) { return "wrong", nil })
	if err == nil || !strings.Contains(err.Error(), "password incorrect") {
		t.Errorf("a wrong passphrase gives %v", err)
	}
}

func TestPublicKeyFile(t *testing.T) {
	key := edKey(1)
	path := testkit.Write(t, "key.pub", []byte(publicLine(key)))
	if _, err := LoadKey(path, serveAgent(t, edKey(2)), neverAsked); err == nil || !strings.Contains(err.Error(), "no ssh-agent holds") {
		t.Errorf("a key that the agent lacks gives %v", err)
	}
	// A hardware key's private file is a handle that only an agent can use.
	handle := strings.TrimSuffix(path, ".pub")
	testkit.Check(t, os.WriteFile(handle, []byte("a handle"), 0o600))
	signs(t, key, handle, serveAgent(t, key), neverAsked)
}

func sign(signer ssh.Signer, namespace string) []byte {
	return sshsig.Armor(must(sshsig.Sign(bytes.NewReader(message), signer, sshsig.HashSHA256, namespace)))
}

func TestWithoutSigners(t *testing.T) {
	signer := must(ssh.NewSignerFromKey(edKey(1)))
	for want, got := range map[string]report.Signature{
		"unvouched ":                              Check(sign(signer, Namespace), message, nil, now),
		"bad it does not match":                   Check(sign(signer, Namespace), []byte("another"), nil, now),
		`bad it was made for the namespace "git"`: Check(sign(signer, "git"), message, nil, now),
		"bad its file holds other text":           Check(append(sign(signer, Namespace), "approved"...), message, nil, now),
		"bad it is no SSH signature":              Check(nil, message, nil, now),
	} {
		if !strings.HasPrefix(string(got.State)+" "+got.Detail, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

var keyLines = strings.NewReplacer("KEY", publicLine(edKey(1)), "OTHER", publicLine(edKey(2)))

// judged returns the principals, or else why there are none.
func judged(armoured []byte, file string) string {
	signers, err := parseSigners(keyLines.Replace(file))
	if err != nil {
		return err.Error()
	}
	got := Check(armoured, message, signers, now)
	return string(got.State) + ": " + strings.Join(got.Principals, "+") + got.Detail
}

func TestAllowedSigners(t *testing.T) {
	armoured := sign(must(ssh.NewSignerFromKey(edKey(1))), Namespace)
	for file, want := range map[string]string{
		"# team\r\n\r\n  b,a\tKEY a comment\r\nc OTHER\r\n":          "trusted: a+b",
		`"Ann Lee,*@x,!root@x" KEY`:                                  "trusted: *@x+Ann Lee",
		`a NameSpaces="git,etcdscope-*" KEY`:                         "trusted: a",
		`a valid-after="20300601Z",valid-before="203006010000Z" KEY`: "trusted: a",
		"a namespaces=\"git\" KEY\nb KEY":                            "trusted: b",
		"a OTHER":                                                    "foreign: the allowed signers do not list",
		"a OTHER KEY":                                                "foreign: the allowed signers do not list",
		"a cert-authority KEY":                                       "foreign: the allowed signers do not list",
		"!a KEY":                                                     "foreign: line 1 of the allowed signers allows none",
		`a namespaces="git,file" KEY`:                                "foreign: line 1 of the allowed signers does not allow it the namespace",
		`a namespaces="*,!etcdscope-evidenc?" KEY`:                   "foreign: line 1 of the allowed signers does not allow it the namespace",
		`a namespaces="" KEY`:                                        "foreign: line 1 of the allowed signers does not allow it the namespace",
		`a valid-after="20300601000001Z" KEY`:                        "foreign: line 1 of the allowed signers allows it only from 2030-06-01T00:00:01Z",
		`a valid-before="20300531Z" KEY`:                             "foreign: line 1 of the allowed signers allowed it only until 2030-05-31",
		"KEY":                                                        "line 1: no public key follows",
		"# KEY\n":                                                    "it names no signer",
		"a KEY\nb":                                                   "line 2: it is not a name",
		"a namespaces=git KEY":                                       "line 1: the option \"namespaces=git\" is not",
		`a from="10.0.0.1" KEY`:                                      "line 1: the option from= is unknown",
		`a namespaces="git",namespaces="*" KEY`:                      "line 1: the option namespaces= is given twice",
		`a valid-before="2030-05-31" KEY`:                            "line 1: \"2030-05-31\" is no time",
	} {
		if got := judged(armoured, file); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestCertificates(t *testing.T) {
	user, authority := must(ssh.NewSignerFromKey(edKey(1))), must(ssh.NewSignerFromKey(edKey(2)))
	const trusting = "*@x,!root@x cert-authority OTHER"
	for _, c := range []struct {
		file, want string
		change     func(*ssh.Certificate)
	}{
		{trusting, "trusted: ann@x", func(*ssh.Certificate) {}},
		{"* OTHER\n* KEY\n* cert-authority KEY", "do not list", func(*ssh.Certificate) {}},
		{trusting, "none of its names", func(c *ssh.Certificate) { c.ValidPrincipals = []string{"root@x", "ann@y"} }},
		{trusting, "none of its names", func(c *ssh.Certificate) { c.ValidPrincipals = nil }},
		{trusting, "host certificate", func(c *ssh.Certificate) { c.CertType = ssh.HostCert }},
		{trusting, "expired", func(c *ssh.Certificate) { c.ValidBefore = uint64(now.Unix()) }},
		{trusting, "does not verify", nil},
	} {
		certificate := &ssh.Certificate{Key: user.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"ann@x", "root@x"}, ValidBefore: ssh.CertTimeInfinity}
		if c.change != nil {
			c.change(certificate)
		}
		testkit.Check(t, certificate.SignCert(rand.Reader, authority))
		if c.change == nil {
			certificate.Serial++
		}
		if got := judged(sign(must(ssh.NewCertSigner(certificate, user)), Namespace), c.file); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSignersAsWindowsSavesThem(t *testing.T) {
	line := keyLines.Replace("ops KEY\r\n")
	for _, text := range []string{"\ufeff" + line, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line))} {
		if got := must(LoadSigners(testkit.Write(t, "signers", []byte(text)))).entries[0].principals; got != "ops" {
			t.Errorf("the name is %q", got)
		}
	}
	if _, err := LoadSigners(testkit.Write(t, "signers", make([]byte, MaxFileBytes+1))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a file past the limit gives %v", err)
	}
}

// FuzzCheck holds that trust needs the signer's key in the file, and a signature of this very message.
func FuzzCheck(f *testing.F) {
	signer := must(ssh.NewSignerFromKey(edKey(1)))
	blob := must(sshsig.Unarmor(sign(signer, Namespace))).Marshal()
	f.Add(`"a b,!c" namespaces="etcd*",valid-after="20200101Z" KEY x`+"\r\n# y\n* cert-authority OTHER", blob)
	f.Fuzz(func(t *testing.T, file string, blob []byte) {
		armoured := pem.EncodeToMemory(&pem.Block{Type: sshsig.PEMType, Bytes: blob})
		if strings.HasPrefix(judged(armoured, file), "trusted") && !strings.Contains(file, "KEY") && !strings.Contains(file, "ssh-ed25519") {
			t.Error("trusted without a key")
		}
		if !Check(armoured, []byte("another"), must(parseSigners("a "+publicLine(edKey(1)))), now).Fails() {
			t.Error("trusted for another message")
		}
	})
}
