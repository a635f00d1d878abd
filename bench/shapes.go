package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A shape is a store whose cost does not come from its number of objects.
type shape struct {
	title string
	size  int
	fill  func(w *writer, size int)
}

// shapes compares processor time, since the floor of a small file is over before a second core helps.
func shapes(dir string) {
	for _, s := range []shape{
		{"2,000 CRDs with large schemas, all in use", 2000, manyCRDs},
		{"200,000 objects with map keys of their own", 200_000, unlikeObjects},
		{"300 Helm releases, ten revisions of each", 300, helmReleases},
	} {
		small, large := filepath.Join(dir, "shape-small.db"), filepath.Join(dir, "shape.db")
		for path, size := range map[string]int{small: s.size / 10, large: s.size} {
			w := newWriter(path)
			s.fill(w, size)
			w.seal()
		}
		fmt.Printf("\n%s, %d MB (seconds of processor time)\n", s.title, must(os.Stat(large)).Size()/1e6)
		least := measure(0, must(os.Executable()), "-floor", large).busy()
		least.print("floor", "")
		audit := measure(0, *etcdscope, "audit", "--summary", "-o", "json", "-f", large).busy()
		audit.print("audit --summary -o json", audit.over(least, "floor"))
		manifest := filepath.Join(dir, "crd.yaml")
		check(os.WriteFile(manifest, must(exec.Command(*etcdscope, "get", "crd", "k0s.g0.bench.example.com", "--export", "-f", small).Output()), 0o600))
		for _, command := range []string{
			"verify --all", "audit -o html", "audit -o json", "audit --validate --summary -o json",
			"diff STORE", "preflight CRD", "evidence create OUT", "get crd --export",
		} {
			on := func(store string) cost {
				args := strings.Fields(strings.NewReplacer("STORE", store, "CRD", manifest, "OUT", store+".tar.gz").Replace(command))
				defer os.Remove(store + ".tar.gz")
				return once(0, *etcdscope, append(args, "-f", store)...).busy()
			}
			c := on(large)
			c.print(command, fmt.Sprintf("%s, %s", c.over(audit, "audit"), c.over(on(small), "a tenth")))
		}
	}
}

type fields = map[string]any

func objectOf(properties fields) fields { return fields{"type": "object", "properties": properties} }

// define adds a CRD with two equal versions, and returns a function that adds an object at the older.
func (w *writer) define(number int, spec fields) func(name string, spec fields) {
	group, kind := fmt.Sprintf("g%d.bench.example.com", number/10), fmt.Sprint("K", number)
	plural := strings.ToLower(kind) + "s"
	version := func(name string) fields {
		return fields{"name": name, "served": true, "storage": name == "v1", "schema": fields{"openAPIV3Schema": objectOf(fields{"spec": spec})}}
	}
	w.put("/registry/apiextensions.k8s.io/customresourcedefinitions/"+plural+"."+group, must(json.Marshal(fields{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": fields{"name": plural + "." + group, "uid": "uid-of-" + kind},
		"spec":   fields{"group": group, "scope": "Namespaced", "names": fields{"plural": plural, "kind": kind}, "versions": []fields{version("v1beta1"), version("v1")}},
		"status": fields{"storedVersions": []string{"v1beta1", "v1"}},
	})), 1)
	owner := fields{"apiVersion": group + "/v1", "kind": kind, "name": "owner", "uid": "uid-of-owner"}
	return func(name string, spec fields) {
		w.put(fmt.Sprintf("/registry/%s/%s/default/%s", group, plural, name), must(json.Marshal(fields{
			"apiVersion": group + "/v1beta1", "kind": kind, "spec": spec,
			"metadata": fields{"name": name, "namespace": "default", "uid": "uid-of-" + name, "generation": 1, "ownerReferences": []fields{owner}},
		})), 1)
	}
}

// manyCRDs is what a cloud provider's operator installs: no two schemas equal, and most bytes in descriptions.
func manyCRDs(w *writer, crds int) {
	description := strings.Repeat("This text says what the field is for, and how the provider treats it. ", 5)
	for i := range crds {
		blocks := fields{}
		for b := range 12 {
			settings := fields{"mode": fields{"type": "string", "default": "auto", "enum": []string{"auto", "manual"}}}
			for s := range 9 {
				settings[fmt.Sprintf("setting%dOf%d", s, i)] = fields{"type": "string", "maxLength": 253, "description": description}
			}
			blocks[fmt.Sprint("block", b)] = objectOf(settings)
		}
		add := w.define(i, objectOf(blocks))
		for o := range 5 {
			add(fmt.Sprint("object-", o), fields{"block0": fields{}})
		}
	}
}

// unlikeObjects each take a default under every key of a map, and no two share a key.
func unlikeObjects(w *writer, objects int) {
	pool := objectOf(fields{"zone": fields{"type": "string"}, "weight": fields{"type": "integer", "default": 1}})
	add := w.define(0, objectOf(fields{"pools": fields{"type": "object", "additionalProperties": pool}}))
	for i := range objects {
		pools := fields{}
		for p := range 3 {
			pools[fmt.Sprintf("pool-%d-%d", i, p)] = fields{"zone": "a"}
		}
		add(fmt.Sprint("object-", i), fields{"pools": pools})
	}
	for i := range objects / 200 {
		w.define(1+i, pool)
	}
}

func helmReleases(w *writer, releases int) {
	w.define(0, objectOf(fields{}))("object", fields{})
	random := rand.New(rand.NewPCG(8, 8))
	container := "      - name: app\n        image: example.com/app:1\n        env:\n        - name: MODE\n          value: auto\n"
	for i := range releases {
		var manifest strings.Builder
		for d := range 100 {
			fmt.Fprintf(&manifest, "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: app-%d\n  labels:\n", d)
			for l := range 20 {
				fmt.Fprintf(&manifest, "    label-%d: v%x\n", l, random.Uint64()>>24)
			}
			manifest.WriteString("spec:\n  template:\n    spec:\n      containers:\n" + strings.Repeat(container, 20))
		}
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		check(json.NewEncoder(packer).Encode(fields{"manifest": manifest.String()}))
		check(packer.Close())
		for revision := 1; revision <= 10; revision++ {
			name, status := fmt.Sprint("release-", i), map[bool]string{true: "deployed", false: "superseded"}[revision == 10]
			secret := corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{
					Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision), Namespace: "default",
					Labels: map[string]string{"owner": "helm", "name": name, "status": status, "version": fmt.Sprint(revision)},
				},
				Type: "helm.sh/release.v1", Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
			}
			envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Raw: must(secret.Marshal())}
			w.put("/registry/secrets/default/"+secret.Name, append([]byte(protobufMagic), must(envelope.Marshal())...), 1)
		}
	}
}
