package manifest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/etcdscope/etcdscope/internal/fault"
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

// chart collects a Helm chart's CRDs. Helm installs crds/ as it is; templates need values, and are not rendered.
type chart struct {
	*Input
	templates bool
	// unpacked is what all of its archives have given so far.
	unpacked int
}

func (in *Input) readChart(name string, read func(*chart) error) error {
	c := &chart{Input: in}
	err := read(c)
	if c.templates {
		in.note("%s is a Helm chart: its crds/ folders were read, and its templates were not rendered", name)
	}
	return err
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
		return c.file(file, filepath.ToSlash(inChart), data, 0)
	})
}

// file takes one file by its path in the chart.
func (c *chart) file(name, inChart string, data []byte, nesting int) (err error) {
	top, rest, _ := strings.Cut(inChart, "/")
	if _, inSubchart, nested := strings.Cut(rest, "/"); top == "charts" && nested {
		return c.file(name, inSubchart, data, nesting)
	}
	if top == "charts" && isPacked(rest) {
		return c.archive(name, data, nesting+1)
	}
	if top == "crds" && isManifest(name) {
		return c.add(name, data)
	}
	c.templates = c.templates || top == "templates"
	if !isSource(name) || top == chartFile {
		return nil
	}
	if data, err = asText(name, data); err != nil || !namesCRD().Match(data) {
		return err
	}
	if top == "templates" && isManifest(name) && !bytes.Contains(data, []byte("{{")) {
		return c.add(name, data)
	}
	c.unread("%s holds a CRD that only Helm can render; %s", name, chartHint)
	return nil
}

// archive reads a chart as helm package writes it: a tar.gz with one folder at its top.
func (c *chart) archive(name string, packed []byte, nesting int) error {
	cannotUnpack := func(err error) error { return fault.Errorf(chartHint, "cannot unpack the chart %s: %w", name, err) }
	if nesting > maxChartNesting {
		return cannotUnpack(errors.New("its subcharts are nested too deep"))
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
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
		content, err := readAll(name, members)
		if err != nil {
			return err
		}
		member := path.Clean(header.Name)
		_, inChart, _ := strings.Cut(member, "/")
		if err := c.file(name+"/"+member, inChart, content, nesting); err != nil {
			return err
		}
	}
}

// isSource leaves out only notes: Helm renders a template of any name, and a template can read any file.
func isSource(name string) bool { return !strings.EqualFold(path.Ext(name), ".md") }

func isPacked(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}
