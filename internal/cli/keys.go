package cli

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/fault"
)

// loadKeys returns nil without --encryption-provider-config. Only --kms lets the keys ask a plugin.
func (a *app) loadKeys(ctx context.Context) (*crypt.Keyring, error) {
	s := &a.source
	switch {
	case s.encryptionConfig == "" && s.kms:
		return nil, fault.Errorf("give the API server's file as --encryption-provider-config", "--kms needs the configuration that names the plugins")
	case s.encryptionConfig == "":
		return nil, nil
	}
	keys, err := crypt.Load(s.encryptionConfig)
	if err != nil || !s.kms {
		return keys, err
	}
	a.opened = append(a.opened, keys)
	plugins, err := keys.UseKMS(ctx)
	if plugins == 0 && err == nil {
		a.warn("--kms has no effect: %s names no KMS provider", s.encryptionConfig)
	}
	return keys, err
}
