package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/source"
)

// BenchmarkWarm reads values that lie in another order than their keys, as in a file that is larger than the processor's cache.
func BenchmarkWarm(b *testing.B) {
	const key, objects = "/registry/example.com/lamps/hall/lamp", 300_000
	record := key + `{"apiVersion":"example.com/v1","kind":"Lamp","metadata":{"name":"lamp"},"spec":[` + strings.Repeat(`{"color":"a warm white"},`, 60) + `{}]}`
	file := []byte(strings.Repeat(record, objects))
	var entries []cluster.Entry
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(objects) {
		stored := file[i*len(record):][:len(record)]
		entries = append(entries, cluster.Entry{Record: source.Record{Key: stored[:len(key)], Value: stored[len(key):]}})
	}
	for _, warmed := range []bool{false, true} {
		b.Run(fmt.Sprint("warmed=", warmed), func(b *testing.B) {
			decoder := decode.NewDecoder(nil)
			for b.Loop() {
				for some := range slices.Chunk(entries, warmAtOnce) {
					if warmed {
						warm(some)
					}
					for _, entry := range some {
						if err := decoder.Read(entry.Key, entry.Value).Err; err != nil {
							b.Fatal(err)
						}
					}
				}
			}
		})
	}
}
