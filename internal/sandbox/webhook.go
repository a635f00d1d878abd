package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
)

const (
	maxAnswerBytes = 32 << 20
	callTimeout    = 10 * time.Second
)

var errNoAddress = errors.New("no --webhook was given")

// CheckAddress refuses what is not HOST:PORT.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if number, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || number == 0 || host == "" {
		return errors.New("it is no HOST:PORT such as 127.0.0.1:9443; the path and the TLS name come from the CRD")
	}
	return nil
}

// webhookTransport carries upstream's calls of a conversion webhook. It dials one address,
// whatever the CRD names, and uses no proxy and no redirect.
type webhookTransport struct {
	transport *http.Transport
	url       *url.URL
	timeout   time.Duration
	// silence is why the webhook gave no answer. It is not called again.
	silence error
	// identity is the URL and the caBundle: an answer is remembered only for a CRD that would get it too.
	identity string
	answers  *Memory

	// These are of the request under way. Upstream's call does not carry its context.
	ctx    context.Context
	needed bool
}

// takeOverWebhook leaves the CRD with no address that upstream's client could use.
func takeOverWebhook(crd *apiextensionsv1.CustomResourceDefinition, options Options) (*webhookTransport, error) {
	conversion := crd.Spec.Conversion.Webhook
	if conversion == nil || conversion.ClientConfig == nil {
		return nil, errors.New("the CRD names no conversion webhook")
	}
	config := conversion.ClientConfig
	conversion.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: new("https://webhook.invalid")}
	t := &webhookTransport{timeout: callTimeout, silence: errNoAddress, answers: cmp.Or(options.Memory, &Memory{})}
	if options.Webhook != "" {
		t.silence = t.aim(config, options.Webhook)
	}
	return t, nil
}

func (t *webhookTransport) aim(config *apiextensionsv1.WebhookClientConfig, address string) (err error) {
	if t.url, err = targetOf(config); err != nil {
		return err
	}
	t.identity = fmt.Sprintf("%s %s %x", address, t.url, sha256.Sum256(config.CABundle))
	// With no bundle the API server trusts its system's roots.
	var roots *x509.CertPool
	if len(bytes.TrimSpace(config.CABundle)) > 0 {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(config.CABundle) {
			return errors.New("the CRD's caBundle holds no certificate")
		}
	}
	t.transport = &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		TLSClientConfig:        &tls.Config{RootCAs: roots, ServerName: t.url.Hostname(), MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    callTimeout,
		IdleConnTimeout:        callTimeout,
		MaxResponseHeaderBytes: 64 << 10,
	}
	return nil
}

// configure gives this transport to each client that upstream makes.
func (t *webhookTransport) configure(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	config := &rest.Config{Transport: t, WarningHandler: rest.NoWarnings{}}
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc:        func(string) (*rest.Config, error) { return config, nil },
		ClientConfigForServiceFunc: func(string, string, int) (*rest.Config, error) { return config, nil },
	}
}

func (t *webhookTransport) begin(ctx context.Context) { t.ctx, t.needed = ctx, false }

// RoundTrip passes on the body alone, both ways, so that no header can send upstream's client elsewhere.
func (t *webhookTransport) RoundTrip(call *http.Request) (*http.Response, error) {
	defer call.Body.Close()
	t.needed = true
	if t.silence != nil {
		return nil, t.silence
	}
	body, err := io.ReadAll(call.Body)
	if err != nil {
		return nil, err
	}
	response := &http.Response{Request: call, StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	answer, known := t.answers.recall(t.identity, body)
	if !known {
		if answer, response.StatusCode, t.silence = t.post(body); t.silence != nil {
			return nil, t.silence
		}
		if response.StatusCode == http.StatusOK {
			t.answers.keep(t.identity, body, answer)
		}
	}
	response.Body = io.NopCloser(bytes.NewReader(answer))
	return response, nil
}

// targetOf returns the URL that the API server would ask for.
func targetOf(config *apiextensionsv1.WebhookClientConfig) (*url.URL, error) {
	if service := config.Service; service != nil && service.Port != nil {
		host := net.JoinHostPort(service.Name+"."+service.Namespace+".svc", strconv.Itoa(int(*service.Port)))
		target := &url.URL{Scheme: "https", Host: host, Path: "/"}
		if service.Path != nil {
			target.Path = path.Join("/", *service.Path)
		}
		return target, nil
	}
	if config.URL != nil {
		if given, err := url.Parse(*config.URL); err == nil && given.Scheme == "https" && given.Hostname() != "" {
			return &url.URL{Scheme: "https", Host: given.Host, Path: path.Join("/", given.Path)}, nil
		}
	}
	return nil, errors.New("the CRD names neither a Service nor an https URL for its webhook")
}

// post returns the answer and its status. Its errors never quote what the other side sent.
func (t *webhookTransport) post(body []byte) (answer []byte, status int, err error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, 0, errors.New("the CRD's name for the webhook makes no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, */*")
	// A conversion changes nothing, so it may be sent again if a kept connection was closed meanwhile.
	request.Header["Idempotency-Key"] = nil
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return nil, 0, t.explain(err)
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch status = response.StatusCode; {
	case err != nil:
		return nil, 0, t.explain(err)
	case len(answer) > maxAnswerBytes:
		return nil, 0, fmt.Errorf("its answer is over the limit of %d MiB", maxAnswerBytes>>20)
	case status/100 == 3:
		return nil, 0, fmt.Errorf("it answers with a redirect (HTTP %d), which is not followed", status)
	case status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return nil, 0, fmt.Errorf("it is not ready (HTTP %d)", status)
	}
	return answer, status, nil
}

func (t *webhookTransport) explain(err error) error {
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it gave no answer within %s", t.timeout)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("nothing was sent, because its certificate does not fit the CRD's caBundle and the name %s: %w",
			t.url.Hostname(), untrusted.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("it cannot be reached: %w", failed.Err)
	}
	return errors.New("it closed the connection, or does not speak HTTPS")
}
