package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const dumpedCRD = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
"metadata": {"name": "mirrors.example.com", "uid": "0"},
"spec": {"group": "example.com", "scope": "Namespaced", "names": {"plural": "mirrors", "kind": "Mirror"}, "versions": [{"name": "v1",
"served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

const dumpedObject = `{"apiVersion": "example.com/v1", "kind": "Mirror", "metadata": {"name": "mirror-%[1]d", "namespace": "team-%[2]d",
"uid": "uid-%[1]d", "resourceVersion": "%[1]d", "labels": {"app": "mirror"}, "managedFields": [{"manager": "gitops", "operation": "Apply",
"apiVersion": "example.com/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:ports": {}, "f:title": {}}}}]},
"spec": {"title": "the mirror of team %[2]d", "ports": [%[3]s{}]}, "status": {"ready": true}}`

// dumpCost reads 500 MB as kubectl prints them. The CRD comes last, which costs the most.
func dumpCost(dir string) string {
	const size = 500e6
	path := filepath.Join(dir, "dump.json")
	defer os.Remove(path)
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	ports := strings.Repeat(`{"name": "web", "number": 8080, "protocol": "TCP"},`, 8)
	written := must(out.WriteString(`{"apiVersion": "v1", "items": [`))
	for i := 1; written < size; i++ {
		item := must(json.MarshalIndent(json.RawMessage(fmt.Sprintf(dumpedObject, i, i%100, ports)), "        ", "    "))
		written += must(out.Write(append(item, ",\n"...)))
	}
	must(out.WriteString(dumpedCRD + `], "kind": "List"}`))
	check(out.Flush())
	check(file.Close())

	least := processorSeconds(func() { dumpFloor(path) })
	audit := run(0, *etcdscope, "audit", "--summary", "-o", "json", "-f", path)
	return cmp.Or(audit.failure, fmt.Sprintf("An audit of a dump of 500 MB takes %.0f MB and %.1f times the processor time of only decoding it.",
		audit.heapMB, audit.processorSeconds/least))
}

// dumpFloor decodes each item of a List, and keeps none.
func dumpFloor(path string) {
	file := must(os.Open(path))
	defer file.Close()
	decoder := json.NewDecoder(file)
	for must(decoder.Token()) != json.Delim('[') {
		continue
	}
	for decoder.More() {
		var item map[string]any
		check(decoder.Decode(&item))
	}
}
