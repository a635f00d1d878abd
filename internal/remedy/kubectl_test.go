package remedy

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

var hostile = []string{"", "-rf", "a b", "it's", `"$(id)" ` + "`id`", "one\ntwo", "end\n\n", "-\x1b[2J%s\\n'", "\xff\u202e*", "}}{{.}}", "LIST"}

// argumentsOf has a real shell split a line. The programs in it only print their arguments.
func argumentsOf(t *testing.T, command report.Command) []string {
	t.Helper()
	line := command.String()
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("%q is not printable", line)
	}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf '%s\0' "$@"; }; xargs() { cat; }; `+line).Output()
	testkit.Check(t, err)
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

func TestEveryWordSurvivesTheShell(t *testing.T) {
	if diff := cmp.Diff(hostile, argumentsOf(t, kubectl(hostile...))); diff != "" {
		t.Error(diff)
	}
}

func TestRepointingKeepsStoredTextInItsPlace(t *testing.T) {
	for _, text := range hostile {
		arguments := argumentsOf(t, repoint(&cluster.Resource{Name: "roles"}, "ownerReferences", "Kite", []string{"g/" + text}, "g/v1"))
		parsed, err := template.New("").Parse(arguments[slices.Index(arguments, "--template")+1])
		testkit.Check(t, err)
		owner := func(kind, apiVersion string) object { return object{"kind": kind, "apiVersion": apiVersion} }
		var output strings.Builder
		testkit.Check(t, parsed.Execute(&output, object{"items": []object{
			{"metadata": object{"name": "unowned"}},
			{"metadata": object{"name": text, "resourceVersion": "7", "ownerReferences": []object{owner("Kite", "g/"+text), owner("Reel", "g/"+text), {}, owner("Kite", "g/"+text)}}},
		}}))
		got := strings.Split(output.String(), "\x00")
		if diff := cmp.Diff([]string{"--namespace=", got[1], "--", text, ""}, got); diff != "" {
			t.Fatal(diff)
		}
		var patch []operation
		testkit.Check(t, json.Unmarshal([]byte(strings.TrimPrefix(got[1], "--patch=")), &patch))
		if diff := cmp.Diff([]operation{
			{Op: "test", Path: "/metadata/resourceVersion", Value: "7"},
			{Op: "replace", Path: "/metadata/ownerReferences/0/apiVersion", Value: "g/v1"},
			{Op: "replace", Path: "/metadata/ownerReferences/3/apiVersion", Value: "g/v1"},
		}, patch); diff != "" {
			t.Error(diff)
		}
	}
}
