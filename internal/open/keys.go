package open

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// ownKeys finds the keys that a distribution keeps in a store, or beside it.
type ownKeys struct {
	tokens     []crypt.Token
	fromBackup bool
	// given serves a store that has none of its own.
	given *crypt.Keyring
}

// addOwnKeys lets a target open what the settings have a token or an identity for.
func addOwnKeys(target *cluster.Target, s Settings) (err error) {
	if s.AgeIdentity != "" {
		if target.Decrypt, err = file.AgeDecrypter(s.AgeIdentity); err != nil {
			return err
		}
	}
	own := ownKeys{fromBackup: s.BackupKeys, given: target.Keys}
	if s.TokenFile != "" {
		if own.tokens, err = crypt.LoadTokens(s.TokenFile); err != nil {
			return err
		}
	}
	if own.tokens != nil || own.fromBackup {
		target.OwnKeys, target.HasToken = own.find, own.tokens != nil
	}
	return nil
}

func (o ownKeys) find(ctx context.Context, view source.View) (*crypt.Keyring, error) {
	keys, err := o.search(ctx, view)
	if err == nil || errors.Is(err, file.ErrNoCompanion) && o.given != nil {
		return cmp.Or(keys, o.given), nil
	}
	info, infoErr := view.Info(ctx)
	hint := cmp.Or(fault.Hint(err), "give the keys as --encryption-provider-config")
	return nil, cmp.Or(infoErr, fault.Errorf(hint, "%s: %w", info.Location, err))
}

func (o ownKeys) search(ctx context.Context, view source.View) (*crypt.Keyring, error) {
	for _, token := range o.tokens {
		if record, found, err := source.Get(ctx, view, token.Key()); err != nil {
			return nil, err
		} else if found {
			return token.Open(record.Value)
		}
	}
	if o.tokens != nil {
		if needed, err := cluster.NeedsToken(ctx, view); err != nil {
			return nil, err
		} else if needed {
			return nil, fault.Errorf("add the server token of that time as another line of the token file", "the token does not fit")
		}
	}
	if !o.fromBackup {
		return nil, o.withoutBootstrap()
	}
	info, err := view.Info(ctx)
	if err != nil {
		return nil, err
	}
	config, err := file.EncryptionConfigOf(info.Location)
	if err != nil {
		return nil, err
	}
	keys, err := crypt.Parse(config)
	if err != nil || keys == nil {
		return nil, err
	}
	return keys, addOpenShiftServers(ctx, view, keys)
}

// addOpenShiftServers adds the keys of routes and OAuth tokens. Their API servers keep those in Secrets.
func addOpenShiftServers(ctx context.Context, view source.View, keys *crypt.Keyring) error {
	const start = "/kubernetes.io/secrets/openshift-config-managed/encryption-config-openshift-"
	for _, server := range []string{"apiserver", "oauth-apiserver"} {
		record, found, err := source.Get(ctx, view, start+server)
		if err != nil {
			return err
		}
		if found {
			// Where this Secret cannot be read, the values under its keys stay sealed, and that is reported.
			secret, _, _ := decode.NewDecoder(keys).Read(record.Key, record.Value).Object()
			encoded, _, _ := unstructured.NestedString(secret, "data", "encryption-config")
			config, _ := base64.StdEncoding.DecodeString(encoded)
			more, _ := crypt.Parse(config)
			keys.Include(more)
		}
	}
	return nil
}

func (o ownKeys) withoutBootstrap() error {
	if o.given != nil {
		return nil
	}
	return fault.Errorf("--token-file is for the stores of k3s and RKE2", "it has no bootstrap key for a token to open")
}

// KeysByName returns the way to read each of many clusters. One that has files in the folder, which may be "",
// is read with those in place of the settings' keys. The files for "east" also serve "east/night".
func (o *Opener) KeysByName(ctx context.Context, s Settings, folder string) (func(name string) (cluster.Target, error), error) {
	shared, err := o.WithoutStore(ctx, s)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(folder); err != nil && folder != "" {
		return nil, fault.Errorf("give a folder with a file for each cluster, such as NAME.yaml", "cannot read the keys: %w", err)
	}
	return func(name string) (cluster.Target, error) {
		for ; folder != "" && filepath.IsLocal(name) && name != "."; name = filepath.Dir(name) {
			own, start := s, filepath.Join(folder, name)
			own.EncryptionConfig = cmp.Or(existing(start+".yaml"), existing(start+".yml"), existing(start+".json"))
			own.TokenFile, own.AgeIdentity = existing(start+".token"), existing(start+".agekey")
			if own.EncryptionConfig+own.TokenFile+own.AgeIdentity != "" {
				own.AgeIdentity, own.KMS = cmp.Or(own.AgeIdentity, s.AgeIdentity), s.KMS && own.EncryptionConfig != ""
				own.Flags = own.Flags.Set("encryption-provider-config", own.EncryptionConfig).
					Set("token-file", own.TokenFile).Set("age-identity", own.AgeIdentity)
				return o.WithoutStore(ctx, own)
			}
		}
		return shared, nil
	}, nil
}

// existing returns "" for a path with nothing at it.
func existing(path string) string {
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return path
}
