// Package signature makes and checks signatures as `ssh-keygen -Y sign` and `-Y verify` do.
package signature

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

// Namespace keeps a signature that was made for another purpose from passing as one of ours.
const Namespace = "etcdscope-evidence"

// MaxFileBytes bounds a key file and a file of allowed signers.
const MaxFileBytes = 4 << 20

// Key signs, by itself or through an agent.
type Key struct {
	signer ssh.Signer
	agent  net.Conn
}

// LoadKey reads a private key. Where the file is a public key, or a private one that cannot be
// used as it is, the agent at agentSocket is asked for it, and only then the user for a passphrase.
func LoadKey(path, agentSocket string, askPassphrase func() (string, error)) (*Key, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fault.WithHint(err, "give --sign an SSH private key, or the .pub of one that ssh-agent holds")
	}
	if public, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
		if key := fromAgent(agentSocket, public); key != nil {
			return key, nil
		}
		return nil, fault.Errorf("load it with ssh-add, or give the private key; sudo drops SSH_AUTH_SOCK unless --preserve-env keeps it",
			"%s is a public key, and no ssh-agent holds its private half", path)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		if key := fromAgent(agentSocket, publicHalf(path, err)); key != nil {
			return key, nil
		}
	}
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		passphrase, unanswered := askPassphrase()
		if unanswered != nil {
			return nil, unanswered
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	}
	switch {
	case err != nil:
		return nil, fault.Errorf("give an ed25519, ECDSA or RSA key with its passphrase; a hardware key signs through ssh-agent", "cannot sign with %s: %w", path, err)
	case signer.PublicKey().Type() == "ssh-dss":
		return nil, fault.Errorf("make another with `ssh-keygen -t ed25519`", "%s is a DSA key, which OpenSSH no longer accepts", path)
	}
	return &Key{signer: signer}, nil
}

// publicHalf finds the public key of a private one that could not be parsed, or returns nil.
func publicHalf(path string, parseErr error) ssh.PublicKey {
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](parseErr); ok && locked.PublicKey != nil {
		return locked.PublicKey
	}
	text, _ := readText(path + ".pub")
	public, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return public
}

// fromAgent returns nil unless there is an agent and it holds the key.
func fromAgent(socket string, public ssh.PublicKey) *Key {
	if socket == "" || public == nil {
		return nil
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	held, _ := agent.NewClient(conn).Signers()
	for _, signer := range held {
		if sameKey(signer.PublicKey(), public) {
			return &Key{signer, conn}
		}
	}
	_ = conn.Close()
	return nil
}

// Close hangs up on the agent.
func (k *Key) Close() error {
	if k.agent == nil {
		return nil
	}
	return k.agent.Close()
}

// Fingerprint names the key as ssh-keygen does.
func (k *Key) Fingerprint() string { return fingerprint(k.signer.PublicKey()) }

// Sign returns an armoured signature that is known to verify.
func (k *Key) Sign(message []byte) ([]byte, error) {
	// Without randomness ECDSA follows RFC 6979, so that equal messages get equal signatures.
	signed, err := sshsig.SignWithRand(bytes.NewReader(message), nil, k.signer, sshsig.HashSHA512, Namespace)
	if err != nil {
		return nil, fault.Errorf("an agent may want a confirmation, or a touch of the key", "cannot sign: %w", err)
	}
	armoured := sshsig.Armor(signed)
	if _, err := verify(armoured, message); err != nil {
		return nil, fault.Errorf("sign with another key", "the new signature would be refused: %w", err)
	}
	return armoured, nil
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// fingerprint is that of the certified key, for a certificate.
func fingerprint(key ssh.PublicKey) string {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return ssh.FingerprintSHA256(key)
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), MaxFileBytes+1))
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, which is the limit", path, MaxFileBytes>>20)
	}
	return text, err
}
