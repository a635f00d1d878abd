package object

import (
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
)

// Stamps returns a value's times and writers. If the value is secret, the writers are masked.
func Stamps(resource *cluster.Resource, value *decode.Value) decode.Stamps {
	stamps := value.Stamps()
	if len(stamps.Managers) == 0 || !isSecret(resource, value) {
		return stamps
	}
	masked := Managers(resource, value)
	if len(masked) != len(stamps.Managers) {
		stamps.Managers = nil
	}
	for i := range stamps.Managers {
		m := &stamps.Managers[i]
		m.Name, _ = masked[i]["manager"].(string)
		m.Operation, _ = masked[i]["operation"].(string)
		m.Subresource, _ = masked[i]["subresource"].(string)
	}
	return stamps
}
