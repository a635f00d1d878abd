package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/jsonscan"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Store is one resource's objects, copied on write. The zero value is empty. It is for one goroutine at a time.
type Store struct {
	cluster  *cluster.Cluster
	resource *cluster.Resource
	// held has what was read or written, by "namespace/name".
	held   map[string]entry
	writes int64
	// failure is why the source could not be read. Upstream would make a refusal of it.
	failure error
}

// entry is an object as JSON, or with none its absence.
type entry struct {
	json     []byte
	revision int64
}

// NewStore starts from what a cluster holds. Its objects are read when a request needs them,
// except those that the caller has at hand.
func NewStore(c *cluster.Cluster, resource *cluster.Resource, atHand ...source.Record) *Store {
	s := &Store{cluster: c, resource: resource}
	s.failure = s.copyIn(atHand)
	return s
}

// StoreOf holds one object, as an API server gave it.
func StoreOf(object *unstructured.Unstructured) *Store {
	s := &Store{}
	json, err := utiljson.Marshal(object.Object)
	s.write(strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"), json)
	s.failure = err
	return s
}

// Fork returns a store with the same objects, whose writes are its own.
func (s *Store) Fork() *Store {
	fork := *s
	fork.held = maps.Clone(s.held)
	return &fork
}

// Stored returns an object as etcd would hold it now, or nil if there is none.
func (s *Store) Stored(ctx context.Context, namespace, name string) (object map[string]any, err error) {
	e, err := s.get(ctx, strings.TrimPrefix(namespace+"/"+name, "/"))
	if err == nil && e.json != nil {
		value, _ := jsonscan.Unstructured(e.json) // the decoder has checked it, or upstream has written it
		object, _ = value.(map[string]any)
	}
	return object, err
}

func (s *Store) revision() int64 {
	if s.cluster == nil {
		return 1 + s.writes
	}
	return s.cluster.View.Revision() + s.writes
}

func (s *Store) hold(name string, e entry) {
	if s.held == nil {
		s.held = map[string]entry{}
	}
	s.held[name] = e
}

func (s *Store) write(name string, json []byte) {
	s.writes++
	s.hold(name, entry{json, s.revision()})
}

func (s *Store) get(ctx context.Context, name string) (entry, error) {
	if _, held := s.held[name]; !held && s.cluster != nil {
		s.load(ctx, source.Query{Key: s.resource.Folder + name})
	}
	return s.held[name], s.failure
}

// loadAll holds every object, so a LIST that names no object takes the memory of the whole resource.
func (s *Store) loadAll(ctx context.Context) error {
	if s.cluster != nil {
		s.load(ctx, source.Query{Prefix: s.resource.Folder})
	}
	return s.failure
}

// load reads from the source. Upstream calls it on goroutines of its own, hence the guard.
func (s *Store) load(ctx context.Context, q source.Query) {
	if s.failure == nil {
		s.failure = source.Guard(func() error { return s.cluster.View.Scan(ctx, q, s.copyIn) })
	}
}

// copyIn holds records, decrypted, unless they are held already.
func (s *Store) copyIn(records []source.Record) error {
	decoder := s.cluster.Decoder()
	for _, record := range records {
		name := string(record.Key[len(s.resource.Folder):])
		if _, held := s.held[name]; held {
			continue
		}
		value := decoder.Read(record.Key, record.Value)
		if value.Encoding == decode.JSON && value.Err == nil && len(value.Meta.UID) > 0 {
			s.hold(name, entry{bytes.Clone(value.Plain), record.ModRevision})
			continue
		}
		object, _, err := value.Object()
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", record.Key, err)
		}
		// Upstream takes an object without a UID for none at all, and one from a manifest has none.
		if metadata, _ := object["metadata"].(map[string]any); metadata != nil && metadata["uid"] == nil {
			metadata["uid"] = "sandbox"
		}
		json, err := utiljson.Marshal(object)
		if err != nil {
			return fmt.Errorf("cannot write %s as JSON", record.Key)
		}
		s.hold(name, entry{json, record.ModRevision})
	}
	return nil
}
