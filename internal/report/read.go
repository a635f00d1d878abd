package report

import "github.com/etcdscope/etcdscope/internal/fieldpath"

// ReadDiff is one object as it is stored and as it is served.
type ReadDiff struct {
	Header
	Key       string           `json:"key"`
	Stored    map[string]any   `json:"stored"`
	Served    map[string]any   `json:"served"`
	Defaulted []Default        `json:"defaulted"`
	Pruned    []fieldpath.Path `json:"pruned"`
}
