package evidence

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// maxLineBytes bounds a line of objects.jsonl. It has room for any key that etcd takes by default.
const maxLineBytes = 16 << 20

func fingerprint(entry cluster.Entry, hashed bool) report.Fingerprint {
	f := report.Fingerprint{Key: publicKey(string(entry.Key)), Revision: entry.ModRevision, Size: len(entry.Value)}
	if !utf8.ValidString(f.Key) {
		f.KeyBase64 = []byte(f.Key)
	}
	if hashed {
		sum := sha256.Sum256(entry.Value)
		f.SHA256 = hex.EncodeToString(sum[:])
	}
	return f
}

// mapScope is cluster.Map over the keys that an archive covers.
func mapScope[R any](ctx context.Context, c *cluster.Cluster, scope report.EvidenceScope, newWorker func() func([]cluster.Entry) (R, error), merge func(R) error) error {
	if len(scope.Folders) == 0 {
		return cluster.Map(ctx, c, "", newWorker, merge)
	}
	for _, folder := range scope.Folders {
		if err := cluster.Map(ctx, c, folder, newWorker, merge); err != nil {
			return err
		}
	}
	return nil
}

// writeObjects writes objects.jsonl, in key order, and counts its lines in the record.
func writeObjects(ctx context.Context, w io.Writer, c *cluster.Cluster, secret confidential, record *report.Evidence) error {
	newWorker := func() func([]cluster.Entry) ([]report.Fingerprint, error) {
		decoder := c.Decoder()
		return func(entries []cluster.Entry) ([]report.Fingerprint, error) {
			batch := make([]report.Fingerprint, len(entries))
			for i, entry := range entries {
				value := decoder.Peek(entry.Key, entry.Value)
				object.Screen(entry.Resource, value)
				if batch[i] = fingerprint(entry, secret.mayHash(entry, value)); entry.Resource != nil {
					batch[i].APIVersion = value.APIVersion
				}
			}
			return batch, nil
		}
	}
	return mapScope(ctx, c, record.Scope, newWorker, func(batch []report.Fingerprint) error {
		for _, f := range batch {
			if record.Objects++; f.SHA256 == "" {
				record.Unhashed++
			}
		}
		return render.JSONLines(w, slices.Values(batch))
	})
}

// objectReader reads objects.jsonl one line ahead.
type objectReader struct {
	lines *bufio.Scanner
	count int
	// next has the exact bytes of its key. It is nil at the end.
	next *report.Fingerprint
}

func newObjectReader(r io.Reader) (*objectReader, error) {
	o := &objectReader{lines: bufio.NewScanner(r)}
	o.lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	return o, o.advance()
}

func (o *objectReader) advance() error {
	previous := o.next
	if o.next = nil; !o.lines.Scan() {
		if err := o.lines.Err(); err != nil {
			return fmt.Errorf("cannot read %s: %w", objectsFile, err)
		}
		return nil
	}
	o.count++
	var f report.Fingerprint
	err := json.Unmarshal(o.lines.Bytes(), &f)
	if len(f.KeyBase64) > 0 {
		f.Key = string(f.KeyBase64)
	}
	if err != nil || f.Key == "" || previous != nil && f.Key < previous.Key {
		return fmt.Errorf("line %d of %s is no object, or is out of order", o.count, objectsFile)
	}
	o.next = &f
	return nil
}

// compareStore joins the store's keys with the recorded ones. Both come in order, so neither is held.
func compareStore(ctx context.Context, c *cluster.Cluster, scope report.EvidenceScope, objects io.Reader) (report.StoreCheck, error) {
	var check report.StoreCheck
	recorded, err := newObjectReader(objects)
	if err != nil {
		return check, err
	}
	hashAll := func(entries []cluster.Entry) ([]report.Fingerprint, error) {
		batch := make([]report.Fingerprint, len(entries))
		for i, entry := range entries {
			batch[i] = fingerprint(entry, true)
		}
		return batch, nil
	}
	err = mapScope(ctx, c, scope, func() func([]cluster.Entry) ([]report.Fingerprint, error) { return hashAll }, func(batch []report.Fingerprint) error {
		for _, stored := range batch {
			if err := recorded.match(stored, &check); err != nil {
				return err
			}
		}
		return nil
	})
	for err == nil && recorded.next != nil {
		tally(&check.Missing, recorded.next.Key)
		err = recorded.advance()
	}
	return check, err
}

// match finds a stored key among the recorded ones. Those that it passes over are not in the store.
func (o *objectReader) match(stored report.Fingerprint, check *report.StoreCheck) error {
	for o.next != nil && o.next.Key < stored.Key {
		tally(&check.Missing, o.next.Key)
		if err := o.advance(); err != nil {
			return err
		}
	}
	switch recorded := o.next; {
	case recorded == nil || recorded.Key != stored.Key:
		tally(&check.Added, stored.Key)
		return nil
	case recorded.Revision != stored.Revision || recorded.Size != stored.Size || recorded.SHA256 != "" && recorded.SHA256 != stored.SHA256:
		tally(&check.Changed, stored.Key)
	case recorded.SHA256 == "":
		check.Same++
		check.Unhashed++
	default:
		check.Same++
	}
	return o.advance()
}

func tally(t *report.Tally, key string) {
	if t.Count++; len(t.Keys) < report.MaxKeys {
		t.Keys = append(t.Keys, key)
	}
}
