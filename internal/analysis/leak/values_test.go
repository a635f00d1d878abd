package leak

import (
	"slices"
	"testing"
)

func TestAnEditAroundACredentialRotatesNothing(t *testing.T) {
	pem := func(kind, body string) string {
		return "-----BEGIN " + kind + "-----\n" + body + "\n-----END " + kind + "-----\n"
	}
	const sameStart = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ\n"
	certificate := pem("CERTIFICATE", "MIIDazCCAlOgAwIBAgIU0123456789")
	account := func(key string) string {
		return `{"private_key":"-----BEGIN PRIVATE KEY-----\n` + key + `\n-----END PRIVATE KEY-----\n",` +
			`"token_uri":"https://example.com/token","cert_url":"https://example.com/robot/v1/metadata/x509/app"}`
	}
	kubeconfig := "certificate-authority-data: " + encodedCertificate + "Ck1JSUM1\ntoken: "
	for _, c := range []struct {
		before, after string
		same          bool
	}{
		{"old-word\n", "old-word", true},
		{"postgres://app:old-word@a/db", "postgres://app:old-word@b/db", true},
		{"DSN=app:old-word@tcp(a)/db", "DSN=app:old-word@tcp(b)/db", true},
		{`{"email":"operator@example.com","pass":"old-word"}`, `{"email":"operator@example.com","pass":"new-word"}`, false},
		{"old/word", "https://app:old%2Fword@a", true},
		{"DB_PASSWORD=old-word\nLEVEL=1", "DB_PASSWORD=old-word\nLEVEL=2", true},
		{"SHOP=live_4eC39HqLyjWDarjtT1zd\nA=1", "live_4eC39HqLyjWDarjtT1zd", true},
		{`{"auths":{"a":{"auth":"YXBwOm9sZA=="}}}`, `{"auths":{"a":{"auth":"YXBwOm9sZA=="},"b":{}}}`, true},
		{certificate + pem("PRIVATE KEY", "old"), pem("CERTIFICATE", "new") + pem("PRIVATE KEY", "old"), true},
		{certificate + "old-word", certificate + "old-word", true},
		{account("old"), pem("PRIVATE KEY", "old"), true},
		{"postgres://app:old-word@db.example.com/db", "postgres://app:new-word@db.example.com/db", false},
		{`{"auths":{"registry":{"auth":"YXBwOm9sZA=="}}}`, `{"auths":{"registry":{"auth":"YXBwOm5ldw=="}}}`, false},
		{certificate + pem("OPENSSH PRIVATE KEY", sameStart+"old"), certificate + pem("OPENSSH PRIVATE KEY", sameStart+"new"), false},
		{"# a CA\n" + certificate, "# a CA\n" + certificate, false},
		{account("old"), account("new"), false},
		{kubeconfig + "old-word", kubeconfig + "new-word", false},
	} {
		of := func(text string) []string {
			return valuesOf(map[string]any{"stringData": map[string]any{"a": text}})["a"]
		}
		same := slices.ContainsFunc(of(c.after), func(value string) bool { return slices.Contains(of(c.before), value) })
		if same != c.same {
			t.Errorf("%q and %q share a credential: %t, want %t", c.before, c.after, same, c.same)
		}
	}
}

func TestAValueWithNoKnownCredentialIsComparedByItsWords(t *testing.T) {
	words := func(text string) []string {
		return looseWords(valuesOf(map[string]any{"stringData": map[string]any{"a": text}}))
	}
	if got := words("shop=hunter2\nlevel=1"); !slices.Contains(got, "hunter2") {
		t.Errorf("the words are %q", got)
	}
	for _, text := range []string{"hunter2", "user=admin\npassword=hunter2"} {
		if got := words(text); got != nil {
			t.Errorf("%q has a credential that can be told, and yet the words %q", text, got)
		}
	}
}
