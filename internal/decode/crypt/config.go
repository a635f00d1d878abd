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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/fault"
)

const (
	maxConfigBytes = 1 << 20
	configHint     = "give the file that kube-apiserver's --encryption-provider-config names"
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
	KMS                       *struct{ APIVersion, Name string }
	Identity                  *struct{}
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
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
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
	keys := &Keyring{writers: map[schema.GroupResource]Label{}}
	for i, rule := range config.Resources {
		if len(rule.Resources) == 0 || len(rule.Providers) == 0 {
			return nil, fmt.Errorf("resources[%d] needs both resources and providers", i)
		}
		for j, provider := range rule.Providers {
			writer, err := keys.addProvider(provider)
			if err != nil {
				return nil, fmt.Errorf("resources[%d].providers[%d]: %w", i, j, err)
			}
			keys.offerWriter(rule.Resources, writer)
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

// offerWriter makes writer the one for each resource that no earlier provider has taken.
func (k *Keyring) offerWriter(resources []string, writer Label) {
	for _, name := range resources {
		resource := schema.ParseGroupResource(name)
		if _, taken := k.writers[resource]; !taken {
			k.writers[resource] = writer
		}
	}
}

// addProvider returns the label that p writes with.
func (k *Keyring) addProvider(p provider) (Label, error) {
	given := []bool{p.AESCBC != nil, p.AESGCM != nil, p.Secretbox != nil, p.KMS != nil, p.Identity != nil}
	if first := slices.Index(given, true); first < 0 || slices.Contains(given[first+1:], true) {
		return Label{}, errors.New("needs exactly one of aescbc, aesgcm, secretbox, kms and identity")
	}
	switch {
	case p.AESCBC != nil:
		return k.addKeys(AESCBC, p.AESCBC, newCBC)
	case p.AESGCM != nil:
		return k.addKeys(AESGCM, p.AESGCM, newGCM)
	case p.Secretbox != nil:
		return k.addKeys(Secretbox, p.Secretbox, newSecretbox)
	case p.Identity != nil:
		return Label{Provider: Identity}, nil
	case p.KMS.Name == "":
		return Label{}, errors.New("kms has no name")
	}
	label := Label{Provider: KMS, Version: cmp.Or(p.KMS.APIVersion, "v1"), Key: p.KMS.Name}
	k.addLabel(label)
	return label, nil
}

func (k *Keyring) addKeys(provider string, list *keyList, newDecrypter func(secret []byte) (decrypter, error)) (Label, error) {
	if len(list.Keys) == 0 {
		return Label{}, fmt.Errorf("%s has no keys", provider)
	}
	first := len(k.keys)
	for i, entry := range list.Keys {
		if entry.Name == "" {
			return Label{}, fmt.Errorf("%s.keys[%d] has no name", provider, i)
		}
		secret, err := base64.StdEncoding.DecodeString(entry.Secret)
		if err != nil {
			return Label{}, fmt.Errorf("%s.keys[%d].secret is not base64", provider, i)
		}
		decrypt, err := newDecrypter(secret)
		if err != nil {
			return Label{}, fmt.Errorf("%s.keys[%d].secret has %d bytes; %w", provider, i, len(secret), err)
		}
		label := Label{Provider: provider, Version: "v1", Key: entry.Name}
		k.addLabel(label)
		k.keys = append(k.keys, key{label, []byte(magic + provider + ":v1:" + entry.Name + ":"), decrypt})
	}
	return k.keys[first].label, nil
}

func (k *Keyring) addLabel(label Label) {
	if !slices.Contains(k.labels, label) {
		k.labels = append(k.labels, label)
	}
}
