package crypt

import (
	"bytes"
	"errors"
)

// Result is what came of an attempt to open a value. With neither Sealed nor Err, it was opened.
type Result struct {
	Label Label
	Plain []byte
	// Sealed says why a value that may well be sound was not opened.
	Sealed string
	// Err is damage that no key could make good.
	Err error
}

// Open names a value that is Encrypted, and tries every key whose name it bears. Plain reuses buffer.
func (k *Keyring) Open(buffer, etcdKey, stored []byte) Result {
	label, _, err := readLabel(stored)
	result := Result{Label: label, Err: err}
	if err == nil {
		result.Sealed = k.whyNoKey(label)
	}
	if k == nil {
		return result
	}
	for _, key := range k.keys {
		body, named := bytes.CutPrefix(stored, key.prefix)
		if !named {
			continue
		}
		plain, err := key.decrypt(buffer, etcdKey, body)
		switch {
		case err == nil:
			return Result{Label: key.label, Plain: plain}
		case errors.Is(err, errPadding):
			return Result{Label: key.label, Err: err}
		case len(key.label.Key) < len(result.Label.Key):
			// This key's name is only the start of the value's.
		case errors.Is(err, errWrongKey):
			result = Result{Label: key.label, Sealed: whyKeyFailed(key.label, etcdKey)}
		default:
			result = Result{Label: key.label, Err: err}
		}
	}
	return result
}

// Overlong reports whether an encrypted value's length shows that its last byte is not its own.
func Overlong(stored []byte) bool {
	label, body, err := readLabel(stored[:max(len(magic), len(stored)-1)])
	return err == nil && label.Provider == AESCBC && wholeBlocks(body)
}

func (k *Keyring) whyNoKey(label Label) string {
	switch {
	case label.Provider == KMS:
		return "only its KMS plugin can open it, and no KMS is ever contacted"
	case label.Version != "v1" || label.Provider != AESCBC && label.Provider != AESGCM && label.Provider != Secretbox:
		return "its provider is not one of Kubernetes' own"
	case k == nil:
		return "no encryption configuration was given"
	}
	return "the encryption configuration has no key of that provider and name"
}

func whyKeyFailed(label Label, etcdKey []byte) string {
	if label.Provider == AESGCM && len(etcdKey) == 0 {
		return "aesgcm needs the etcd key that the value was stored under"
	}
	return "the configured key of that name does not open it"
}
