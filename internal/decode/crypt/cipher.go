package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/nacl/secretbox"
)

// A decrypter opens body, reusing buffer. Any error but errWrongKey means that the value is damaged.
type decrypter func(buffer, etcdKey, body []byte) ([]byte, error)

var (
	errWrongKey = errors.New("wrong key")
	// errGarbage is a wrong CBC key that gives valid padding. The API server takes that for success.
	errGarbage = fmt.Errorf("%w with valid padding", errWrongKey)
	errLength  = errors.New("the ciphertext has a length that its cipher cannot produce")
	errPadding = errors.New("the key fits, but the end of the ciphertext is damaged")
	errAESKey  = errors.New("it needs 16, 24 or 32")
)

var ciphers = map[string]func(secret []byte) (decrypter, error){AESCBC: newCBC, AESGCM: newGCM, Secretbox: newSecretbox}

func newCBC(secret []byte) (decrypter, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, errAESKey
	}
	return func(buffer, _, body []byte) ([]byte, error) {
		if !wholeBlocks(body) {
			return nil, errLength
		}
		iv, blocks := body[:aes.BlockSize], body[aes.BlockSize:]
		plain := slices.Grow(buffer[:0], len(blocks))[:len(blocks)]
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, blocks)
		padding := plain[len(plain)-1:]
		size := int(padding[0])
		padded := size > 0 && size <= aes.BlockSize && bytes.Count(plain[len(plain)-size:], padding) == size
		switch object := startsObject(plain[:aes.BlockSize]); {
		case !object && padded:
			return nil, errGarbage
		case !object:
			return nil, errWrongKey
		case !padded:
			return nil, errPadding
		}
		return plain[:len(plain)-size], nil
	}, nil
}

// wholeBlocks reports whether body can be an IV and at least one block.
func wholeBlocks(body []byte) bool {
	return len(body) >= 2*aes.BlockSize && len(body)%aes.BlockSize == 0
}

// startsObject stands in for the authentication that CBC lacks. One wrong key in 256 gives valid
// padding; fewer than one in a hundred million gives the first block of protobuf, CBOR or JSON.
func startsObject(block []byte) bool {
	const cborMap = 5
	switch {
	case bytes.HasPrefix(block, []byte("k8s\x00")):
		return true
	case bytes.HasPrefix(block, []byte("\xd9\xd9\xf7")):
		return block[3]>>5 == cborMap
	}
	return block[0] == '{' && !slices.ContainsFunc(block, func(c byte) bool {
		return c > '~' || c < ' ' && c != '\n' && c != '\r' && c != '\t'
	})
}

func newGCM(secret []byte) (decrypter, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, errAESKey
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return func(buffer, etcdKey, body []byte) ([]byte, error) {
		if len(body) < gcm.Overhead() {
			return nil, errLength
		}
		plain, err := gcm.Open(buffer[:0], nil, body, etcdKey)
		if err != nil {
			return nil, errWrongKey
		}
		return plain, nil
	}, nil
}

func newSecretbox(secret []byte) (decrypter, error) {
	const keySize, nonceSize = 32, 24
	if len(secret) != keySize {
		return nil, errors.New("it needs 32")
	}
	return func(buffer, _, body []byte) ([]byte, error) {
		if len(body) < nonceSize+secretbox.Overhead {
			return nil, errLength
		}
		plain, ok := secretbox.Open(buffer[:0], body[nonceSize:], (*[nonceSize]byte)(body), (*[keySize]byte)(secret))
		if !ok {
			return nil, errWrongKey
		}
		return plain, nil
	}, nil
}
