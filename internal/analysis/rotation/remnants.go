package rotation

import (
	"context"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// planWipe says how to get rid of plaintext that no object holds any more, and that anyone with the file can read.
func (s *survey) planWipe(ctx context.Context, plan *remedy.Plan, r *report.Retirement) error {
	if s.Retire != crypt.Identity {
		return nil
	}
	info, err := s.cluster.View.Info(ctx)
	switch {
	case err != nil:
		return err
	case info.Type == source.Kine:
		plan.Say("Plaintext may stay in the file: each row also keeps the value before it, until the object changes again and kine has compacted. " +
			"After that, defragment the database; for SQLite that is VACUUM. Older backups keep their plaintext.")
	case info.Type == source.Snapshot && info.FreeBytes == 0 && r.Objects+r.InHistory == 0:
		return nil
	default:
		plan.Say("Plaintext may stay in old revisions and in free pages, because compaction wipes nothing. After the last rewrite and the next compaction, " +
			"defragment each member (etcdctl defrag, one at a time). The write-ahead log keeps plaintext until its files are replaced, and older backups for good.")
	}
	return nil
}
