package signature

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Check judges an armoured signature of a message. With no signers, a sound one is only self-made.
// Keys and certificates must be valid at the given time.
func Check(armoured, message []byte, signers *Signers, at time.Time) report.Signature {
	key, err := verify(armoured, message)
	if err != nil {
		return report.Signature{State: report.SignatureBad, Detail: err.Error()}
	}
	found := report.Signature{State: report.SignatureUnvouched, Key: fingerprint(key)}
	if signers == nil {
		return found
	}
	found.State = report.SignatureTrusted
	if found.Principals, err = signers.vouch(key, at); err != nil {
		found.State, found.Detail = report.SignatureForeign, err.Error()
	}
	return found
}

// oneBlock leaves no room for other text in the one file that nothing signs.
var oneBlock = regexp.MustCompile(`^-----BEGIN SSH SIGNATURE-----[A-Za-z0-9+/=\s]+-----END SSH SIGNATURE-----\s*$`)

// verify returns the key that signed the message.
func verify(armoured, message []byte) (ssh.PublicKey, error) {
	signed, err := sshsig.Unarmor(armoured)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is no SSH signature: %.200s", err.Error())
	case !oneBlock.Match(armoured):
		return nil, errors.New("its file holds other text too")
	case signed.Namespace != Namespace:
		return nil, fmt.Errorf("it was made for the namespace %.80q, not %s", signed.Namespace, Namespace)
	// The library lets these through for an RSA certificate and for DSA.
	case signed.Signature.Format == ssh.KeyAlgoRSA || signed.Signature.Format == "ssh-dss":
		return nil, errors.New("it relies on SHA-1")
	case sshsig.Verify(bytes.NewReader(message), signed, signed.PublicKey, signed.HashAlgorithm, Namespace) != nil:
		return nil, errors.New("it does not match the tag manifest")
	}
	return signed.PublicKey, nil
}
