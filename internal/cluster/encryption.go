package cluster

import (
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/report"
)

// configured reports whether kube-apiserver's encryption configuration says how the resource is read.
// An aggregated API server has its own, and without a kind the name of a new built-in is a guess.
func (r *Resource) configured() bool {
	return r.Type != report.Aggregated && (r.Type != report.Builtin || r.Kind != "")
}

// KeyStatus says what an API server with these keys makes of one of the resource's values, and why if it cannot decrypt it.
func (r *Resource) KeyStatus(keys *crypt.Keyring, opened crypt.Result) (crypt.KeyStatus, string) {
	status, why := keys.Judge(r.Name, opened)
	if status == crypt.Undecryptable && !r.configured() {
		return crypt.Unknown, ""
	}
	return status, why
}
