package live

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

const (
	fileHint      = "read a snapshot or a copy of the data directory with --file"
	otherName     = "its certificate is for another name"
	otherNameHint = "write the endpoint with a name or address that the certificate lists"
)

// connectionFaults are matched by text, because that is all gRPC keeps of a failed connection.
var connectionFaults = []struct{ text, cause, hint string }{
	{"connection refused", "connection refused", "check the address and that etcd is running; if it is down, " + fileHint},
	{"no such file", "there is no such socket", "check the path and that the server is running"},
	{"connect: permission denied", "this user may not open the socket", "run it with sudo"},
	{"dial tcp: lookup", "the host name does not resolve", "check the name in --endpoints"},
	{"first record does not look like a TLS handshake", "it does not speak TLS", "write the endpoint with http://"},
	{"unknown authority", "its certificate is signed by an unknown authority", "give --cacert etcd's own CA, which is often not the cluster's"},
	{"x509: certificate has expired", "its certificate has expired or is not yet valid", "check this machine's clock, or renew etcd's certificate; --insecure-skip-tls-verify reads anyway"},
	{"x509: certificate is valid for", otherName, otherNameHint},
	{"x509: certificate is not valid for", otherName, otherNameHint},
	{"x509: cannot validate certificate for", otherName, otherNameHint},
}

// explainDial says why a member is not fit to read from.
func (s *Store) explainDial(m *member, err error) error {
	refuse := func(hint, cause string) error {
		return fault.Errorf(hint, "cannot connect to %s: %s", m.endpoint, cause)
	}
	switch {
	case errors.Is(err, errNoQuorum):
		return fault.Errorf("add --consistency=s to read this member's own copy, which may be stale",
			"%s answers, but its cluster has no quorum or did not agree within %s", m.endpoint, s.config.DialTimeout)
	case errors.Is(err, errOtherCluster):
		return fault.Errorf("list members of one cluster in --endpoints", "%s belongs to another cluster", m.endpoint)
	case s.config.User != "" && (timedOut(err) || is(err, rpctypes.ErrTimeout, rpctypes.ErrNoLeader, rpctypes.ErrLeaderChanged)):
		return refuse("check the address; a login needs a quorum, so without one use a client certificate and --consistency=s",
			fmt.Sprintf("no answer to the login within %s", s.config.DialTimeout))
	case timedOut(err):
		return refuse("check the address and any firewall, or raise --dial-timeout", fmt.Sprintf("no answer within %s", s.config.DialTimeout))
	case !transient(err):
		return s.explain(m, err)
	}
	message := status.Convert(err).Message()
	for _, known := range connectionFaults {
		if strings.Contains(message, known.text) {
			return refuse(known.hint, known.cause)
		}
	}
	// A server that dislikes our certificate hangs up, and its alert is often lost on the way.
	own := s.credentials.own.Leaf
	switch asked := m.askedForCertificate.Load(); {
	case asked && own == nil:
		return refuse("give --cert and --key, such as the API server's etcd client certificate", "it demands a client certificate")
	case asked && time.Now().After(own.NotAfter):
		return refuse("renew it, or give another with --cert and --key",
			fmt.Sprintf("the client certificate %s expired on %s", s.config.Cert, own.NotAfter.Format(time.DateOnly)))
	case asked:
		return refuse("give --cert a client certificate signed by etcd's own CA", "it refused the client certificate "+s.config.Cert)
	case !s.config.usesTLS(m.endpoint) && !strings.Contains(message, "while dialing"):
		return refuse("write the endpoint with https:// and give --cacert, --cert and --key; check that this is etcd's client port",
			"it hung up, as a server that expects TLS does")
	case strings.Contains(message, "handshake failed: EOF") || strings.Contains(message, "connection reset"):
		return refuse("write the endpoint with http://; check that this is etcd's client port", "it hung up, as a server that does not speak TLS does")
	}
	return refuse("check that --endpoints names etcd's client port", message)
}

// explain says why a member that was reached did not serve a request.
func (s *Store) explain(m *member, err error) error {
	switch {
	case fault.Hint(err) != "":
		return err
	case is(err, rpctypes.ErrCompacted):
		return source.ErrCompacted
	case is(err, rpctypes.ErrAuthFailed):
		return fault.Errorf("check --user and the password", "%s: wrong user name or password", m.endpoint)
	case is(err, rpctypes.ErrUserEmpty):
		return fault.Errorf("give --user, or a client certificate that names an etcd user", "%s requires authentication", m.endpoint)
	case is(err, rpctypes.ErrPermissionDenied) && s.config.Prefix == "":
		return fault.Errorf("if this user may read only Kubernetes' keys, add --etcd-prefix /registry", "%s: permission denied to read every key", m.endpoint)
	case is(err, rpctypes.ErrPermissionDenied):
		return fault.Errorf("grant this user's role read permission on that prefix", "%s: permission denied to read %q", m.endpoint, s.config.Prefix)
	case is(err, rpctypes.ErrCorrupt):
		return fault.Errorf(fileHint, "%s refuses reads: the CORRUPT alarm is raised", m.endpoint)
	case timedOut(err):
		return fault.Errorf("raise --command-timeout, or "+fileHint, "%s gave no answer within %s", m.endpoint, s.config.CommandTimeout)
	}
	return fault.Errorf("check that this is a healthy etcd, version 3.4 or later, or "+fileHint, "%s: %s", m.endpoint, status.Convert(err).Message())
}

// is matches etcd's errors by their text, which is also how a cancelled watch gives them.
func is(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool { return strings.Contains(err.Error(), target.Error()) })
}

// joinFailures names every endpoint's fault on one line. A refused connection is the least telling,
// so the hint comes from another fault if there is one.
func joinFailures(failures []error) error {
	causes, hint := make([]string, len(failures)), ""
	for i, failure := range failures {
		causes[i] = failure.Error()
		if hint == "" || hint == connectionFaults[0].hint {
			hint = fault.Hint(failure)
		}
	}
	return fault.WithHint(errors.New(strings.Join(causes, "; ")), hint)
}
