package leak

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// secretName ends the name of a field or a setting that holds a credential.
const secretName = `(?i:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth|credentials?)`

var (
	namedSecret = regexp.MustCompile(secretName + `$`)
	setting     = regexp.MustCompile(secretName + `["']?[ \t]*[:=][ \t]*["']?([^\s"',;&{\[][^\s"',;&]{5,})`)
	urlPassword = regexp.MustCompile(`(?:^|://|[\s="'])[\w.%-]*:([^\s@/"'][^\s@]*)@`)
	longWord    = regexp.MustCompile(`[\w+/-]{20,}`)
	anyWord     = regexp.MustCompile(`[^\s"',;:=&@]{4,}`)
	longHex     = regexp.MustCompile(`^[0-9a-f]{32,}$`)
	pemBlock    = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	comment     = regexp.MustCompile(`(?m)^#.*$`)
	// A kubeconfig has its certificates in base64.
	encodedCertificate = base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
)

// valuesOf returns what each field of a Secret must keep secret. Fields with nothing of the sort are left out.
func valuesOf(secret map[string]any) map[string][]string {
	texts, _, _ := unstructured.NestedStringMap(secret, "stringData")
	if texts == nil {
		texts = map[string]string{}
	}
	data, _, _ := unstructured.NestedStringMap(secret, "data")
	for field, encoded := range data {
		texts[field] = encoded
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			texts[field] = string(plain)
		}
	}
	if secret["type"] == "kubernetes.io/service-account-token" {
		delete(texts, "namespace")
	}
	values := map[string][]string{}
	for field, text := range texts {
		if found := secretsIn(strings.TrimSpace(text)); found != nil {
			values[field] = found
		}
	}
	return values
}

// secretsIn returns a value and the credentials within it, since an edit to the rest of a file or URL rotates none of them.
func secretsIn(value string) (found []string) {
	if value == "" {
		return nil
	}
	if !isMixed(value) {
		return []string{value}
	}
	rest := pemBlock.ReplaceAllStringFunc(value, func(block string) string {
		if parts := pemBlock.FindStringSubmatch(block); parts[1] != "CERTIFICATE" {
			found = append(found, strings.Join(strings.Fields(strings.ReplaceAll(parts[2], `\n`, "")), ""))
		}
		return "\n"
	})
	if found == nil && rest != value && strings.TrimSpace(comment.ReplaceAllString(rest, "")) == "" {
		return nil // certificates are public
	}
	for _, match := range setting.FindAllStringSubmatch(rest, -1) {
		found = append(found, match[1])
	}
	for _, match := range urlPassword.FindAllStringSubmatch(rest, -1) {
		found = append(found, match[1])
		if password, err := url.PathUnescape(match[1]); err == nil {
			found = append(found, password)
		}
	}
	for _, word := range longWord.FindAllString(rest, -1) {
		if looksRandom(word) && !strings.HasPrefix(word, encodedCertificate) {
			found = append(found, word)
		}
	}
	return append(found, value)
}

func looksRandom(word string) bool {
	mixed := strings.ToLower(word) != word && strings.ToUpper(word) != word
	return mixed && strings.ContainsAny(word, "0123456789") || longHex.MatchString(word)
}

// looseWords returns the words of each value in which no credential can be told from the rest. Any of them may be one.
func looseWords(values map[string][]string) (words []string) {
	for _, parts := range values {
		if len(parts) == 1 && isMixed(parts[0]) {
			words = append(words, anyWord.FindAllString(parts[0], -1)...)
		}
	}
	return words
}

// isMixed is false for one word, which has no parts. A Helm release is a long one.
func isMixed(value string) bool {
	return utf8.ValidString(value) && strings.ContainsAny(strings.TrimRight(value, "="), " \n:=")
}
