package signature

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Signers is an allowed signers file, as ssh-keygen(1) defines it.
type Signers struct{ entries []entry }

type entry struct {
	line          int
	principals    string // a pattern list, as is namespaces
	namespaces    string
	key           ssh.PublicKey
	authority     bool
	after, before time.Time // zero is no bound
}

// LoadSigners reads an allowed signers file. A line that it does not understand is an error.
func LoadSigners(path string) (*Signers, error) {
	const hint = "each line is a name, any options, and a public key: ops@example.com ssh-ed25519 AAAA…"
	text, err := readText(path)
	if err != nil {
		return nil, fault.WithHint(err, hint)
	}
	signers, err := parseSigners(string(text))
	if err != nil {
		return nil, fault.Errorf(hint, "%s: %w", path, err)
	}
	return signers, nil
}

var (
	lineEnd         = regexp.MustCompile(`\r\n?|\n`)
	principalsField = regexp.MustCompile(`^(?:"([^"]+)"|([^\s"]+))\s+(.+)$`)
	optionWithValue = regexp.MustCompile(`^([\w-]+)="([^"]*)"$`)
)

func parseSigners(text string) (*Signers, error) {
	var signers Signers
	for i, line := range lineEnd.Split(text, -1) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		e, err := parseEntry(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		e.line = i + 1
		signers.entries = append(signers.entries, e)
	}
	if len(signers.entries) == 0 {
		return nil, errors.New("it names no signer")
	}
	return &signers, nil
}

// parseEntry never quotes its line, which may be part of a private key that was given by mistake.
func parseEntry(line string) (entry, error) {
	fields := principalsField.FindStringSubmatch(line)
	if fields == nil {
		return entry{}, errors.New("it is not a name followed by a public key")
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(fields[3]))
	if err != nil {
		return entry{}, errors.New("no public key follows the name")
	}
	e := entry{principals: fields[1] + fields[2], namespaces: "*", key: key}
	given := map[string]bool{}
	for _, option := range options {
		name, value := strings.ToLower(option), ""
		if match := optionWithValue.FindStringSubmatch(option); match != nil {
			name, value = strings.ToLower(match[1])+"=", match[2]
		} else if name != "cert-authority" {
			return entry{}, fmt.Errorf(`the option %.40q is not cert-authority or NAME="VALUE"`, option)
		}
		if given[name] {
			return entry{}, fmt.Errorf("the option %s is given twice", name)
		}
		given[name] = true
		if err := e.set(name, value); err != nil {
			return entry{}, err
		}
	}
	return e, nil
}

func (e *entry) set(option, value string) (err error) {
	switch option {
	case "cert-authority":
		e.authority = true
	case "namespaces=":
		e.namespaces = value
	case "valid-after=":
		e.after, err = ParseTime(value)
	case "valid-before=":
		e.before, err = ParseTime(value)
	default:
		err = fmt.Errorf("the option %.40s is unknown", option)
	}
	return err
}

// ParseTime reads OpenSSH's YYYYMMDD[HHMM[SS]], which is local time unless Z or UTC follows.
func ParseTime(text string) (time.Time, error) {
	digits, zone := strings.ToUpper(text), time.Local
	for _, suffix := range []string{"Z", "UTC"} {
		if rest, ok := strings.CutSuffix(digits, suffix); ok {
			digits, zone = rest, time.UTC
			break
		}
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if parsed, err := time.ParseInLocation(layout, digits, zone); err == nil && len(digits) == len(layout) && parsed.Unix() > 0 {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is no time of the form YYYYMMDD[HHMM[SS]][Z]", text)
}

// vouch returns the names under which a key may sign, or why it may not.
func (s *Signers) vouch(key ssh.PublicKey, at time.Time) (principals []string, refusal error) {
	refusal = errors.New("the allowed signers do not list this key")
	for _, e := range s.entries {
		certificate, certified := key.(*ssh.Certificate)
		if e.authority && (!certified || !sameKey(certificate.SignatureKey, e.key)) || !e.authority && !sameKey(key, e.key) {
			continue
		}
		names, err := e.names(certificate, at)
		if err != nil {
			refusal = fmt.Errorf("line %d of the allowed signers %w", e.line, err)
		}
		principals = append(principals, names...)
	}
	if len(principals) == 0 {
		return nil, refusal
	}
	return slices.Compact(slices.Sorted(slices.Values(principals))), nil
}

// names applies an entry's restrictions to a key that it covers.
func (e entry) names(certificate *ssh.Certificate, at time.Time) ([]string, error) {
	switch {
	case !matches(e.namespaces, Namespace):
		return nil, fmt.Errorf("does not allow it the namespace %s", Namespace)
	case at.Before(e.after):
		return nil, fmt.Errorf("allows it only from %s", e.after.UTC().Format(time.RFC3339))
	case !e.before.IsZero() && at.After(e.before):
		return nil, fmt.Errorf("allowed it only until %s", e.before.UTC().Format(time.RFC3339))
	}
	names := strings.Split(e.principals, ",")
	if e.authority {
		names = slices.Clone(certificate.ValidPrincipals)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name[0] == '!' || !matches(e.principals, name) })
	switch {
	case len(names) == 0:
		return nil, errors.New("allows none of its names")
	case !e.authority:
		return names, nil
	case certificate.CertType != ssh.UserCert:
		return nil, errors.New("does not cover a host certificate")
	}
	// Critical options restrict logins, and ssh-keygen ignores them too.
	checker := ssh.CertChecker{Clock: func() time.Time { return at }, SupportedCriticalOptions: slices.Collect(maps.Keys(certificate.CriticalOptions))}
	if err := checker.CheckCert(names[0], certificate); err != nil {
		return nil, fmt.Errorf("does not cover its certificate: %w", err)
	}
	return names, nil
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// matches applies a pattern list of ssh_config(5): some pattern must match, and no negated one.
func matches(list, name string) (found bool) {
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		// Only a pattern that is not UTF-8 fails to compile, and that then equals the name or matches nothing.
		if ok, _ := regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", name); ok || pattern == name {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}
