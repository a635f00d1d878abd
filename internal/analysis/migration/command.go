package migration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// command joins words into one line of printable ASCII, so that what a terminal shows is what runs.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var format strings.Builder
		for _, b := range []byte(word) {
			if b < ' ' || b > '~' || b == '\\' || b == '%' || b == '-' && format.Len() == 0 {
				fmt.Fprintf(&format, `\%03o`, b)
			} else {
				format.WriteByte(b)
			}
		}
		if quoted[i] = shellescape.Quote(word); strings.ContainsFunc(word, func(r rune) bool { return r < ' ' || r > '~' }) {
			quoted[i] = `"$(printf ` + shellescape.Quote(format.String()) + `)"`
		}
	}
	return strings.Join(quoted, " ")
}

// etcdscope is a command of ours on the same store.
func etcdscope(sourceFlags []string, args ...string) string {
	return command(slices.Concat([]string{"etcdscope"}, args, sourceFlags)...)
}

// reachable reports whether kubectl can name a resource. A name that no API server would accept,
// such as one that starts with "-", never becomes an argument.
func reachable(resource *cluster.Resource) bool {
	return !resource.Internal && resource.Type != report.Orphaned && len(validation.IsDNS1123Subdomain(resource.Name)) == 0
}

// Endpoint names a resource for kubectl. Objects go through their storage version where it is
// served, because any other version's schema could prune them on the way.
func Endpoint(resource *cluster.Resource) string {
	if crd, err := resource.CRD(); err == nil && crd.Version(crd.StorageVersion).Served {
		return crd.Plural + "." + crd.StorageVersion + "." + crd.Group
	}
	return resource.Name
}

type object = map[string]any

func compactJSON[T any](value T) string {
	// Maps, lists, strings and numbers always encode.
	encoded, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded)
}

func applyCommand(manifest object) string {
	return command("printf", "%s", compactJSON(manifest)) + " | kubectl apply -f -"
}

// rewriteCommand has the API server encode each object again, with no field changed.
func rewriteCommand(resource *cluster.Resource) string {
	return command("kubectl", "get", Endpoint(resource), "-A", "-o", "json") + " | kubectl patch -f - --type=merge -p '{}'"
}

// operation is one of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

// patchCRDCommand is refused by another cluster, and by this one once the CRD's spec has changed.
func patchCRDCommand(crd *schema.CRD, operations []operation, flags ...string) (string, error) {
	stored, err := crd.V1()
	if err != nil {
		return "", err
	}
	guards := []operation{{"test", "/metadata/uid", stored.UID}, {"test", "/metadata/generation", stored.Generation}}
	patch := compactJSON(append(guards, operations...))
	return command(slices.Concat([]string{"kubectl", "patch", "crd/" + crd.Name}, flags, []string{"--type=json", "-p", patch})...), nil
}

func versionPath(crd *schema.CRD, name string) string {
	return "/spec/versions/" + strconv.Itoa(slices.Index(crd.Versions, crd.Version(name)))
}

// repointTemplate prints four arguments of kubectl patch for each object with an entry to change.
// All of an object's entries change in one patch: while one names a removed version, the API server
// discards the new managedFields. Names travel between NULs and never meet a shell.
const repointTemplate = `{{range .items}}{{$p := ""}}{{range $i, $_ := .metadata.LIST}}{{if MATCH}}` +
	`{{$p = printf "%s,{%q:%q,%q:\"/metadata/LIST/%d/apiVersion\",%q:%q}" $p "op" "replace" "path" $i "value" TO}}{{end}}{{end}}` +
	`{{if $p}}{{with .metadata}}{{printf "--namespace=%s\x00--patch=[{%q:%q,%q:%q,%q:%q}%s]\x00--\x00%s\x00" ` +
	`(or .namespace "") "op" "test" "path" "/metadata/resourceVersion" "value" .resourceVersion $p .name}}{{end}}{{end}}{{end}}`

// repointCommand changes the apiVersion of entries in a list under metadata, and only of this kind if one is given.
// It works on the objects as they are when it runs.
func repointCommand(resource *cluster.Resource, list, kind string, from []string, to string) string {
	match := "eq .apiVersion"
	for _, apiVersion := range from {
		match += " " + strconv.QuoteToASCII(apiVersion)
	}
	if kind != "" {
		match = fmt.Sprintf("and (eq .kind %+q) (%s)", kind, match)
	}
	template := strings.NewReplacer("LIST", list, "MATCH", match, "TO", strconv.QuoteToASCII(to)).Replace(repointTemplate)
	return command("kubectl", "get", Endpoint(resource), "-A", "-o", "go-template", "--template", template) +
		" | xargs -0 -r -n 4 " + command("kubectl", "patch", Endpoint(resource), "--type=json")
}
