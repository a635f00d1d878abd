package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// BootstrapFolder is where k3s and RKE2 keep their CAs' keys and their encryption configuration, under the server token.
const BootstrapFolder = "/bootstrap/"

// IsBootstrapKey is false for what another user of the etcd keeps in a folder of that name.
func IsBootstrapKey(key []byte) bool {
	hash, ok := bytes.CutPrefix(key, []byte(BootstrapFolder))
	return ok && len(hash) == hex.EncodedLen(hashBytes) && len(bytes.Trim(hash, "0123456789abcdef")) == 0
}

// hashBytes is how much of the token's hash names the bootstrap key.
const hashBytes = 6

const tokenHint = "give a copy of /var/lib/rancher/k3s/server/token, or RKE2's; an agent's token does not fit"

var errBootstrap = errors.New("the token's bootstrap key is damaged, so k3s and RKE2 cannot start from it")

// Token is the password of a k3s or RKE2 server token.
type Token struct{ password string }

// LoadTokens reads a token from each line of a file. Its errors never quote one.
func LoadTokens(path string) (tokens []Token, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, fault.Errorf(tokenHint, "cannot read the token: %w", err)
	}
	for line := range strings.Lines(string(text)) {
		password := strings.TrimSpace(line)
		// The long form is K10HASH::USER:PASSWORD.
		if rest, long := strings.CutPrefix(password, "K10"); long {
			if _, credentials, hasHash := strings.Cut(rest, "::"); hasHash {
				rest = credentials
			}
			_, password, _ = strings.Cut(rest, ":")
		}
		if password != "" {
			tokens = append(tokens, Token{password})
		}
	}
	if len(tokens) == 0 || len(text) > maxConfigBytes {
		return nil, fault.Errorf(tokenHint, "%s holds no server token", path)
	}
	return tokens, nil
}

// Key returns the key of the bootstrap data that is under this token.
func (t Token) Key() string {
	hash := sha256.Sum256([]byte(t.password))
	return BootstrapFolder + hex.EncodeToString(hash[:hashBytes])
}

// Open returns the keys in that data, or nil if the cluster encrypts nothing. All else in it is dropped.
func (t Token) Open(value []byte) (*Keyring, error) {
	const rounds, keySize = 4096, 32
	salt, encoded, _ := bytes.Cut(value, []byte(":"))
	sealed, decodeErr := base64.StdEncoding.DecodeString(string(encoded))
	secret, err := pbkdf2.Key(sha1.New, t.password, salt, rounds, keySize)
	if err != nil || decodeErr != nil {
		return nil, errBootstrap
	}
	plain, err := openGCM(secret, sealed)
	var files map[string]json.RawMessage
	if err != nil || json.Unmarshal(plain, &files) != nil {
		return nil, errBootstrap
	}
	// Before 1.22 a file was its content alone.
	var file struct{ Content []byte }
	raw := files["EncryptionConfig"]
	if raw != nil && json.Unmarshal(raw, &file) != nil && json.Unmarshal(raw, &file.Content) != nil {
		return nil, errBootstrap
	}
	return Parse(file.Content)
}

func openGCM(secret, sealed []byte) ([]byte, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return gcm.Open(nil, nil, sealed, nil)
}

// Parse is Load for a configuration that was found in a backup. With no text there are no keys.
func Parse(text []byte) (*Keyring, error) {
	if len(text) == 0 {
		return nil, nil
	}
	keys, err := parse(text)
	if err != nil {
		return nil, fault.Errorf(configHint, "the encryption configuration that was saved with it: %w", err)
	}
	return keys, nil
}
