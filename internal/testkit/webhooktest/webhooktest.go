// Package webhooktest runs a conversion webhook over TLS, on loopback.
package webhooktest

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// The Service that a webhook's certificate is for, besides 127.0.0.1.
const (
	Namespace = "system"
	Service   = "converter"
)

// Server is a running webhook. It stops when the test ends.
type Server struct {
	Address  string
	CABundle []byte
}

// certificate is made once, because its RSA keys take long.
var certificate = sync.OnceValues(func() (pems [2][]byte, err error) {
	pems[0], pems[1], err = cert.GenerateSelfSignedCertKey(Service+"."+Namespace+".svc", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	return pems, err
})

// Start serves a handler.
func Start(t testing.TB, handler http.Handler) Server {
	t.Helper()
	pems, err := certificate()
	testkit.Check(t, err)
	chain, key := pems[0], pems[1]
	pair, err := tls.X509KeyPair(chain, key)
	testkit.Check(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return Server{server.Listener.Addr().String(), chain}
}

// Converter changes an object in place. It has its new apiVersion already, and to is the version in that.
type Converter func(object *unstructured.Unstructured, to string) error

// ServeHTTP answers a ConversionReview.
func (convert Converter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
		http.Error(w, "no ConversionReview", http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Request, review.Response = nil, &apiextensionsv1.ConversionResponse{UID: request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range request.Objects {
		object := &unstructured.Unstructured{}
		err := object.UnmarshalJSON(raw.Raw)
		if err == nil {
			object.SetAPIVersion(request.DesiredAPIVersion)
			err = convert(object, path.Base(request.DesiredAPIVersion))
		}
		if err != nil {
			review.Response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: object})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // a client that has left needs no answer
}
