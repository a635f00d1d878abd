package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/etcdscope/etcdscope/internal/newfile"
)

// credentials are made for one run. The private key never leaves memory.
type credentials struct {
	certificate tls.Certificate
	token       string
}

func newCredentials() (*credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcdscope"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &credentials{tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, rand.Text()}, err
}

func (c *credentials) admit(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(c.token)) == 1
}

// Context returns the name of the kubeconfig's context, such as "night.db@564". Clients show it, and make file names of it.
func (s *Server) Context() string {
	name := regexp.MustCompile(`[^A-Za-z0-9._]+`).ReplaceAllString(filepath.Base(s.first.Location), "-")
	return fmt.Sprintf("%.80s@%d", name, s.first.Revision)
}

// WriteKubeconfig makes a new file that only its owner can read. remove takes it away, unless it was replaced.
func (s *Server) WriteKubeconfig(path string) (remove func(), err error) {
	name, config := s.Context(), clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{
		Server: "https://" + s.address, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.credentials.certificate.Certificate[0]}),
	}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: s.credentials.token}
	config.Contexts[name], config.CurrentContext = &clientcmdapi.Context{Cluster: name, AuthInfo: name}, name
	content, err := clientcmd.Write(*config)
	if err != nil {
		return nil, err
	}
	remove = func() {
		// kubectl rewrites the file when a namespace is chosen, so it is known by its token.
		if now, _ := os.ReadFile(path); strings.Contains(string(now), s.credentials.token) {
			_ = os.Remove(path) // what it holds is of no more use to anybody
		}
	}
	return remove, newfile.Write(path, 0o600, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}
