package manifest

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Source is the path of a file in a Helm chart as Helm prints it, such as "shop/charts/db/crds/a.yaml".
// It is empty for a document that is from no chart.
type Source string

// Charts returns the name of the chart, and then those of the subcharts that lead to the file.
func (s Source) Charts() []string {
	charts, _ := s.split()
	return charts
}

// Chart returns the name of the outermost chart.
func (s Source) Chart() string { return s.Charts()[0] }

func (s Source) split() (charts []string, folder string) {
	parts := strings.Split(string(s), "/")
	for charts, parts = parts[:1:1], parts[1:]; len(parts) > 2 && parts[0] == "charts"; parts = parts[2:] {
		charts = append(charts, parts[1])
	}
	if len(parts) > 1 {
		folder = parts[0]
	}
	return charts, folder
}

func (s Source) inCRDs() bool {
	_, folder := s.split()
	return folder == "crds"
}

// OutsideRelease says why Helm leaves a chart's CRD out of the release's manifest. It is "" for any other CRD.
func (d Document) OutsideRelease() string {
	_, hook := (&unstructured.Unstructured{Object: d.Object}).GetAnnotations()["helm.sh/hook"]
	switch {
	case d.Source.inCRDs():
		return "is in crds/"
	case d.Source != "" && hook:
		return "is a hook"
	}
	return ""
}

// sources follows the comments by which helm template names the file of each document.
type sources struct {
	current Source
	// charts has the name of each chart that was met.
	charts []string
	// copied is set within a file of crds/ that starts with a separator. Helm prints such a file as it
	// is, up to an empty line, and it may hold the comments of an earlier helm template.
	copied bool
}

// next takes the text between two separators.
func (s *sources) next(text []byte) {
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	name, named := bytes.CutPrefix(bytes.TrimSpace(first), []byte("# Source: "))
	source := Source(name)
	if _, folder := source.split(); folder != "templates" && folder != "crds" {
		named = false
	}
	switch {
	case s.copied:
		s.copied = named && !bytes.HasSuffix(text, []byte("\n\n"))
	case named:
		s.current, s.copied = source, source.inCRDs() && len(rest) == 0
		if !slices.Contains(s.charts, source.Chart()) {
			s.charts = append(s.charts, source.Chart())
		}
	}
}
