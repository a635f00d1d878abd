package remedy

import (
	"fmt"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Repair is a key's damaged record, and the sound one to put in its place.
type Repair struct{ Damaged, Sound cluster.Entry }

// Input is that of `etcdctl txn`. It writes only over the damaged revision, in the one shape that kine takes too.
func (r Repair) Input(c *cluster.Cluster, reveal bool) ([]byte, error) {
	value, err := query.NewReader(c, reveal).Open(r.Sound).Bytes()
	if err != nil {
		return nil, err
	}
	key := strconv.QuoteToASCII(string(r.Damaged.Key))
	return fmt.Appendf(nil, "mod(%s) = \"%d\"\n\nput %[1]s %[3]s\n\nget --keys-only %[1]s\n\n",
		key, r.Damaged.ModRevision, strconv.QuoteToASCII(string(value))), nil
}

// PutBack adds the steps of a repair. It goes around the API server, which can only delete such an object. A new one
// would have another UID, and the garbage collector would then delete all that the old one owned.
func (p *Plan) PutBack(store report.Source, r Repair) {
	p.BackUp(store)
	input := p.Cluster.Flags.At(store.Revision).Etcdscope("history", string(r.Damaged.Key)).With("-o", "txn")
	if query.NewReader(p.Cluster, false).Open(r.Sound).Hidden() {
		input = input.With("--reveal")
	}
	p.Run(p.txn(input),
		"Put the value of revision %d back in place of the damaged one. The object keeps its UID, and loses what was changed after that revision. "+
			"etcdctl needs the address and the certificates of the cluster's etcd. "+
			"It says FAILURE, and writes nothing, if the key there is no longer at revision %d.", r.Sound.ModRevision, r.Damaged.ModRevision)
}
