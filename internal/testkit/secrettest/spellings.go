package secrettest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
)

// PrivateKey is a PEM block with the canary in it.
const PrivateKey = "-----BEGIN EC PRIVATE KEY-----\nCANARYCANARYCANARYCANARY\n-----END EC PRIVATE KEY-----\n"

// CRDWithKey defines things.a.io, whose spec.key is PrivateKey by default.
var CRDWithKey = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.a.io"},
	"spec":{"group":"a.io","scope":"Cluster","names":{"plural":"things","kind":"Thing"},"versions":[{"name":"v1","served":true,
	"storage":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object",
	"properties":{"key":{"type":"string","default":` + Quoted(PrivateKey) + `}}}}}}}]},"status":{"storedVersions":["v1"]}}`

// Spellings returns texts that hold a secret, by name.
func Spellings() map[string]string {
	const values = "\napiVersion: v1\nstringData:\n  password: CANARY\n"
	pem := func(kind string) string { return strings.ReplaceAll(PrivateKey, "EC ", kind) }
	return map[string]string{
		"plain":           "kind: Secret" + values,
		"kind last":       values[1:] + "kind: &k Secret",
		"data first":      "data: {password: CANARY}\nkind: !!str Secret\n",
		"anchor":          "kind: &k Secret" + values,
		"tag and quotes":  `kind: !<tag:yaml.org,2002:str> &k "Secret"` + values,
		"alias":           "what: &k Secret\nkind: *k" + values,
		"alias as key":    "what: &k kind\n*k : Secret" + values,
		"merge key":       "base: &b {kind: Secret}\n<<: *b" + values,
		"block":           "kind: >-\n  Secret" + values,
		"comment":         "kind: # of the database\n  Secret" + values,
		"explicit key":    "? kind\n: Secret" + values,
		"escapes":         `"k\x69nd": "\u0053ec\` + "\n  ret\"" + values,
		"CRLF":            strings.ReplaceAll("kind: Secret"+values, "\n", "\r\n"),
		"template":        "{{- if .Values.db }}\nkind: Secret" + values + "{{- end }}",
		"JSON patch":      "target: {kind: Secret}\npatch: |\n  - op: add\n    path: /data/password\n    value: CANARY\n",
		"EC key":          PrivateKey,
		"PKCS 8":          pem(""),
		"OpenSSH":         pem("OPENSSH "),
		"encrypted key":   strings.Replace(pem("RSA "), "\n", "\nProc-Type: 4,ENCRYPTED\n", 1),
		"PGP":             strings.ReplaceAll(pem("PGP "), "KEY-----\n", "KEY BLOCK-----\n\n"),
		"key on one line": strings.ReplaceAll(PrivateKey, "\n", " "),
		"key in a URL":    "data:," + url.PathEscape(PrivateKey),
		"key in a form":   "key=" + url.QueryEscape(PrivateKey),
		"YAML in a form":  url.QueryEscape("kind: Secret" + values),
		"JSON in a URL":   "data:," + url.PathEscape(`{"kind":"Secret","data":{"password":"CANARY"}}`),
		"UTF-16":          Base64("\xff\xfe" + strings.Join(strings.Split("kind: Secret"+values, ""), "\x00") + "\x00"),
		"key in UTF-16":   Base64("\xfe\xff\x00" + strings.Join(strings.Split(PrivateKey, ""), "\x00")),
		"kubeconfig":      "users:\n- user:\n    client-key-data: " + Base64(PrivateKey) + "\n    username: admin\n",
		"encryption YAML": "resources:\n- providers:\n  - aescbc:\n      keys:\n      - name: one\n        secret: CANARY\n",
		"encryption JSON": `{"resources":[{"providers":[{"secretbox":{"keys":[{"name":"one","secret":"CANARY"}]}}]}]}`,
		"keys by alias":   "mine: &k [{name: one, secret: CANARY}]\nproviders: [{aesgcm: {keys: *k}}]",
	}
}

// Packings returns the ways in which one text is put into another, by name.
func Packings() map[string]func(string) string {
	wrapped := func(text string) string {
		return "payload: |\n  " + regexp.MustCompile(`.{1,64}`).ReplaceAllString(Base64(text), "$0\r\n  ")
	}
	return map[string]func(string) string{
		"as it is":       func(text string) string { return text },
		"quoted twice":   func(text string) string { return Quoted(Quoted(text)) },
		"base64":         Base64,
		"base64 twice":   func(text string) string { return Base64(Base64(text)) },
		"after a word":   func(text string) string { return "echo x" + Base64(text) + " | base64 -d" },
		"for URLs":       func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) },
		"wrapped":        wrapped,
		"wrapped quoted": func(text string) string { return Quoted(wrapped(text)) },
		"gzip":           func(text string) string { return Base64(Gzip(text)) },
	}
}

// Base64 packs a text.
func Base64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Gzip packs a text.
func Gzip(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // a buffer takes all
	_ = writer.Close()
	return packed.String()
}

// Quoted returns a text as a JSON string.
func Quoted(text string) string {
	written, _ := json.Marshal(text) // any string can be written
	return string(written)
}
