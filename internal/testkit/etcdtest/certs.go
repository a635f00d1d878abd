package etcdtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Pair holds the paths of a certificate and its key.
type Pair struct{ Cert, Key string }

// CA is a certificate authority made for one test.
type CA struct {
	Cert string // the path of its certificate

	template *x509.Certificate
	key      *ecdsa.PrivateKey
}

// NewCA makes an authority.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{key: newKey(t), template: &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA " + rand.Text()}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	ca.Cert = ca.sign(t, ca.template, ca.key).Cert
	return ca
}

// Issue makes a certificate that serves a client, or a server on 127.0.0.1, for this long from now.
// A negative lifetime gives one that has expired.
func (ca *CA) Issue(t testing.TB, name string, lifetime time.Duration) Pair {
	t.Helper()
	return ca.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(lifetime),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, newKey(t))
}

func (ca *CA) sign(t testing.TB, template *x509.Certificate, key *ecdsa.PrivateKey) Pair {
	template.NotBefore = time.Now().AddDate(-1, 0, 0)
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.template, key.Public(), ca.key)
	testkit.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Check(t, err)
	return Pair{
		Cert: testkit.Write(t, "tls.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:  testkit.Write(t, "tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Check(t, err)
	return key
}
