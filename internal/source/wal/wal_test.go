package wal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestMain(m *testing.M) {
	etcdwal.SegmentSizeBytes = 4 << 10
	os.Exit(m.Run())
}

// write has etcd write a log from steps: e2.5 is an entry of term 2 at index 5, m a change of
// members, s a snapshot, and c0.5 the commit index.
func write(t testing.TB, steps string) (folder string) {
	folder = filepath.Join(t.TempDir(), "wal")
	w, err := etcdwal.Create(zap.NewNop(), folder, nil)
	testkit.Check(t, err)
	w.SetUnsafeNoFsync()
	for step := range strings.FieldsSeq(steps) {
		var term, index uint64
		_, err := fmt.Sscanf(step[1:], "%d.%d", &term, &index)
		testkit.Check(t, err)
		switch step[0] {
		case 'e':
			err = w.Save(nil, []*raftpb.Entry{{Term: &term, Index: &index, Data: []byte(step)}})
		case 'm':
			err = w.Save(nil, []*raftpb.Entry{{Term: &term, Index: &index, Data: []byte(step), Type: raftpb.EntryConfChange.Enum()}})
		case 's':
			err = w.SaveSnapshot(&walpb.Snapshot{Term: &term, Index: &index, ConfState: &raftpb.ConfState{}})
		case 'c':
			err = w.Save(&raftpb.HardState{Term: new(uint64(9)), Commit: &index}, nil)
		}
		testkit.Check(t, err)
	}
	testkit.Check(t, w.Close())
	return folder
}

// summary has the committed entries, those that are pending with a question mark, and each break.
func summary(log *Log) string {
	var words []string
	if log.Restored {
		words = append(words, "restored")
	}
	for _, run := range log.Runs {
		for _, entry := range run.Entries {
			words = append(words, string(entry.Data))
		}
		for _, entry := range run.Pending {
			words = append(words, string(entry.Data)+"?")
		}
		if run.Break != nil {
			words = append(words, map[bool]string{true: "damage", false: "gap"}[run.Break.Damaged])
		}
	}
	return strings.Join(words, " ")
}

func TestRaftsRules(t *testing.T) {
	for name, c := range map[string]struct{ steps, want string }{
		"only committed entries count":   {"e1.1 e1.2 c0.1", "e1.1 e1.2?"},
		"a leader replaces entries":      {"e1.1 e1.2 e1.3 c0.1 e2.2 c0.2", "e1.1 e2.2"},
		"the member's own snapshot":      {"e1.1 e1.2 s1.2 c0.2 e1.3 c0.3", "e1.1 e1.2 e1.3"},
		"the leader's snapshot":          {"e1.1 e1.2 c0.1 s3.7 c0.7 e3.8 c0.8", "e1.1 e1.2? gap e3.8"},
		"a snapshot over other entries":  {"e1.1 e1.2 e1.3 c0.1 s2.3 c0.3 e2.4 c0.4", "e1.1 e1.2? e1.3? gap e2.4"},
		"a snapshot that went unused":    {"e1.1 c0.1 s1.9 e1.2 c0.2", "e1.1 e1.2"},
		"a gap with no snapshot":         {"e1.1 c0.1 e1.3 c0.3", "e1.1 damage e1.3"},
		"a committed entry is replaced":  {"e1.1 e1.2 c0.2 e2.2 c0.2", "e1.1 e1.2 damage e2.2"},
		"entries before the first":       {"e1.5 e1.6 e2.4 c0.4", "e2.4"},
		"a new cluster":                  {"m1.1 c0.1 e2.2 c0.2 s2.2", "m1.1 e2.2"},
		"a cluster that was restored":    {"m1.1 c0.1 s1.1 e2.2 c0.2", "restored m1.1 e2.2"},
		"a commit index beyond the last": {"e1.1 c0.5 e1.2", "e1.1 e1.2?"},
	} {
		log, err := OpenFolder(t.Context(), write(t, c.steps))
		testkit.Check(t, err)
		if got := summary(log); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		testkit.Check(t, log.Close())
	}
}

func readBytes(t testing.TB, data []byte) *Log {
	log := &Log{segments: []segment{{name: "only", data: data}}}
	testkit.Check(t, log.read(t.Context()))
	return log
}

func firstSegment(t testing.TB, steps string) []byte {
	return testkit.Read(t, write(t, steps)+"/0000000000000000-0000000000000000.wal")
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	// The last two steps stand for the end of the log, where a flipped bit looks like a torn write.
	const steps, want = "e1.1 e1.2 c0.1 e2.2 e2.3 c0.3 e2.4 e2.5", "e1.1 e2.2 e2.3 e2.4?"
	data := firstSegment(t, steps)
	for bit := range 8 * strings.Index(string(data), "e2.4") {
		data[bit/8] ^= 1 << (bit % 8)
		got := summary(readBytes(t, data))
		if !strings.HasPrefix(got, want) && !strings.Contains(got, "damage") || strings.Contains(got+" ", "e1.2 ") {
			t.Errorf("with bit %d of byte %d flipped: %q", bit%8, bit/8, got)
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
}

func FuzzSegment(f *testing.F) {
	for _, steps := range []string{"m1.1 c0.1 s1.1 e2.2 c0.2", "e1.1 e1.2 c0.1 s3.7 c0.7 e3.8 e4.8 c0.8"} {
		data := firstSegment(f, steps)
		f.Add(data[:writtenSize(data)+wordSize])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		log := readBytes(t, data)
		for i, run := range log.Runs {
			if run.Break == nil && i < len(log.Runs)-1 {
				t.Errorf("run %d ends for no reason: %s", i, summary(log))
			}
			if run.First > 0 && log.After(run.Last()) == nil {
				t.Errorf("run %d cannot be found: %s", i, summary(log))
			}
		}
	})
}
