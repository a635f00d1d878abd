package audit

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The rules for objects that are not under the key that writes.
const (
	Plaintext = "plaintext"
	OldKey    = "old-key"
)

var encryptionRules = []Rule{{
	ID: "undecryptable", Severity: report.Error, Section: report.BrokenNow, NeedsBytes: true,
	Raised: "A value that an API server with the given configuration cannot decrypt: its key is gone, has other bytes, " +
		"or is listed only for other resources; its KMS plugin refuses it; or it is plaintext and there is no identity provider.",
	Gates:  Gates{Unread: true},
	cause:  func(p *Profile) string { return p.Undecryptable },
	object: func(_ subject, p *Profile) bool { return p.Undecryptable != "" },
	explain: func(s subject, matched Selection) (string, report.Text) {
		causes := s.distinct(matched, func(p *Profile) string {
			if p.Encryption.Provider == "" {
				return p.Undecryptable
			}
			return keyName(p.Encryption) + ": " + p.Undecryptable
		})
		return fmt.Sprintf("%s be decrypted with this configuration, so LIST fails: %s", s.share(matched, "cannot", "cannot"), causes),
			report.Textf("list what they were written with among this resource's providers again, after the first; an older copy of the file has it. `%s` names them",
				s.command("ls").With("--finding", "undecryptable"))
	},
}, {
	ID: Plaintext, Severity: report.Warning, Section: report.WorthALook, JudgesSealed: true, NeedsBytes: true,
	Raised: "An unencrypted object, where the configuration or a sibling is encrypted.",
	object: func(s subject, p *Profile) bool {
		writer, configured := s.writer()
		return p.Encryption.Provider == "" && p.Error == "" && p.Undecryptable == "" && (s.encrypted || configured && writer.Provider != "identity")
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s not encrypted, though this resource should be", s.are(matched)),
			report.Textf("a rewrite encrypts them: `%s` prints the command", s.audit.command("encryption").With("--retire", "identity"))
	},
}, {
	ID: OldKey, Severity: report.Warning, Section: report.WorthALook, JudgesSealed: true, NeedsBytes: true,
	Raised: "An object encrypted under a key that no longer writes. It needs the configuration.",
	object: func(s subject, p *Profile) bool {
		writer, configured := s.writer()
		return configured && p.Encryption.Provider != "" && p.Undecryptable == "" && keyName(p.Encryption) != keyName(writer)
	},
	explain: func(s subject, matched Selection) (string, report.Text) {
		writer, _ := s.writer()
		return fmt.Sprintf("%s under %s; new writes use %s", s.are(matched), s.keyNames(matched), keyName(writer)),
			report.Textf("keep the old key until they are rewritten: `%s` prints the command", s.audit.command("encryption").With("--retire", matched.Profiles[0].Encryption.Key))
	},
}, {
	ID: "sealed", Severity: report.Info, Section: report.WorthALook,
	Raised: "An encrypted object that was not opened.",
	Gates:  Gates{Unread: true},
	cause:  func(p *Profile) string { return p.Sealed },
	object: func(_ subject, p *Profile) bool { return p.Sealed != "" },
	explain: func(s subject, matched Selection) (string, report.Text) {
		return fmt.Sprintf("%s encrypted (%s) and not opened: %s", s.are(matched), s.keyNames(matched), s.distinct(matched, func(p *Profile) string { return p.Sealed })),
			report.Textf("their version is unknown; --encryption-provider-config opens aescbc, aesgcm and secretbox values, and with --kms those under KMS")
	},
}}

func (s subject) writer() (label crypt.Label, configured bool) {
	if s.audit.cluster.Keys == nil {
		return crypt.Label{}, false
	}
	return s.audit.cluster.Keys.Writer(s.Name), true
}

func keyName(label crypt.Label) string {
	if label.Key == "" {
		return label.Provider
	}
	return label.Provider + " " + label.Key
}

func (s subject) keyNames(matched Selection) string {
	return s.distinct(matched, func(p *Profile) string { return keyName(p.Encryption) })
}
