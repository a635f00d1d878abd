package live

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"golang.org/x/text/encoding/unicode"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// silentEndpoint accepts connections and never says a word.
func silentEndpoint(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return "http://" + listener.Addr().String()
}

func TestDialNamesTheCause(t *testing.T) {
	t.Parallel()
	ca, other := etcdtest.NewCA(t), etcdtest.NewCA(t)
	plain := etcdtest.Start(t).Endpoint
	secure := etcdtest.Start(t, etcdtest.MutualTLS(ca, ca.Issue(t, "etcd", time.Hour))).Endpoint
	lapsed := etcdtest.Start(t, etcdtest.MutualTLS(ca, ca.Issue(t, "etcd", -time.Hour))).Endpoint
	dead, silent := "http://"+etcdtest.FreeAddress(t), silentEndpoint(t)
	good, expired, foreign := ca.Issue(t, "me", time.Hour), ca.Issue(t, "me", -time.Hour), other.Issue(t, "me", time.Hour)
	with := func(endpoints, caCert string, pair etcdtest.Pair) Config {
		return Config{Endpoints: strings.Split(endpoints, ","), CACert: caCert, Cert: pair.Cert, Key: pair.Key}
	}
	var none etcdtest.Pair

	for name, c := range map[string]struct {
		config      Config
		cause, hint string
	}{
		"dead":                    {with(dead, "", none), dead + ": connection refused", "etcd is running"},
		"dead, with a user":       {Config{Endpoints: []string{dead}, User: "a:b"}, dead + ": connection refused", "etcd is running"},
		"silent":                  {Config{Endpoints: []string{silent}, DialTimeout: shortDeadline}, silent + ": no answer within " + shortDeadline.String(), "firewall"},
		"silent, with a user":     {Config{Endpoints: []string{silent}, User: "a:b", DialTimeout: shortDeadline}, "no answer to the login", "quorum"},
		"no socket":               {with("unix://"+t.TempDir()+"/kine.sock", "", none), "no such socket", "path"},
		"wrong CA":                {with(secure, other.Cert, good), "unknown authority", "--cacert"},
		"dead and wrong CA":       {with(dead+","+secure, other.Cert, good), "connection refused; cannot connect to " + secure, "--cacert"},
		"server expired":          {with(lapsed, ca.Cert, good), "its certificate has expired", "clock"},
		"server has another name": {with(strings.Replace(secure, "127.0.0.1", "localhost", 1), ca.Cert, good), "for another name", "lists"},
		"no client certificate":   {with(secure, ca.Cert, none), "demands a client certificate", "--cert"},
		"client expired":          {with(secure, ca.Cert, expired), expired.Cert + " expired on", "renew"},
		"client of another CA":    {with(secure, ca.Cert, foreign), "refused the client certificate", "etcd's own CA"},
		"http for https":          {with(strings.Replace(secure, "https", "http", 1), ca.Cert, good), "expects TLS", "https://"},
		"https for http":          {with(strings.Replace(plain, "http", "https", 1), ca.Cert, good), "does not speak TLS", "http://"},
		"missing file":            {with(secure, ca.Cert+".gone", good), "no such file", "--cacert"},
		"key for a CA":            {with(secure, good.Key, good), "holds no certificate", "--cacert"},
		"another's key":           {with(secure, ca.Cert, etcdtest.Pair{Cert: good.Cert, Key: foreign.Key}), "not a certificate and its key", "--key"},
		"no key":                  {with(secure, ca.Cert, etcdtest.Pair{Cert: good.Cert}), "only work together", "--key"},
		"no password":             {Config{Endpoints: []string{plain}, User: "me"}, "has no password", "ETCDCTL_PASSWORD"},
		"no endpoint":             {with(" ,", "", none), "no endpoint", "--endpoints"},
		"no port":                 {with("https://etcd.invalid", "", none), "is not an endpoint", "PORT"},
		"password in the address": {with("https://me:CANARY@etcd.invalid:1", "", none), "an endpoint must not hold a user name", "--user"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Dial(t.Context(), c.config)
			wantFault(t, err, c.cause, c.hint)
		})
	}

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(testkit.Read(t, ca.Cert)))
	testkit.Check(t, err)
	marked := testkit.Write(t, "ca.crt", []byte("\ufeff"+strings.ReplaceAll(string(testkit.Read(t, ca.Cert)), "\n", "\r\n")))
	unverified := with(lapsed, "", good)
	unverified.InsecureSkipVerify = true
	for name, config := range map[string]Config{
		"mutual TLS":           with(secure, ca.Cert, good),
		"no scheme, TLS":       with(strings.TrimPrefix(secure, "https://"), ca.Cert, good),
		"no scheme, plain":     with(strings.TrimPrefix(plain, "http://"), "", none),
		"UTF-16":               with(secure, testkit.Write(t, "ca.crt", []byte(utf16)), good),
		"BOM and CRLF":         with(secure, marked, good),
		"unverified":           unverified,
		"one live among three": with(dead+", "+silent+", "+plain, "", none),
	} {
		t.Run(name, func(t *testing.T) {
			if revision := newestView(t, config).Revision(); revision != 1 {
				t.Errorf("an empty store is at revision %d", revision)
			}
		})
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Dial(cancelled, with(silent, "", none)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Dial returned %v", err)
	}
}

