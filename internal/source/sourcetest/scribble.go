package sourcetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func randomFolder(dice *rand.Rand) string { return fmt.Sprintf("/%c/", 'a'+dice.IntN(3)) }

// RandomKey returns one of a few keys, of which some start with others.
func RandomKey(dice *rand.Rand) string {
	return randomFolder(dice) + []string{"1", "10", "2", "3"}[dice.IntN(4)]
}

// RandomQuery returns a query of the keys that RandomKey gives.
func RandomQuery(dice *rand.Rand) source.Query {
	return []source.Query{
		{}, {Key: RandomKey(dice)}, {Prefix: randomFolder(dice)},
		{From: RandomKey(dice), Limit: dice.IntN(4)}, {Prefix: randomFolder(dice), From: RandomKey(dice), Limit: dice.IntN(3)},
	}[dice.IntN(5)]
}

// Scribble writes and deletes random keys. No value is written twice, and unlike a Churn it never compacts.
func Scribble(t testing.TB, client clientv3.KV, dice *rand.Rand, requests int) {
	for range requests {
		op := clientv3.OpPut(RandomKey(dice), fmt.Sprint(dice.Uint64()))
		switch roll := dice.IntN(20); {
		case roll == 0:
			op = clientv3.OpDelete(randomFolder(dice), clientv3.WithPrefix())
		case roll < 7:
			op = clientv3.OpDelete(RandomKey(dice))
		}
		_, err := client.Do(t.Context(), op)
		testkit.Check(t, err)
	}
}

// Collect returns all that a view's Scan or History visits.
func Collect(t testing.TB, read func(context.Context, source.Query, source.Visitor) error, q source.Query) (records []source.Record) {
	t.Helper()
	testkit.Check(t, read(t.Context(), q, func(batch []source.Record) error {
		records = append(records, batch...)
		return nil
	}))
	return records
}
