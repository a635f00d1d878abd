package manifest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
)

const (
	chartFile = "Chart.yaml"
	chartHint = "render it: helm template --include-crds CHART | etcdscope preflight -"
	// maxChartNesting bounds packed charts inside packed charts.
	maxChartNesting = 8
)

// namesCRD finds a CRD in text that need not be YAML.
var namesCRD = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(kind|apiVersion)["']?\s*:\s*["']?(` + crdKind + `|apiextensions\.k8s\.io/)`)
})

// Chart is a Helm chart in the input.
type Chart struct {
	Name string
	// File is its Chart.yaml, or the file that holds the output of helm template.
	File string
	// Partial is set where some of its CRDs may not have been read.
	Partial bool
}

// chartMetadata is what matters here of a Chart.yaml, or of an older chart's requirements.yaml.
type chartMetadata struct {
	Name         string
	Dependencies []struct {
		Name, Condition string
		Tags            []string
	}

	file string
}

// chart collects a Helm chart's CRDs. Helm installs crds/ as it is; templates need values, and are not rendered.
type chart struct {
	Input
	templates bool
	// unpacked is what all of its archives have given so far, and contents the files in that: a sparse one is larger.
	unpacked, contents int
	// values counts those of the files that were parsed.
	values int
	// metadata has the chart's under "", and each subchart's under its folder, such as "charts/db/".
	metadata map[string]*chartMetadata
}

// member is one file of a chart.
type member struct {
	name string // as messages show it
	// folder is that of its subchart, and path leads from there.
	folder, path string
	data         []byte
	// nesting counts the archives around it, but for the outermost.
	nesting int
}

func (in *Input) readChart(name string, read func(*chart) error) error {
	c := &chart{metadata: map[string]*chartMetadata{"": {file: name}}}
	if err := read(c); err != nil {
		return err
	}
	top := c.metadata[""]
	c.checkDependencies()
	for _, document := range c.Documents {
		document.Source = Source(top.Name+"/") + document.Source
		in.Documents = append(in.Documents, document)
	}
	in.Charts = append(in.Charts, Chart{Name: top.Name, File: top.file, Partial: len(c.Unread) > 0})
	in.Unread = append(in.Unread, c.Unread...)
	if c.templates {
		in.note("%s is a Helm chart: its crds/ folders were read, and its templates were not rendered", name)
	}
	return nil
}

// checkDependencies finds the subcharts that are missing, and those that values can switch off.
func (c *chart) checkDependencies() {
	for _, folder := range slices.Sorted(maps.Keys(c.metadata)) {
		parent := c.metadata[folder]
		for _, dependency := range parent.Dependencies {
			subchart, found := c.subchart(folder, dependency.Name)
			templated := func(d Document) bool {
				return strings.HasPrefix(string(d.Source), subchart) && !("/" + d.Source).inCRDs()
			}
			switch {
			case !found && folder == "": // Helm asks this only of the outermost chart
				c.unread("%s names the dependency %s, which charts/ lacks; run helm dependency build", parent.file, dependency.Name)
			case found && (dependency.Condition != "" || len(dependency.Tags) > 0) && slices.ContainsFunc(c.Documents, templated):
				c.unread("%s lets values switch off %s, whose templates hold CRDs; %s", parent.file, dependency.Name, chartHint)
			}
		}
	}
}

// subchart returns the folder of a direct subchart. Helm goes by the name in its Chart.yaml.
func (c *chart) subchart(parent, name string) (string, bool) {
	for _, folder := range slices.Sorted(maps.Keys(c.metadata)) {
		rest, inside := strings.CutPrefix(folder, parent+"charts/")
		if inside && strings.Count(rest, "/") == 1 && c.metadata[folder].Name == name {
			return folder, true
		}
	}
	return "", false
}

func (c *chart) folder(folder string) error {
	return walk(folder, func(file string, entry fs.DirEntry) error {
		inChart, err := filepath.Rel(folder, file)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && !isRegular(file):
			c.unread("%s is a link to a folder, which was not followed; %s", file, chartHint)
			return nil
		case !isRegular(file) || !isSource(file):
			return nil
		}
		data, err := readFile(file)
		if err != nil {
			return err
		}
		return c.file(member{name: file, path: filepath.ToSlash(inChart), data: data})
	})
}

