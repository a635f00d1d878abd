package webhook

import (
	"bytes"
	"context"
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
)

const maxAnswerBytes = 32 << 20

// CheckAddress refuses what is not HOST:PORT.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if number, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || number == 0 || host == "" {
		return errors.New("it is no HOST:PORT such as 127.0.0.1:9443; the path and the TLS name come from the CRD")
	}
	return nil
}

// transport is the only code of the product that speaks HTTP as a client. It dials one address,
// whatever the CRD names, and uses no proxy and no redirect.
type transport struct {
	client  *http.Client
	url     *url.URL
	timeout time.Duration
}

func newTransport(config *apiextensionsv1.WebhookClientConfig, address string, timeout time.Duration) (*transport, error) {
	target, err := targetOf(config)
	if err != nil {
		return nil, err
	}
	// With no bundle the API server trusts its system's roots.
	var roots *x509.CertPool
	if len(bytes.TrimSpace(config.CABundle)) > 0 {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(config.CABundle) {
			return nil, errors.New("the CRD's caBundle holds no certificate")
		}
	}
	return &transport{url: target, timeout: timeout, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			},
			TLSClientConfig:        &tls.Config{RootCAs: roots, ServerName: target.Hostname(), MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    timeout,
			MaxResponseHeaderBytes: 64 << 10,
		},
	}}, nil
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
func (t *transport) post(ctx context.Context, body []byte) (answer []byte, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, 0, errors.New("the CRD's name for the webhook makes no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, */*")
	// A conversion changes nothing, so it may be sent again if a kept connection was closed meanwhile.
	request.Header["Idempotency-Key"] = nil
	response, err := t.client.Do(request)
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

func (t *transport) explain(err error) error {
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it gave no answer within %s", t.timeout)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("nothing was sent, because its certificate does not fit the CRD's caBundle and the name %s: %w", t.url.Hostname(), untrusted.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("it cannot be reached: %w", failed.Err)
	}
	return errors.New("it closed the connection, or does not speak HTTPS")
}
