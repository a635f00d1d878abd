package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/etcdscope/etcdscope/internal/demo"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
)

// flowsYAML is a CRD, and an object of it with placeholders in capitals.
//
//go:embed flows.yaml
var flowsYAML string

const (
	teams         = 500
	protobufMagic = "k8s\x00"
)

// grow writes the sample cluster with more objects: 40% custom resources in JSON at a version,
// 40% Pods and 20% Events in protobuf. They arrive in random key order, and a tenth are written twice.
func grow(path string, objects int, version string) {
	store := must(file.Read(context.Background(), "demo", bytes.NewReader(demo.After)))
	defer store.Close()
	view := must(store.At(context.Background(), 0))
	namespace, pod, event := builtin(view, "namespaces", &corev1.Namespace{}), builtin(view, "pods", &corev1.Pod{}), builtin(view, "events", &corev1.Event{})
	crd, object, _ := strings.Cut(flowsYAML, "---")
	flow := strings.ReplaceAll(string(must(yaml.YAMLToJSON([]byte(object)))), "VERSION", version)

	w := newWriter(path)
	w.put("/registry/apiextensions.k8s.io/customresourcedefinitions/flows.bench.example.com", must(yaml.YAMLToJSON([]byte(crd))), 1)
	for i := range teams {
		name := fmt.Sprintf("team-%03d", i)
		w.put("/registry/namespaces/"+name, namespace("", name), 1)
	}
	random := rand.New(rand.NewPCG(8, 8))
	for i := range objects {
		team, name, writes := fmt.Sprintf("team-%03d", random.IntN(teams)), fmt.Sprintf("object-%016x", random.Uint64()), 1+random.IntN(10)/9
		switch place := team + "/" + name; i % 5 {
		case 0, 1:
			value := strings.ReplaceAll(strings.ReplaceAll(flow, "TEAM", team), "NAME", name)
			if i%4 == 0 {
				value = strings.Replace(value, `,"weight":1}`, "}", 1) // so that a read defaults it
			}
			w.put("/registry/bench.example.com/flows/"+place, []byte(value), writes)
		case 2, 3:
			w.put("/registry/pods/"+place, pod(team, name), writes)
		default:
			w.put("/registry/events/"+place, event(team, name), writes)
		}
	}
	w.seal()
}

type message interface {
	metav1.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// builtin returns a maker of renamed copies of the first object in a folder.
func builtin(view source.View, folder string, object message) func(namespace, name string) []byte {
	record, _, err := source.First(context.Background(), view, source.Query{Prefix: "/registry/" + folder + "/"})
	check(err)
	var envelope runtime.Unknown
	check(envelope.Unmarshal(record.Value[len(protobufMagic):]))
	check(object.Unmarshal(envelope.Raw))
	return func(namespace, name string) []byte {
		object.SetNamespace(namespace)
		object.SetName(name)
		object.SetUID(types.UID("uid-of-" + name))
		envelope.Raw = must(object.Marshal())
		return append([]byte(protobufMagic), must(envelope.Marshal())...)
	}
}

// writer appends revisions to a copy of the sample snapshot.
type writer struct {
	db       *bbolt.DB
	tx       *bbolt.Tx
	revision int64
}

func newWriter(path string) *writer {
	store := must(file.Read(context.Background(), "demo", bytes.NewReader(demo.After)))
	defer store.Close()
	revision := must(store.At(context.Background(), 0)).Revision()
	sample := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(demo.After)))))
	check(os.WriteFile(path, sample[:len(sample)-sha256.Size], 0o600))
	db := must(bbolt.Open(path, 0, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, InitialMmapSize: 4 << 30}))
	return &writer{db, must(db.Begin(true)), revision}
}

func (w *writer) put(key string, value []byte, writes int) {
	created := w.revision + 1
	for version := range int64(writes) {
		w.revision++
		record := &mvccpb.KeyValue{Key: []byte(key), Value: value, CreateRevision: created, ModRevision: w.revision, Version: version + 1}
		id := append(binary.BigEndian.AppendUint64(nil, uint64(w.revision)), '_', 0, 0, 0, 0, 0, 0, 0, 0)
		bucket := w.tx.Bucket([]byte("key"))
		bucket.FillPercent = 0.9 // as etcd fills it
		check(bucket.Put(id, must(proto.Marshal(record))))
		if w.revision%10_000 == 0 {
			check(w.tx.Commit())
			w.tx = must(w.db.Begin(true))
		}
	}
}

// seal ends the file with its checksum, as a snapshot does.
func (w *writer) seal() {
	path := w.db.Path()
	check(w.tx.Commit())
	tx := must(w.db.Begin(false))
	size := tx.Size()
	check(tx.Rollback())
	check(w.db.Close())
	check(os.Truncate(path, size))
	checksum := sum(path)
	out := must(os.OpenFile(path, os.O_WRONLY, 0))
	must(out.WriteAt(checksum, size))
	check(out.Close())
}
