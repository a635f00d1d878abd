// Package microk8s reads what `microk8s dbctl backup` saves: the files N.key and N.data for each key, from 0 on.
// They hold no revisions, no history and no checksum.
package microk8s

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

const (
	maxKeys = 5_000_000
	// maxKeyBytes bounds what the index holds of a key. Those of Kubernetes are far shorter.
	maxKeyBytes = 4 << 10
)

// Backup gathers the files of an archive, which come in any order. The zero value has none.
type Backup struct {
	folder string
	spool  *os.File
	size   int64
	files  int
	pairs  map[int]*pair
	whole  int // pairs with both files
}

type pair struct{ key, value *io.SectionReader }

// Takes reports whether a file is named as a part of such a backup.
func Takes(name string) bool {
	_, _, ok := parse(name)
	return ok
}

func parse(name string) (number int, isKey, ok bool) {
	digits, ending, _ := strings.Cut(path.Base(name), ".")
	number, err := strconv.Atoi(digits)
	return number, ending == "key", err == nil && number >= 0 && strconv.Itoa(number) == digits && (ending == "key" || ending == "data")
}

// Add copies a file that Takes.
func (b *Backup) Add(name string, content io.Reader) (err error) {
	number, isKey, _ := parse(name)
	switch {
	case b.spool == nil:
		b.folder, b.pairs = path.Dir(name), map[int]*pair{}
		if b.spool, err = scratch.File(); err != nil {
			return err
		}
	case path.Dir(name) != b.folder && b.Found():
		return fault.Errorf("pack each folder alone", "it holds more than one MicroK8s backup: %q and %q", b.folder, path.Dir(name))
	case b.files > 2*maxKeys:
		return fault.Errorf("read the cluster live, through its kine socket", "it holds over %d keys, which is the limit", maxKeys)
	}
	data, err := io.ReadAll(io.LimitReader(content, index.MaxValueBytes+1))
	if err != nil {
		return err
	}
	if len(data) > index.MaxValueBytes {
		return index.ErrValueTooLarge
	}
	if _, err := b.spool.Write(data); err != nil {
		return scratch.Explain(err)
	}
	if b.pairs[number] == nil {
		b.pairs[number] = &pair{}
	}
	p, part := b.pairs[number], io.NewSectionReader(b.spool, b.size, int64(len(data)))
	b.size, b.files = b.size+part.Size(), b.files+1
	if isKey {
		p.key = part
	} else {
		p.value = part
	}
	if p.isWhole() {
		b.whole++
	}
	return nil
}

func (p *pair) isWhole() bool { return p != nil && p.key != nil && p.key.Size() > 0 && p.value != nil }

// Found reports whether the files were a backup, and not only named like one.
func (b *Backup) Found() bool { return b.whole > 0 }

// Close frees the copies. A store that was opened stays open.
func (b *Backup) Close() {
	if b.spool != nil {
		_ = b.spool.Close()
	}
}

// Open indexes the keys, all at revision 1.
func (b *Backup) Open(ctx context.Context, location string, options source.Options) (source.Store, error) {
	joined, err := scratch.File()
	if err != nil {
		return nil, err
	}
	defer joined.Close()
	hash := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(scratch.NewWriter(ctx, joined), hash), 1<<20)
	log, seen := index.NewLog(len(b.pairs)), map[string]bool{}
	var size int64
	for _, number := range slices.Sorted(maps.Keys(b.pairs)) {
		p := b.pairs[number]
		if !p.isWhole() {
			continue
		}
		if p.key.Size() > maxKeyBytes {
			return nil, fault.Errorf("check that this is the backup of a cluster", "it holds a key of over %d KiB, which is the limit", maxKeyBytes>>10)
		}
		key, err := io.ReadAll(io.NewSectionReader(p.key, 0, p.key.Size()))
		if err != nil {
			return nil, scratch.Explain(err)
		}
		if seen[string(key)] {
			continue
		}
		seen[string(key)] = true
		log.Add(key, index.Entry{KeyAt: size, CreateRevision: 1, ModRevision: 1, ValueGap: uint32(len(key)), ValueSize: uint32(p.value.Size())})
		if options.Export {
			log.SetAttributes(source.Attributes{})
		}
		size += int64(len(key)) + p.value.Size()
		_, _ = out.Write(key) // The next write repeats the error.
		if _, err := out.ReadFrom(io.NewSectionReader(p.value, 0, p.value.Size())); err != nil {
			return nil, err
		}
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	m := &mapped{info: source.Info{
		Type: source.MicroK8s, Location: location, SHA256: hex.EncodeToString(hash.Sum(nil)), Integrity: source.Unchecked, FileBytes: size,
		Caveats: []string{"a MicroK8s backup has no revisions and no history, so every key shows revision 1"},
	}}
	if damage := b.damage(len(seen)); damage != "" {
		m.info.Integrity, m.info.Damage = source.Damaged, []string{damage}
	}
	if m.data, err = index.Map(joined, size); err != nil {
		return nil, err
	}
	return index.NewStore(ctx, m, log)
}

// damage goes by MicroK8s's restore, which counts up from 0 and stops at the first file that it lacks.
func (b *Backup) damage(keys int) string {
	for number := range len(b.pairs) {
		if !b.pairs[number].isWhole() {
			return fmt.Sprintf("%d.key or %[1]d.data is missing or empty, and a restore stops there", number)
		}
	}
	if keys < len(b.pairs) {
		return "it holds a key more than once"
	}
	return ""
}

type mapped struct {
	data []byte
	info source.Info
}

func (m *mapped) Bytes() []byte                             { return m.data }
func (m *mapped) Revisions() (compacted, newest int64)      { return 0, 1 }
func (m *mapped) Info(context.Context) (source.Info, error) { return m.info, nil }
func (m *mapped) Unchanged() error                          { return nil }
func (m *mapped) Close() error                              { return index.Unmap(m.data) }
