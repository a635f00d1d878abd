package live

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// Config says how to reach an etcd. Its fields mean what etcdctl's flags of those names do.
type Config struct {
	Endpoints          []string
	CACert, Cert, Key  string // paths
	User, Password     string
	InsecureSkipVerify bool
	Serializable       bool // ask one member alone, which works without a quorum

	Prefix string // empty, or such as "/registry/": all that this user may be allowed to read
	Rate   int64  // bytes a second; 0 is no limit

	DialTimeout    time.Duration // to find a member that answers; 0 is 5 s
	CommandTimeout time.Duration // for each answer, not for a whole scan; 0 is 15 s
}

// Check returns what is wrong with the configuration itself, without connecting.
func (c Config) Check() error {
	_, err := c.normalized()
	if err == nil {
		_, err = c.loadCredentials()
	}
	return err
}

func (c Config) normalized() (Config, error) {
	c.DialTimeout = cmp.Or(c.DialTimeout, 5*time.Second)
	c.CommandTimeout = cmp.Or(c.CommandTimeout, 15*time.Second)
	if c.Password == "" {
		c.User, c.Password, _ = strings.Cut(c.User, ":")
	}
	given := c.Endpoints
	c.Endpoints = nil
	for _, endpoint := range given {
		if endpoint = strings.TrimSpace(endpoint); endpoint != "" {
			if err := checkEndpoint(endpoint); err != nil {
				return c, err
			}
			c.Endpoints = append(c.Endpoints, endpoint)
		}
	}
	switch {
	case len(c.Endpoints) == 0:
		return c, fault.Errorf(endpointHint, "no endpoint was given")
	case c.User != "" && c.Password == "":
		return c, fault.Errorf("set ETCDCTL_PASSWORD, or give --user NAME:PASSWORD", "user %q has no password", c.User)
	case (c.Cert == "") != (c.Key == ""):
		return c, fault.Errorf("give both --cert and --key", "a client certificate and its key only work together")
	}
	return c, nil
}

const endpointHint = "write each of --endpoints as https://HOST:PORT, http://HOST:PORT or unix:///PATH"

func checkEndpoint(endpoint string) error {
	if strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:") {
		return nil
	}
	if strings.Contains(endpoint, "@") {
		// It is not repeated: what comes before the @ may be a password.
		return fault.Errorf("give them with --user", "an endpoint must not hold a user name or password")
	}
	full := endpoint
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	parsed, err := url.Parse(full)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.Port() == "" {
		return fault.Errorf(endpointHint, "%q is not an endpoint", endpoint)
	}
	return nil
}

// usesTLS follows etcdctl: the scheme decides, and where it leaves a choice, the flags do.
func (c Config) usesTLS(endpoint string) bool {
	switch scheme, _, _ := strings.Cut(strings.ToLower(endpoint), ":"); scheme {
	case "https", "unixs":
		return true
	case "http":
		return false
	}
	return c.CACert != "" || c.Cert != "" || c.InsecureSkipVerify
}

// credentials are the contents of a Config's files.
type credentials struct {
	roots *x509.CertPool  // nil for the system's
	own   tls.Certificate // zero if there is none
}

const maxPEMBytes = 4 << 20

func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(&limit.Reader{Reader: file, Max: maxPEMBytes, Err: fmt.Errorf("%s is over the limit of %d MiB", path, maxPEMBytes>>20)})
}

func (c Config) loadCredentials() (loaded credentials, err error) {
	contents := map[string][]byte{}
	for _, path := range []string{c.CACert, c.Cert, c.Key} {
		if path == "" {
			continue
		}
		data, err := readPEM(path)
		if errors.Is(err, fs.ErrPermission) {
			return loaded, fault.WithHint(err, "run it with sudo: etcd's keys are readable by root alone")
		} else if err != nil {
			return loaded, fault.WithHint(err, "check --cacert, --cert and --key, and their ETCDCTL_ variables")
		}
		if contents[path], err = textfile.Decode(data); err != nil {
			return loaded, fault.Errorf("give a PEM file", "cannot read %s: %w", path, err)
		}
	}
	if c.CACert != "" {
		loaded.roots = x509.NewCertPool()
		if !loaded.roots.AppendCertsFromPEM(contents[c.CACert]) {
			return loaded, fault.Errorf("give --cacert the PEM file of etcd's CA", "%s holds no certificate", c.CACert)
		}
	}
	if c.Cert != "" {
		if loaded.own, err = tls.X509KeyPair(contents[c.Cert], contents[c.Key]); err != nil {
			return loaded, fault.Errorf("give --cert a PEM certificate, and --key its key", "%s and %s are not a certificate and its key: %w", c.Cert, c.Key, err)
		}
	}
	return loaded, nil
}
