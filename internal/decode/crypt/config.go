package crypt

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/decode/crypt/kms"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

const (
	maxConfigBytes = 1 << 20
	// defaultKMSTimeout is the API server's.
	defaultKMSTimeout = 3 * time.Second
	configHint        = "give the file that kube-apiserver's --encryption-provider-config names"
)

type configuration struct {
	Kind      string
	Resources []struct {
		Resources []string
		Providers []provider
	}
}

type provider struct {
	AESCBC, AESGCM, Secretbox *keyList
	KMS                       *kmsProvider
	Identity                  *struct{}
}

type kmsProvider struct {
	APIVersion, Name, Endpoint string
	Timeout                    metav1.Duration
}

type keyList struct {
	Keys []struct{ Name, Secret string }
}

// Load reads an EncryptionConfiguration in YAML or JSON. Its errors never quote a secret.
func Load(path string) (*Keyring, error) {
	text, err := readText(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, fault.Errorf("run with sudo: the file is usually root's alone", "cannot read the encryption configuration: %w", err)
	}
	if err != nil {
		return nil, fault.Errorf(configHint, "cannot read the encryption configuration: %w", err)
	}
	keys, err := parse(text)
	if err != nil {
		return nil, fault.Errorf(configHint, "%s: %w", path, err)
	}
	return keys, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(textfile.NewReader(file), maxConfigBytes+1))
}

func parse(text []byte) (*Keyring, error) {
	if len(text) > maxConfigBytes {
		return nil, errors.New("over 1 MiB, too large for an EncryptionConfiguration")
	}
	config, err := unmarshal(text)
	if err != nil {
		return nil, err
	}
	// EncryptionConfig is the kind's name before Kubernetes 1.13.
	if config.Kind != "EncryptionConfiguration" && config.Kind != "EncryptionConfig" {
		return nil, errors.New("its kind is not EncryptionConfiguration")
	}
	if len(config.Resources) == 0 {
		return nil, errors.New("it lists no resources")
	}
	keys := &Keyring{rules: map[schema.GroupResource][]*key{}}
	for i, rule := range config.Resources {
		if len(rule.Resources) == 0 || len(rule.Providers) == 0 {
			return nil, fmt.Errorf("resources[%d] needs both resources and providers", i)
		}
		for j, provider := range rule.Providers {
			added, err := keys.addProvider(provider)
			if err != nil {
				return nil, fmt.Errorf("resources[%d].providers[%d]: %w", i, j, err)
			}
			for _, name := range rule.Resources {
				resource := schema.ParseGroupResource(name)
				keys.rules[resource] = append(keys.rules[resource], added...)
			}
		}
	}
	return keys, nil
}

func unmarshal(text []byte) (config configuration, err error) {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return config, errors.New("the file is empty")
	case json.Valid(text):
		// YAML lacks JSON's escape for a slash, which base64 is full of.
		err = json.Unmarshal(text, &config)
	default:
		err = yaml.Unmarshal(text, &config)
	}
	if err == nil {
		return config, nil
	}
	// The parser's own words can quote the file.
	if line := regexp.MustCompile(`yaml: (line \d+):`).FindStringSubmatch(err.Error()); line != nil {
		return config, fmt.Errorf("not valid YAML or JSON, near %s", line[1])
	}
	return config, errors.New("not YAML or JSON in the shape of an EncryptionConfiguration")
}

// addProvider returns the keys of p, in order.
func (k *Keyring) addProvider(p provider) ([]*key, error) {
	given := []bool{p.AESCBC != nil, p.AESGCM != nil, p.Secretbox != nil, p.KMS != nil, p.Identity != nil}
	if first := slices.Index(given, true); first < 0 || slices.Contains(given[first+1:], true) {
		return nil, errors.New("needs exactly one of aescbc, aesgcm, secretbox, kms and identity")
	}
	switch {
	case p.AESCBC != nil:
		return k.addKeys(AESCBC, p.AESCBC)
	case p.AESGCM != nil:
		return k.addKeys(AESGCM, p.AESGCM)
	case p.Secretbox != nil:
		return k.addKeys(Secretbox, p.Secretbox)
	case p.Identity != nil:
		return plaintextOnly, nil
	case p.KMS.Name == "":
		return nil, errors.New("kms has no name")
	}
	label := Label{Provider: KMS, Version: cmp.Or(p.KMS.APIVersion, "v1"), Key: p.KMS.Name}
	plugin := kms.Config{APIVersion: label.Version, Endpoint: p.KMS.Endpoint, Timeout: cmp.Or(p.KMS.Timeout.Duration, defaultKMSTimeout)}
	return []*key{k.add(&key{label: label, plugin: plugin})}, nil
}

func (k *Keyring) addKeys(provider string, list *keyList) (added []*key, err error) {
	if len(list.Keys) == 0 {
		return nil, fmt.Errorf("%s has no keys", provider)
	}
	for i, entry := range list.Keys {
		if entry.Name == "" {
			return nil, fmt.Errorf("%s.keys[%d] has no name", provider, i)
		}
		secret, err := base64.StdEncoding.DecodeString(entry.Secret)
		if err != nil {
			return nil, fmt.Errorf("%s.keys[%d].secret is not base64", provider, i)
		}
		decrypt, err := ciphers[provider](secret)
		if err != nil {
			return nil, fmt.Errorf("%s.keys[%d].secret has %d bytes; %w", provider, i, len(secret), err)
		}
		added = append(added, k.add(&key{label: Label{Provider: provider, Version: "v1", Key: entry.Name}, secret: secret, decrypt: decrypt}))
	}
	return added, nil
}

// add returns the keyring's own copy of a key, so that equal keys are one.
func (k *Keyring) add(added *key) *key {
	for _, known := range k.keys {
		if known.label == added.label && bytes.Equal(known.secret, added.secret) && known.plugin.Endpoint == added.plugin.Endpoint {
			return known
		}
	}
	added.prefix = added.label.Header()
	k.keys = append(k.keys, added)
	return added
}
