package kubeapi

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/version"
)

// One request runs at a time, and no more than these start in a second.
const (
	requestsPerSecond = 20
	requestBurst      = 100
	// requestTimeout is a little more than the API server's own.
	requestTimeout = 65 * time.Second
)

// readOnly is the guard on the transport: every request passes it.
type readOnly struct{ next http.RoundTripper }

var errNotARead = errors.New("etcdscope only reads, and this request is no plain GET")

func (g readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	// exec and port-forward can start with a GET that asks for an upgrade.
	if request.Method != http.MethodGet || request.Header.Get("Upgrade") != "" {
		return nil, errNotARead
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{&limit.Reader{Reader: response.Body, Max: maxAnswerBytes, Err: errLongAnswer}, response.Body}
	}
	return response, err
}

// maxAnswerBytes bounds an answer once it is unpacked, since client-go reads each whole.
const maxAnswerBytes = 256 << 20

var errLongAnswer = fmt.Errorf("an answer is over %d MiB, which is the limit", maxAnswerBytes>>20)

// Open prepares to read through a context of the kubeconfig, which is found as kubectl finds it. It sends nothing yet.
func Open(context string) (source.Store, error) {
	klog.SetLogger(logr.Discard())
	config, err := loadConfig(context)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.Timeout = requestsPerSecond, requestBurst, requestTimeout
	config.UserAgent, config.WarningHandler = "etcdscope/"+version.String(), rest.NoWarnings{}
	s := &store{name: "context " + context}
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
		s.name += " (" + server.Host + ")"
	}
	client, err := guardedClient(config)
	if err == nil {
		s.api, err = discovery.NewDiscoveryClientForConfigAndClient(config, client)
	}
	if err != nil {
		return nil, fault.Errorf("mend that context; kubectl cannot use it either", "context %s: %w", context, err)
	}
	return s, nil
}

func guardedClient(config *rest.Config) (*http.Client, error) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	transport, err := rest.TransportFor(config)
	// A redirect would take the login to an address that the user did not name.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: stay}, err
}

// loadConfig falls back on nothing: not on the current context, a Pod's service account, or localhost.
func loadConfig(context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // they copy files
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	kubeconfig, err := rules.Load()
	switch {
	case err != nil:
		// The parser's words may quote a token.
		return nil, fault.Errorf("`kubectl config view` says what is wrong with it", "cannot read the kubeconfig %s", files)
	case len(kubeconfig.Contexts) == 0:
		return nil, fault.Errorf("name its file in KUBECONFIG; sudo drops that variable, and has another home",
			"there is no kubeconfig with a context at %s", files)
	case kubeconfig.Contexts[context] == nil:
		names := slices.Sorted(maps.Keys(kubeconfig.Contexts))
		return nil, fault.Errorf("its contexts are "+report.Some(names, 8), "the kubeconfig %s has no context %q", files, context)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fault.Errorf("mend that context; kubectl cannot use it either", "context %s: %w", context, err)
	}
	return config, nil
}

// explain words an error after which nothing more can be read.
func (s *store) explain(err error) error {
	const logIn = "log in again, as you would for kubectl"
	if failed, isRequest := errors.AsType[*url.Error](err); isRequest {
		err = failed.Err
	}
	hint := "check that kubectl reaches this context; a VPN or a tunnel may be down"
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case apierrors.IsUnauthorized(err):
		hint, err = logIn, errors.New("the API server does not accept the login, which may have expired")
	case apierrors.IsForbidden(err):
		hint, err = logIn, errors.New("the API server does not let this user see which resources it has")
	case strings.Contains(err.Error(), "getting credentials"):
		hint, err = logIn, fmt.Errorf("the kubeconfig's credential plugin failed: %w", err)
	case strings.Contains(err.Error(), "tls: expired certificate"):
		hint = logIn
	case untrusted:
		hint = "get the kubeconfig again: its certificate authority does not fit this server"
	}
	return fault.Errorf(hint, "%s: %w", s.name, err)
}
