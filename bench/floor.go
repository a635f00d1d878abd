package main

import (
	"crypto/sha256"
	"io"
	"os"
	"sync"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
)

// floor hashes a snapshot on one core while the other finds each key's newest revision.
func floor(path string) {
	var hashing sync.WaitGroup
	hashing.Go(func() { sum(path) })
	db := must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	defer db.Close()
	newest := map[string]int{}
	check(db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(_, record []byte) error {
			// The key is the record's first field, behind a tag of one byte.
			key, _ := protowire.ConsumeString(record[1:])
			newest[key] = len(record)
			return nil
		})
	}))
	hashing.Wait()
}

func sum(path string) []byte {
	file, hash := must(os.Open(path)), sha256.New()
	defer file.Close()
	must(io.CopyBuffer(hash, struct{ io.Reader }{file}, make([]byte, 1<<20)))
	return hash.Sum(nil)
}
