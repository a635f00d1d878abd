package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

const protobufMagic, perWrite = "k8s\x00", time.Second / 5

// store is a snapshot of the sample cluster with a shape written into it. Each has the CRD of kind K0 with the object
// apps/o0, and ends with the deletion of the namespace "gone".
type store struct {
	path string
	// before is the revision that commands compare with, and nextCRD the CRD of K0 with one more default.
	before  int64
	nextCRD []byte
}

// writer appends revisions to a store.
type writer struct {
	store
	sample   source.View
	db       *bbolt.DB
	tx       *bbolt.Tx
	revision int64
	now      time.Time
	lives    map[string]life
	doomed   []string
}

type life struct{ created, version int64 }

func write(path string, fill func(w *writer)) store {
	sample := must(file.Read(context.Background(), "demo", bytes.NewReader(demo.After)))
	defer sample.Close()
	plain := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(demo.After)))))
	check(os.WriteFile(path, plain[:len(plain)-sha256.Size], 0o600))
	w := &writer{store: store{path: path}, sample: must(sample.At(context.Background(), 0)), lives: map[string]life{}}
	w.db = must(bbolt.Open(path, 0, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, InitialMmapSize: 4 << 30}))
	w.tx, w.revision = must(w.db.Begin(true)), w.sample.Revision()
	w.now = first(w, "events", &corev1.Event{}).CreationTimestamp.Add(2 * time.Minute)
	w.namespace("apps")
	w.namespace("gone")
	fill(w)
	w.now = w.now.Add(time.Minute)
	for _, key := range append(w.doomed, "/registry/namespaces/gone") {
		w.record(&mvccpb.KeyValue{Key: []byte(key)}, "t")
	}
	w.now = w.now.Add(time.Minute)
	w.namespace("last")
	w.seal()
	return w.store
}

func (w *writer) put(key string, value []byte) {
	l, known := w.lives[key]
	if !known {
		l.created = w.revision + 1
		if strings.Contains(key, "/gone/") {
			w.doomed = append(w.doomed, key)
		}
	}
	l.version++
	w.lives[key] = l
	w.record(&mvccpb.KeyValue{Key: []byte(key), Value: value, CreateRevision: l.created, ModRevision: w.revision + 1, Version: l.version}, "")
}

func revisionKey(revision int64) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(revision)), '_', 0, 0, 0, 0, 0, 0, 0, 0)
}

// record takes the mark "t" for a deletion.
func (w *writer) record(kv *mvccpb.KeyValue, mark string) {
	w.revision, w.now = w.revision+1, w.now.Add(perWrite)
	bucket := w.tx.Bucket([]byte("key"))
	bucket.FillPercent = 0.9 // as etcd fills it
	check(bucket.Put(append(revisionKey(w.revision), mark...), must(proto.Marshal(kv))))
	if w.revision%10_000 == 0 {
		check(w.tx.Commit())
		w.tx = must(w.db.Begin(true))
	}
}

// seal ends the file with its checksum, as a snapshot does.
func (w *writer) seal() {
	check(w.tx.Commit())
	tx := must(w.db.Begin(false))
	size := tx.Size()
	check(tx.Rollback())
	check(w.db.Close())
	check(os.Truncate(w.path, size))
	out := must(os.OpenFile(w.path, os.O_WRONLY, 0))
	must(out.WriteAt(sum(w.path), size))
	check(out.Close())
}

type message interface {
	metav1.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// first reads the sample's first object of a resource.
func first[T message](w *writer, resource string, into T) T {
	record, _, err := source.First(context.Background(), w.sample, source.Query{Prefix: "/registry/" + resource + "/"})
	check(err)
	var envelope runtime.Unknown
	check(envelope.Unmarshal(record.Value[len(protobufMagic):]))
	check(into.Unmarshal(envelope.Raw))
	return into
}

func uid(kind, namespace, name string) types.UID {
	return types.UID(kind + "-" + namespace + "-" + name)
}

func ownedBy(apiVersion, kind, namespace, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid(kind, namespace, name)}}
}

// stamp fills in what an API server does, and returns the object's key in a folder.
func (w *writer) stamp(o metav1.Object, folder, apiVersion, kind, namespace, name string) string {
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetUID(uid(kind, namespace, name))
	key := path.Join(folder, strings.ToLower(kind)+"s", namespace, name)
	created := cmp.Or(w.lives[key].created, w.revision+1)
	o.SetCreationTimestamp(metav1.NewTime(w.now.Add(-time.Duration(w.revision+1-created) * perWrite)))
	managers := o.GetManagedFields()
	if managers == nil {
		managers = []metav1.ManagedFieldsEntry{{Manager: "controller", Operation: "Update", FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{}}}
		check(managers[0].FieldsV1.UnmarshalJSON([]byte(`{"f:spec":{}}`)))
	}
	managers[0].APIVersion, managers[0].Time = apiVersion, &metav1.Time{Time: w.now}
	o.SetManagedFields(managers)
	return key
}

func (w *writer) builtin(apiVersion, kind, namespace, name string, o message) {
	key := w.stamp(o, "/registry", apiVersion, kind, namespace, name)
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind}, Raw: must(o.Marshal())}
	w.put(key, append([]byte(protobufMagic), must(envelope.Marshal())...))
}

func (w *writer) namespace(name string) { w.builtin("v1", "Namespace", "", name, &corev1.Namespace{}) }

type fields = map[string]any

func objectOf(properties fields) fields { return fields{"type": "object", "properties": properties} }

// kind is a CRD with two equal versions. Objects that are written before the store's revision "before" have the older.
type kind struct {
	w           *writer
	group, name string
}

func (w *writer) define(number int, properties fields) kind {
	k := kind{w, fmt.Sprintf("g%d.bench.example.com", number/10), fmt.Sprint("K", number)}
	plural := strings.ToLower(k.name) + "s"
	version := func(name string) fields {
		return fields{"name": name, "served": true, "storage": name == "v1", "schema": fields{"openAPIV3Schema": objectOf(fields{"spec": objectOf(properties)})}}
	}
	crd := fields{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": fields{"name": plural + "." + k.group, "uid": k.name},
		"spec":   fields{"group": k.group, "scope": "Namespaced", "names": fields{"plural": plural, "kind": k.name}, "versions": []fields{version("v1beta1"), version("v1")}},
		"status": fields{"storedVersions": []string{"v1beta1", "v1"}},
	}
	w.put("/registry/apiextensions.k8s.io/customresourcedefinitions/"+plural+"."+k.group, must(json.Marshal(crd)))
	if number == 0 {
		properties["added"] = fields{"type": "string", "default": "on"}
		crd["metadata"], crd["status"] = fields{"name": plural + "." + k.group}, nil
		w.nextCRD = must(json.Marshal(crd))
	}
	return k
}

func (k kind) add(namespace, name, spec string, owners ...metav1.OwnerReference) {
	meta, apiVersion := &metav1.ObjectMeta{Generation: 1, OwnerReferences: owners}, k.group+"/v1beta1"
	if k.w.before != 0 {
		apiVersion = k.group + "/v1"
	}
	key := k.w.stamp(meta, "/registry/"+k.group, apiVersion, k.name, namespace, name)
	k.w.put(key, fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":%s,"spec":%s}`+"\n", apiVersion, k.name, must(json.Marshal(meta)), spec))
}
