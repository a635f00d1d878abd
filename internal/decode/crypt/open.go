package crypt

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/etcdscope/etcdscope/internal/decode/crypt/kms"
)

// Result is what came of an attempt to open a value. With neither Sealed nor Err, it was opened.
type Result struct {
	Label Label
	Plain []byte
	// Sealed says why a value that may well be sound was not opened.
	Sealed string
	// Err is damage that no key could make good.
	Err error

	// key opened the value, or is the KMS plugin that might have.
	key *key
	// refused is set where no API server with the configuration could open the value either.
	refused bool
	// garbledBy has the wrong keys that the API server would take for the right one.
	garbledBy []*key
}

// Open names a value that is Encrypted, and tries every key whose name it bears. Plain reuses buffer.
func (k *Keyring) Open(buffer, etcdKey, stored []byte) Result {
	label, ciphertext, err := readLabel(stored)
	result := Result{Label: label, Err: err, refused: k != nil}
	if err == nil {
		result.Sealed = k.whyNoKey(label)
	}
	if k == nil || err != nil && label.Provider == KMS {
		return result
	}
	for _, key := range k.keys {
		body, named := bytes.CutPrefix(stored, key.prefix)
		if !named {
			continue
		}
		attempt := key.open(buffer, etcdKey, body)
		attempt.Label.KeyID = label.KeyID
		switch {
		case attempt.Sealed == "" && attempt.Err == nil:
			attempt.garbledBy = k.garblers(key, body)
			return attempt
		case errors.Is(attempt.Err, errPadding):
			return attempt
		case len(key.label.Key) < len(result.Label.Key):
			// This key's name is only the start of the value's.
		case result.key == nil:
			result = attempt
		}
	}
	if result.refused && result.Err == nil {
		result.Sealed += k.sameBytes(label, etcdKey, ciphertext)
	}
	return result
}

// sameBytes returns the end of a sentence if a key of another name or provider opens a value, which stays sealed all the same.
func (k *Keyring) sameBytes(label Label, etcdKey, ciphertext []byte) string {
	newDecrypter := ciphers[label.Provider]
	for _, other := range k.keys {
		if newDecrypter == nil || other.secret == nil {
			continue
		}
		if decrypt, err := newDecrypter(other.secret); err == nil {
			if _, err := decrypt(nil, etcdKey, ciphertext); err == nil {
				return fmt.Sprintf(", but the bytes of %s %s do open it: keep that entry, and add its bytes under the value's provider and name",
					other.label.Provider, other.label.Key)
			}
		}
	}
	return ""
}

func (k *key) open(buffer, etcdKey, body []byte) Result {
	if k.decrypt == nil {
		return Result{Label: k.label, key: k, Sealed: whyNoPlugin}
	}
	plain, err := k.decrypt(buffer, etcdKey, body)
	if err == nil {
		return Result{Label: k.label, key: k, Plain: plain}
	}
	_, fromPlugin := errors.AsType[pluginError](err)
	switch {
	case errors.Is(err, kms.ErrRefused):
		return Result{Label: k.label, refused: true, Sealed: err.Error()}
	case fromPlugin:
		return Result{Label: k.label, key: k, Sealed: err.Error()}
	case !errors.Is(err, errWrongKey):
		return Result{Label: k.label, Err: err}
	case len(etcdKey) == 0 && (k.label.Provider == AESGCM || k.label.Provider == KMS):
		return Result{Label: k.label, Sealed: k.label.Provider + " needs the etcd key that the value was stored under"}
	}
	return Result{Label: k.label, refused: true, Sealed: "the configured key of that name does not open it"}
}

// garblers returns the other CBC keys of the opener's name that give valid padding, as one in 256 does.
func (k *Keyring) garblers(opener *key, body []byte) (garblers []*key) {
	for _, other := range k.keys {
		if other == opener || other.label != opener.label || other.label.Provider != AESCBC {
			continue
		}
		if _, err := other.decrypt(nil, nil, body); errors.Is(err, errGarbage) {
			garblers = append(garblers, other)
		}
	}
	return garblers
}

// Overlong reports whether an encrypted value's length shows that its last byte is not its own.
func Overlong(stored []byte) bool {
	label, body, err := readLabel(stored[:max(len(magic), len(stored)-1)])
	return err == nil && label.Provider == AESCBC && wholeBlocks(body)
}

const whyNoPlugin = "only its KMS plugin can open it, which is not asked without --kms"

func (k *Keyring) whyNoKey(label Label) string {
	switch {
	case label.Provider == KMS && k == nil:
		return whyNoPlugin
	case label.Provider == KMS:
		return "the encryption configuration has no KMS provider of that name and version"
	case label.Version != "v1" || label.Provider != AESCBC && label.Provider != AESGCM && label.Provider != Secretbox:
		return "its provider is not one of Kubernetes' own"
	case k == nil:
		return "no encryption configuration was given"
	}
	return "the encryption configuration has no key of that provider and name"
}
