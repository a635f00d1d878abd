package cluster_test

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

func TestAMigrationsMessageIsCutWhereItMayQuote(t *testing.T) {
	const failed = "3/5 not yet migrated. migration encountered unhandled error: "
	for _, c := range []struct{ public, private string }{
		{"The migration is running, 3/5 objects not yet migrated", ""},
		{"The migration is running; transient error: etcdserver: request timed out", ""},
		{"The migration has succeeded and the stored versions have been updated", ""},
		{"Migration lamps-1 is running", ""},
		{"migration encountered unhandled error", ""},
		{failed + `namespaces "gone" not found`, ""},
		{failed + `Internal error occurred: failed calling webhook "a.io": failed to call webhook: Post "https://a.svc/": no endpoints`, ""},
		{failed + `admission webhook "a.io" denied the request`, `: password "hunter2" is invalid`},
		{failed + `secrets "login" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request`, ": hunter2 is weak"},
		{failed + `Secret "login" is invalid: data[tls.key]: Invalid value`, `: "hunter2": it is short`},
		{failed + `Lamp.a.io "desk" is invalid: [spec.pin: Unsupported value`, `: "1234", spec.b: Required value]`},
		{failed + `secrets "login" is invalid`, `: : hunter2`},
		{failed + "conversion webhook for a.io/v1, Kind=Lamp failed", ": cannot parse hunter2"},
		{"The migration is running; transient error", ": hunter2"},
		{"", "hunter2 is weak"},
	} {
		if public, private := cluster.SplitMigrationMessage(c.public + c.private); public != c.public || (private == "") != (c.private == "") {
			t.Errorf("%q is cut into %q and %q", c.public+c.private, public, private)
		}
	}
}