// The least role that works has read permission on the prefix and nothing else.
func TestUserWhoMayReadOnlyThePrefix(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t, func(config *embed.Config) { config.AuthTokenTTL = 3600 })
	keys := fill(t, server, "/registry/pods/", 300, 10)
	fill(t, server, "/private/", 1, 10)
	ctx, admin := t.Context(), server.Client
	check := func(_ any, err error) { t.Helper(); testkit.Check(t, err) }
	check(admin.UserAdd(ctx, "root", "secret"))
	check(admin.UserGrantRole(ctx, "root", "root"))
	check(admin.RoleAdd(ctx, "reader"))
	check(admin.RoleGrantPermission(ctx, "reader", "/registry/", "/registry0", clientv3.PermissionType(clientv3.PermRead)))
	check(admin.UserAdd(ctx, "scope", "pass:word"))
	check(admin.UserGrantRole(ctx, "scope", "reader"))
	check(admin.AuthEnable(ctx))
	endpoints := []string{server.Endpoint}

	_, err := Dial(ctx, Config{Endpoints: endpoints})
	wantFault(t, err, "requires authentication", "--user")
	_, err = Dial(ctx, Config{Endpoints: endpoints, User: "scope", Password: "guess"})
	wantFault(t, err, "wrong user name or password", "--user")
	_, err = Dial(ctx, Config{Endpoints: endpoints, User: "scope:pass:word"})
	wantFault(t, err, "permission denied", "--etcd-prefix /registry")

	store := dial(t, Config{Endpoints: endpoints, User: "scope", Password: "pass:word", Prefix: "/registry/"})
	view, err := store.At(ctx, 0)
	testkit.Check(t, err)
	for _, walk := range []walk{view.Scan, view.History} {
		wantKeys(t, walk, source.Query{Prefix: "/registry/"}, keys, nil)
		_, err := keysOf(t, walk, source.Query{Prefix: "/private/"}, nil)
		wantFault(t, err, "permission denied", "grant")
	}
	_, _, err = store.SaveSnapshot(ctx, t.TempDir()+"/out.db")
	wantFault(t, err, "permission denied", "root role")

	// Setting the password again revokes the token, as its expiry would.
	root, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Username: "root", Password: "secret"})
	testkit.Check(t, err)
	defer root.Close()
	check(root.UserChangePassword(ctx, "scope", "pass:word"))
	wantKeys(t, view.Scan, source.Query{Prefix: "/registry/"}, keys, nil)
	check(view.Info(ctx))
}

func FuzzCheckEndpoint(f *testing.F) {
	for _, seed := range []string{"https://[::1]:2379", "etcd:2379", "unix:///run/kine.sock", "ftp://a:1", "http://me:pw@a:1", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, endpoint string) {
		err := checkEndpoint(endpoint)
		switch {
		case err == nil && strings.Contains(endpoint, "@") && !strings.HasPrefix(endpoint, "unix"):
			t.Errorf("%q may hold a password", endpoint)
		case err != nil && (fault.Hint(err) == "" || strings.ContainsAny(err.Error(), "@\n")):
			t.Errorf("%q is refused with %q", endpoint, err)
		}
	})
}
