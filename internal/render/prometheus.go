package render

import (
	"io"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/etcdscope/etcdscope/internal/report"
)

type gauge struct{ *dto.MetricFamily }

// add takes a value, then label names and values in turn.
func (g gauge) add(value float64, labels ...string) {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for i := 0; i < len(labels); i += 2 {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &labels[i], Value: new(Safe(labels[i+1]))})
	}
	g.Metric = append(g.Metric, metric)
}

type gauges []gauge

func (all *gauges) new(name, help string) gauge {
	g := gauge{&dto.MetricFamily{Name: new("etcdscope_" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum()}}
	*all = append(*all, g)
	return g
}

// Prometheus writes an audit as gauges, in the text format that node_exporter collects.
func Prometheus(w io.Writer, doc report.Audit) error {
	var all gauges
	newGauge := all.new
	newGauge("source_info", "The store that was read.").add(1, "type", doc.Source.Type, "integrity", doc.Source.Integrity)
	newGauge("source_revision", "The revision that was read.").add(float64(doc.Source.Revision))
	objects := newGauge("objects", "Live objects of a resource.")
	unknown := newGauge("unknown_objects", "Objects whose version could not be read.")
	bytes := newGauge("stored_bytes", "Bytes in the live values of a resource.")
	versions := newGauge("version_objects", "Objects stored at a version.")
	states := newGauge("migration_state", "1 for the migration state that a custom resource is in, 0 for the others.")
	findings := newGauge("findings", "Objects that a rule names, or 1 for a rule on a resource or the store.")
	for _, r := range doc.Resources {
		objects.add(float64(r.Objects), "resource", r.Name, "type", string(r.Type))
		unknown.add(float64(r.Unknown), "resource", r.Name)
		bytes.add(float64(r.Bytes), "resource", r.Name)
		for _, version := range r.Versions {
			versions.add(float64(version.Objects), "resource", r.Name, "version", version.Name)
		}
		for _, state := range report.MigrationStates {
			switch r.Migration {
			case "":
			case state:
				states.add(1, "resource", r.Name, "state", string(state))
			default:
				states.add(0, "resource", r.Name, "state", string(state))
			}
		}
	}
	for _, f := range doc.Findings {
		findings.add(float64(f.Count), "rule", f.Rule, "severity", string(f.Severity), "resource", f.Resource)
	}
	return all.write(w)
}

func (all gauges) write(w io.Writer) error {
	for _, g := range all {
		if len(g.Metric) == 0 {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w, g.MetricFamily); err != nil {
			return err
		}
	}
	return nil
}
