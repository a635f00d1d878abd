package evidence

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/safetext"
	"github.com/etcdscope/etcdscope/internal/source"
)

var errEncrypted = errors.New("it is encrypted at rest, and --reveal was not given")

// addCRDs adds each CRD in scope, as the API server would serve it.
func (d *Draft) addCRDs(ctx context.Context, c *cluster.Cluster, audited *audit.Result) error {
	crds, decoder := c.Named(cluster.CRDResource), c.Decoder()
	advance := c.MeterOf(int64(len(audited.Resources)))
	for _, census := range audited.Resources {
		advance(1)
		if census.Type != report.Custom {
			continue
		}
		key := crds.Key("", census.Name)
		record, _, err := source.Get(ctx, c.View, key)
		if err != nil {
			return err
		}
		if census.CRD == nil {
			d.omit(key, errors.New(census.CRDError))
			continue
		}
		err = d.addObject(ctx, "data/crds/", object.Open(decoder, cluster.Entry{Record: record, Resource: crds}, d.reveal), func(*object.Object) (map[string]any, error) {
			return census.CRD.Served()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addMigrations adds each migration of a resource in scope, as it is stored.
func (d *Draft) addMigrations(ctx context.Context, c *cluster.Cluster, migrations cluster.Migrations) error {
	for _, key := range migrations.Unread {
		d.omit(key, errors.New("it is sealed or damaged"))
	}
	decoder := c.Decoder()
	for _, m := range migrations.All {
		if scope := d.Record.Scope.Resources; len(scope) > 0 && !slices.Contains(scope, m.Target()) {
			continue
		}
		err := d.addObject(ctx, "data/migrations/", object.Open(decoder, cluster.Entry{Record: m.Record}, d.reveal),
			func(o *object.Object) (map[string]any, error) { return o.Stored(), o.Err })
		if err != nil {
			return err
		}
	}
	return nil
}

// addObject adds a view of an object as YAML, or notes why it cannot.
func (d *Draft) addObject(ctx context.Context, folder string, o *object.Object, view func(*object.Object) (map[string]any, error)) error {
	key := o.Key
	switch {
	case o.Hidden() && o.Encryption.Provider != "":
		d.omit(key, errEncrypted)
		return nil
	case o.Secrecy() != object.Public && o.Encryption.Provider == "":
		d.omit(key, errors.New("it may hold a secret"))
		return nil
	}
	manifest, err := view(o)
	if err != nil {
		d.omit(key, err)
		return nil
	}
	served := unstructured.Unstructured{Object: maps.Clone(manifest)}
	if metadata, ok := manifest["metadata"].(map[string]any); ok {
		served.Object["metadata"] = maps.Clone(metadata)
	}
	served.SetResourceVersion(strconv.FormatInt(o.ModRevision, 10))
	text, err := safetext.YAML(served.Object)
	if err != nil {
		return err
	}
	return d.bag.AddBytes(ctx, fileName(folder, key, d.bag.Has), text)
}

func (d *Draft) omit(key string, reason error) {
	d.Record.Omitted = append(d.Record.Omitted, report.Omission{Key: key, Reason: reason.Error()})
}

// awkward matches what some file system or shell would not take, or would take for another name.
var awkward = regexp.MustCompile(`^[.-]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|[^a-z0-9.-]`)

// fileName names a file after the end of a key. A name that is awkward, long or taken is mended,
// and made unique by a hash after "_", which no other name has.
func fileName(folder, key string, taken func(path string) bool) string {
	const longest = 200
	_, name := path.Split(key)
	if plain := folder + name + ".yaml"; name != "" && len(name) <= longest && !awkward.MatchString(name) && !taken(plain) {
		return plain
	}
	name = awkward.ReplaceAllString(name, "_")
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s%.*s_%x.yaml", folder, longest, name, sum[:8])
}
