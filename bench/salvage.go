package main

import (
	"os"

	"go.etcd.io/bbolt"
)

// salvage compares processor times. It ends by ruining the store.
func salvage(store string, audit cost) {
	report := func(name string, args ...string) {
		c := once(0, *etcdscope, append(args, "--salvage", "-o", "json", "-f", store)...).busy()
		c.print(name, c.over(audit.busy(), "audit, in processor time"))
	}
	report("audit --summary --salvage (one run)", "audit", "--summary")
	report("ls --deleted --salvage (one run)", "ls", "--deleted")
	unlinkEveryPage(store)
	report("audit --salvage, no page linked (one run)", "audit", "--summary")
}

// unlinkEveryPage zeroes both headers, and the top of the tree of keys.
func unlinkEveryPage(path string) {
	db := must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	tx := must(db.Begin(false))
	root, zeros := int64(tx.Bucket([]byte("key")).Root()), make([]byte, db.Info().PageSize)
	check(tx.Rollback())
	check(db.Close())
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	for _, page := range []int64{0, 1, root} {
		must(file.WriteAt(zeros, page*int64(len(zeros))))
	}
	check(file.Close())
}
