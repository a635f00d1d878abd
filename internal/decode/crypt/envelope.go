package crypt

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/cryptobyte"
	"google.golang.org/protobuf/proto"
	kmstypes "k8s.io/apiserver/pkg/storage/value/encrypt/envelope/kmsv2/v2"

	"github.com/etcdscope/etcdscope/internal/decode/crypt/kms"
	"github.com/etcdscope/etcdscope/internal/fault"
)

// pluginError says why a KMS plugin gave no data key. It tells nothing against the value.
type pluginError struct{ error }

func (e pluginError) Unwrap() error { return e.error }

// UseKMS lets the configuration's plugins open values, until ctx ends or Close is called, and returns
// how many there are. Call it before the keyring is shared.
func (k *Keyring) UseKMS(ctx context.Context) (plugins int, err error) {
	for _, key := range k.keys {
		if key.label.Provider != KMS {
			continue
		}
		plugin, err := kms.New(ctx, key.plugin)
		if err != nil {
			return 0, fault.Errorf(configHint, "KMS provider %q: %w", key.label.Key, err)
		}
		k.plugins = append(k.plugins, plugin)
		if key.decrypt = envelopeV2(plugin); key.label.Version == "v1" {
			key.decrypt = envelopeV1(plugin)
		}
	}
	return len(k.plugins), nil
}

// Close ends the connections of UseKMS.
func (k *Keyring) Close() (err error) {
	for _, plugin := range k.plugins {
		err = errors.Join(err, plugin.Close())
	}
	return err
}

func envelopeV1(plugin *kms.Plugin) decrypter {
	return func(buffer, etcdKey, body []byte) ([]byte, error) {
		var wrapped cryptobyte.String
		data := cryptobyte.String(body)
		if !data.ReadUint16LengthPrefixed(&wrapped) || len(wrapped) == 0 {
			return nil, errKMSEnvelope
		}
		// The plugin's client keeps its request, and body may be a mapped file.
		dataKey, err := plugin.Unwrap(kms.WrappedKey{Ciphertext: append([]byte(nil), wrapped...)})
		if err != nil {
			return nil, pluginError{err}
		}
		plain, err := decryptOnce(newGCM, dataKey, buffer, etcdKey, data)
		if err != nil && wholeBlocks(data) {
			// Kubernetes wrote CBC until 1.24.
			return decryptOnce(newCBC, dataKey, buffer, etcdKey, data)
		}
		return plain, err
	}
}

func envelopeV2(plugin *kms.Plugin) decrypter {
	const infoSize, derivedKeySize = 32, 32
	return func(buffer, etcdKey, body []byte) ([]byte, error) {
		var envelope kmstypes.EncryptedObject
		if proto.Unmarshal(body, &envelope) != nil || len(envelope.EncryptedDEKSource) == 0 {
			return nil, errKMSEnvelope
		}
		dataKey, err := plugin.Unwrap(kms.WrappedKey{Ciphertext: envelope.EncryptedDEKSource, KeyID: envelope.KeyID, Annotations: envelope.Annotations})
		if err != nil {
			return nil, pluginError{err}
		}
		data := envelope.EncryptedData
		switch envelope.EncryptedDEKSourceType {
		case kmstypes.EncryptedDEKSourceType_AES_GCM_KEY:
		case kmstypes.EncryptedDEKSourceType_HKDF_SHA256_XNONCE_AES_GCM_SEED:
			// The data key is a seed, from which each value derives its own.
			if len(data) < infoSize {
				return nil, errLength
			}
			if dataKey, err = hkdf.Expand(sha256.New, dataKey, string(data[:infoSize]), derivedKeySize); err != nil {
				return nil, errWrongKey
			}
			data = data[infoSize:]
		default:
			return nil, errKMSEnvelope
		}
		return decryptOnce(newGCM, dataKey, buffer, etcdKey, data)
	}
}

func decryptOnce(newDecrypter func(secret []byte) (decrypter, error), secret, buffer, etcdKey, body []byte) ([]byte, error) {
	decrypt, err := newDecrypter(secret)
	if err != nil {
		return nil, errWrongKey
	}
	return decrypt(buffer, etcdKey, body)
}
