package manifest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

type files map[string]string

func (f files) packed(t *testing.T) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	archive := tar.NewWriter(packer)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		testkit.Check(t, archive.WriteHeader(&tar.Header{Name: "chart/" + name, Size: int64(len(f[name]))}))
		_, err := archive.Write([]byte(f[name]))
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	testkit.Check(t, packer.Close())
	return packed.String()
}

type folderCase struct {
	files files
	// path is the folder itself if empty.
	path string
	// crds has each CRD's name and spec.text. The others are parts of the texts.
	crds, note, unread, err string
}

func (c folderCase) run(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range c.files {
		testkit.Check(t, os.MkdirAll(filepath.Dir(name), 0o700))
		testkit.Check(t, os.WriteFile(name, []byte(text), 0o600))
	}
	in, err := Read([]string{filepath.Clean(c.path)}, nil)
	if err != nil || c.err != "" {
		if c.err == "" || !strings.Contains(fmt.Sprint(err, fault.Hint(err)), c.err) {
			t.Fatalf("got error %v, want %q", err, c.err)
		}
		return
	}
	var crds []string
	for _, d := range in.Documents {
		crds = append(crds, fmt.Sprint(d.Name(), "=", d.Object["spec"].(map[string]any)["text"]))
	}
	if strings.Join(crds, " ") != c.crds || !strings.Contains(fmt.Sprint(in.Notes), c.note) ||
		!strings.Contains(fmt.Sprint(in.Unread), c.unread) || (c.unread == "") != (in.Unread == nil) {
		t.Errorf("got %v, notes %q, unread %q", crds, in.Notes, in.Unread)
	}
}

func TestCharts(t *testing.T) {
	const settings, meta = "kind: ConfigMap\ndata: {{ toYaml .Values | nindent 2 }}\n", "name: chart\n"
	templated := "{{- if .Values.crds }}\n" + yamlCRD("b") + "{{- end }}\n"
	plain := files{"Chart.yaml": meta, "values.yaml": "- odd\n", "crds/a.yaml": yamlCRD("a"), "templates/settings.yaml": settings}
	with := func(name, text string) files {
		more := maps.Clone(plain)
		more[name] = text
		return more
	}
	const needsSub = meta + "dependencies: [{name: sub}]"
	withSub := func(metadata string) files {
		more := with("charts/sub-1.0.tgz", files{"Chart.yaml": "name: sub", "templates/b.yaml": yamlCRD("b")}.packed(t))
		more["Chart.yaml"] = metadata
		return more
	}
	for name, c := range map[string]folderCase{
		"crds beside templates": {files: plain, crds: "a=é", note: "templates were not rendered"},
		"in a repository":       {files: files{"x/Chart.yaml": meta, "x/templates/s.yaml": settings, "x/crds/a.yaml": yamlCRD("a"), "y.yaml": yamlCRD("b")}, crds: "a=é b=é"},
		"a plain template":      {files: with("templates/b.yaml", yamlCRD("b")), crds: "a=é b=é"},
		"a templated CRD":       {files: with("templates/b.yaml", templated), crds: "a=é", unread: "templates/b.yaml holds a CRD"},
		"a templated kind":      {files: with("templates/b.yaml", "apiVersion: apiextensions.k8s.io/v1\nkind: {{ .Kind }}"), crds: "a=é", unread: "templates/b.yaml"},
		"saved as UTF-16":       {files: with("templates/b.yaml", utf16(false, templated)), crds: "a=é", unread: "templates/b.yaml holds a CRD"},
		"a file for a template": {files: with("files/b.yaml", yamlCRD("b")), crds: "a=é", unread: "files/b.yaml holds a CRD"},
		"of any name":           {files: with("templates/b.yaml.gotmpl", yamlCRD("b")), crds: "a=é", unread: "b.yaml.gotmpl holds a CRD"},
		"a CRD in the README":   {files: with("README.md", yamlCRD("b")), crds: "a=é"},
		"only templated CRDs":   {files: files{"Chart.yaml": meta, "templates/b.yaml": templated}, err: "helm template"},
		"a subchart":            {files: with("charts/sub/crds/b.yaml", yamlCRD("b")), crds: "b=é a=é"},
		"a packed subchart":     {files: with("charts/sub.tgz", files{"crds/b.yaml": yamlCRD("b"), "templates/c.yaml": templated}.packed(t)), crds: "b=é a=é", unread: "sub.tgz/chart/templates/c.yaml"},
		"a packed chart":        {files: files{"c.tgz": plain.packed(t)}, path: "c.tgz", crds: "a=é", note: "c.tgz is a Helm chart"},
		"a missing dependency":  {files: with("Chart.yaml", needsSub), crds: "a=é", unread: "dependency sub, which charts/ lacks"},
		"one in requirements":   {files: with("requirements.yaml", needsSub), crds: "a=é", unread: "dependency sub, which"},
		"a packed dependency":   {files: withSub(needsSub), crds: "b=é a=é"},
		"an optional one":       {files: withSub(meta + "dependencies: [{name: sub, condition: sub.on}]"), crds: "b=é a=é", unread: "switch off sub"},
		"a partial":             {files: with("templates/_b.yaml", yamlCRD("b")), crds: "a=é", unread: "_b.yaml holds a CRD"},
		"no CRD is left":        {files: files{"Chart.yaml": meta}},
		"a cut archive":         {files: files{"c.tgz": plain.packed(t)[:100]}, path: "c.tgz", err: "cannot unpack"},
	} {
		t.Run(name, c.run)
	}
}