func (c *chart) file(m member) error {
	top, rest, _ := strings.Cut(m.path, "/")
	subchart, inSubchart, nested := strings.Cut(rest, "/")
	switch {
	case top == "charts" && nested:
		m.folder, m.path = m.folder+"charts/"+subchart+"/", inSubchart
		return c.file(m)
	case top == "charts" && isPacked(rest):
		m.nesting++
		return c.archive(m, m.folder+"charts/"+rest+"/")
	case top == "crds" && isManifest(m.name):
		return c.add(m)
	case m.path == chartFile || m.path == "requirements.yaml":
		return c.describe(m)
	}
	c.templates = c.templates || top == "templates"
	if !isSource(m.name) {
		return nil
	}
	text, err := asText(m.name, m.data)
	if err != nil || !namesCRD().Match(text) {
		return err
	}
	// Helm prints no template whose name starts with an underscore, unless another includes it.
	printed := top == "templates" && isManifest(m.name) && !strings.HasPrefix(path.Base(m.path), "_")
	if printed && !bytes.Contains(text, []byte("{{")) {
		return c.add(m)
	}
	c.unread("%s holds a CRD that only Helm can render; %s", m.name, chartHint)
	return nil
}

// add leaves the chart's name out of each Source, as its Chart.yaml may come later.
func (c *chart) add(m member) error {
	if err := c.count(m); err != nil {
		return err
	}
	documents, err := Parse(m.name, m.data)
	for _, document := range documents {
		document.Source = Source(m.folder + m.path)
		c.Documents = append(c.Documents, document)
	}
	return err
}

func (c *chart) count(m member) error {
	if c.values += limit.YAMLValues(m.data); c.values > limit.MaxValues {
		return fault.Errorf(chartHint, "the chart is too large at %s: %w", m.name, limit.ErrValues)
	}
	return nil
}

func (c *chart) describe(m member) error {
	if err := c.count(m); err != nil {
		return err
	}
	if c.metadata[m.folder] == nil {
		c.metadata[m.folder] = &chartMetadata{file: m.name}
	}
	metadata := c.metadata[m.folder]
	if m.path == chartFile {
		metadata.file = m.name
	}
	if fits, _ := parseInto(m.name, m.data, metadata); !fits {
		c.unread("%s cannot be read, and may name dependencies; %s", m.name, chartHint)
	}
	return nil
}

// archive reads a chart as helm package writes it: a tar.gz with one folder at its top.
func (c *chart) archive(packed member, folder string) error {
	name := packed.name
	cannotUnpack := func(err error) error { return fault.Errorf(chartHint, "cannot unpack the chart %s: %w", name, err) }
	if packed.nesting > maxChartNesting {
		return cannotUnpack(errors.New("its subcharts are nested too deep"))
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed.data))
	if err != nil {
		return cannotUnpack(err)
	}
	data, err := io.ReadAll(io.LimitReader(unpacker, int64(MaxFileBytes-c.unpacked+1)))
	if c.unpacked += len(data); c.unpacked > MaxFileBytes {
		return tooLarge(name)
	}
	if err != nil {
		return cannotUnpack(err)
	}
	for members := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return cannotUnpack(err)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if c.contents += int(min(header.Size, MaxFileBytes+1)); c.contents > MaxFileBytes {
			return tooLarge(name)
		}
		content, err := readAll(name, members)
		if err != nil {
			return err
		}
		inArchive := path.Clean(header.Name)
		_, inChart, _ := strings.Cut(inArchive, "/")
		m := member{name: name + "/" + inArchive, folder: folder, path: inChart, data: content, nesting: packed.nesting}
		if err := c.file(m); err != nil {
			return err
		}
	}
}

// isSource leaves out only notes: Helm renders a template of any name, and a template can read any file.
func isSource(name string) bool { return !strings.EqualFold(path.Ext(name), ".md") }

func isPacked(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}
