package remedy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
)

// keepManagers comes before any other write to objects with a manager at a version that cannot type them. After that write
// server-side apply would fail, and up to Kubernetes 1.36 the write itself would erase their managedFields.
func (w *Writer) keepManagers() {
	crd, err := w.write.Resource.CRD()
	if err != nil || len(w.write.UnfitManagers) == 0 {
		return
	}
	var from []string
	for _, version := range w.write.UnfitManagers {
		from = append(from, crd.Group+"/"+version)
	}
	w.RepointManagers(from, crd.Group+"/"+crd.StorageVersion)
}

// RepointManagers changes the apiVersion of managedFields entries.
func (w *Writer) RepointManagers(from []string, to string) {
	why := "Point the managedFields entries at %s instead of %s. Managers keep their fields"
	if crd, err := w.write.Resource.CRD(); err == nil && crd.Webhook {
		why += ", except those that the webhook renames, until they apply again"
	}
	w.plan.RestoreNamespaces(w.write)
	w.plan.Run(repoint(w.write.Resource, "managedFields", "", from, to), why+".", to, some(from))
}

// RepointOwners changes the apiVersion of the ownerReferences to one kind.
func (w *Writer) RepointOwners(kind string, from []string, to string) {
	w.prepare()
	w.plan.Run(repoint(w.write.Resource, "ownerReferences", kind, from, to),
		"Point the ownerReferences in %s at %s. Garbage collection then deletes any object whose owners are gone.", w.write.Resource.Name, to)
}

// repointTemplate prints four arguments of kubectl patch for each object with an entry to change.
// All of an object's entries change in one patch: while one names a removed version, the API server
// discards the new managedFields. Names travel between NULs and never meet a shell.
const repointTemplate = `{{range .items}}{{$p := ""}}{{range $i, $_ := .metadata.LIST}}{{if MATCH}}` +
	`{{$p = printf "%s,{%q:%q,%q:\"/metadata/LIST/%d/apiVersion\",%q:%q}" $p "op" "replace" "path" $i "value" TO}}{{end}}{{end}}` +
	`{{if $p}}{{with .metadata}}{{printf "--namespace=%s\x00--patch=[{%q:%q,%q:%q,%q:%q}%s]\x00--\x00%s\x00" ` +
	`(or .namespace "") "op" "test" "path" "/metadata/resourceVersion" "value" .resourceVersion $p .name}}{{end}}{{end}}{{end}}`

// repoint changes the apiVersion of entries in a list under metadata, and only of this kind if one is given.
// It works on the objects as they are when it runs.
func repoint(resource *cluster.Resource, list, kind string, from []string, to string) report.Command {
	match := "eq .apiVersion"
	for _, apiVersion := range from {
		match += " " + strconv.QuoteToASCII(apiVersion)
	}
	if kind != "" {
		match = fmt.Sprintf("and (eq .kind %+q) (%s)", kind, match)
	}
	template := strings.NewReplacer("LIST", list, "MATCH", match, "TO", strconv.QuoteToASCII(to)).Replace(repointTemplate)
	return kubectl("get", endpoint(resource), "-A", "-o", "go-template", "--template", template).
		Pipe(command.New("xargs", "-0", "-r", "-n", "4").Running(kubectl("patch", endpoint(resource), "--type=json")))
}