func TestKustomizations(t *testing.T) {
	const merge = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\nspec: {text: merged}\n"
	const operations = "- {op: replace, path: /spec/text, value: replaced}\n"
	const webhook = "kind: CustomResourceDefinition\nmetadata: {name: a}\nspec: {conversion: {webhook: {clientConfig: {service: {name: s}}}}}\n"
	local := func(value string) string {
		return strings.Replace(merge, "{name: a}", "{name: a, annotations: {config.kubernetes.io/local-config: '"+value+"'}}", 1)
	}
	doubling := func(separator string) (patch string) {
		for i := range 40 {
			patch += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/c%d}\n%s", i, separator)
		}
		return patch
	}
	overlay := func(kustomization, patch string) files {
		return files{
			"base/kustomization.yml": "resources: [crds.yaml]", "base/crds.yaml": yamlCRD("a") + "---\n" + yamlCRD("b"), "base/unused.yaml": "- not an object",
			"top/kustomization.yaml": "resources: [../base]\n" + kustomization, "top/patch.yaml": patch,
			"part/Kustomization": "kind: Component\npatches: [{path: patch.yaml}]", "part/patch.yaml": merge,
		}
	}
	for name, c := range map[string]folderCase{
		"resources":              {files: overlay("namespace: x", ""), crds: "a=é b=é", note: "does not name"},
		"the file itself":        {files: overlay("", ""), path: "top/kustomization.yaml", crds: "a=é b=é"},
		"a merge patch":          {files: overlay("patchesStrategicMerge: [patch.yaml]", merge), crds: "a=merged b=é"},
		"a patch in place":       {files: overlay(fmt.Sprintf("patchesStrategicMerge: [%q]", merge), ""), crds: "a=merged b=é"},
		"a merge for all":        {files: overlay("patches: [{path: patch.yaml, target: {kind: Custom.*}}]", merge), crds: "a=merged b=merged"},
		"a JSON Patch":           {files: overlay("patchesJson6902: [{path: patch.yaml, target: {version: v1, name: b}}]", operations), crds: "a=é b=replaced"},
		"for another kind":       {files: overlay("patches: [{path: patch.yaml, target: {kind: Deployment}}]", operations), crds: "a=é b=é"},
		"a deletion":             {files: overlay("patches: [{path: patch.yaml}]", merge+"$patch: delete"), crds: "b=é"},
		"a component":            {files: overlay("components: [../part]", ""), crds: "a=merged b=é"},
		"a directive":            {files: overlay("patches: [{path: patch.yaml}]", strings.Replace(merge, "text", "$patch", 1)), crds: "a=é b=é", unread: "only kustomize"},
		"a selector":             {files: overlay("patches: [{path: patch.yaml, target: {labelSelector: a=b}}]", merge), crds: "a=é b=é", unread: "only kustomize"},
		"a base not on disk":     {files: overlay("bases: [../elsewhere]", ""), crds: "a=é b=é", unread: "elsewhere, which is not on this disk"},
		"replacements":           {files: overlay("replacements: [{path: patch.yaml}]", ""), crds: "a=é b=é", unread: "replacements"},
		"a renamed webhook":      {files: overlay("namePrefix: x-\npatches: [{path: patch.yaml}]", webhook), crds: "a=é b=é", unread: "webhook's Service"},
		"a patch that misses":    {files: overlay("patches: [{path: patch.yaml, target: {name: a}}]", "- {op: remove, path: /spec/none}"), err: "does not apply to CRD a"},
		"a tab":                  {files: overlay("patches:\n\t- path: patch.yaml", ""), err: "kustomization.yaml:3: "},
		"a base and its overlay": {files: overlay("patchesStrategicMerge: [patch.yaml]", merge), path: ".", err: "the one kustomization"},
		"for a namespace":        {files: overlay("patches: [{path: patch.yaml, target: {name: a, namespace: x}}]", operations), crds: "a=é b=é"},
		"for any namespace":      {files: overlay("patches: [{path: patch.yaml, target: {name: a, namespace: .*}}]", operations), crds: "a=replaced b=é"},
		"local configuration":    {files: overlay("patches: [{path: patch.yaml}]", local("true")), crds: "b=é"},
		"not local":              {files: overlay("patches: [{path: patch.yaml}]", local("false")), crds: "a=merged b=é"},
		"all of it local":        {files: overlay("commonAnnotations: {config.kubernetes.io/local-config: 'true'}", ""), err: "no CustomResourceDefinition"},
		"copies in one patch":    {files: overlay("patches: [{path: patch.yaml, target: {}}]", doubling("")), err: "limit of 3 MiB"},
		"copies in many":         {files: overlay("patches: [{path: patch.yaml, target: {}}]", doubling("---\n")), err: "limit of 3 MiB"},
		"a cycle":                {files: overlay("bases: [.]", ""), err: "cycle"},
	} {
		if c.path == "" {
			c.path = "top"
		}
		t.Run(name, c.run)
	}
}

func TestHelmTemplateNamesTheSourceOfEachCRD(t *testing.T) {
	from := func(source, text string) string { return "---\n# Source: " + source + "\n" + text }
	output := from("shop/crds/two.yaml", yamlCRD("a")+"---\n"+yamlCRD("b")+"\n") +
		from("shop/crds/rendered.yaml", from("shop/templates/c.yaml", yamlCRD("c"))+from("shop/templates/d.yaml", yamlCRD("d"))+"\n") +
		from("shop/charts/db/templates/crds/e.yaml", yamlCRD("e"))
	in, err := Read([]string{"-"}, strings.NewReader(output))
	testkit.Check(t, err)
	var got []string
	for _, d := range in.Documents {
		got = append(got, fmt.Sprint(d.Name(), d.Source.Charts(), d.OutsideRelease()))
	}
	want := []string{"a[shop]is in crds/", "b[shop]is in crds/", "c[shop]is in crds/", "d[shop]is in crds/", "e[shop db]"}
	if !slices.Equal(got, want) || !slices.Equal(in.Charts, []Chart{{Name: "shop", File: Stdin}}) {
		t.Errorf("got %q of %v", got, in.Charts)
	}
}
