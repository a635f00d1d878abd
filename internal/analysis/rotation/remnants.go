package rotation

import (
	"context"
	"maps"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/source"
)

// countCompacted counts what a log, a base or salvage adds to the database's own history, which must be counted first.
func (s *survey) countCompacted(ctx context.Context, from report.Source) error {
	if !from.Salvaged && from.OldestRevision == 0 {
		return nil
	}
	// That a resource was once encrypted does not mean that it should be today.
	encrypted := maps.Clone(s.encrypted)
	err := s.cluster.History(ctx, source.Query{}, s.counter(func(row *report.KeyRow, _ []byte) { row.Compacted++ }))
	s.encrypted = encrypted
	for _, row := range s.rows {
		row.Compacted = max(0, row.Compacted-row.Objects-row.InHistory)
	}
	return err
}

// notSearched says where more values may be under any key, since compaction wipes nothing.
func notSearched(from report.Source) string {
	switch kind := source.Type(from.Type); {
	case from.CompactRevision == 0 || from.OldestRevision == 1:
		return ""
	case kind == source.Kine:
		return "compacted values may survive in the database's free pages and in older backups"
	case kind == source.Etcd:
		return "compacted values may survive in each member's free pages and log, and in older backups; " +
			"--salvage counts those in a copy of a data directory"
	case from.Salvaged:
		return "more compacted values may survive in older backups and on the members' disks"
	case kind == source.DataDirectory:
		return "more compacted values may survive in free pages, the log and older backups; --salvage and --base count them"
	}
	return "compacted values may survive in this file's free pages, in each member's log and in older backups; " +
		"--salvage counts those in this file"
}

// planWipe says how to get rid of the values that no object holds any more, and that the file and the key still give away.
func (s *survey) planWipe(ctx context.Context, plan *remedy.Plan, r *report.Retirement) error {
	info, err := s.cluster.View.Info(ctx)
	switch {
	case err != nil:
		return err
	case s.Retire != crypt.Identity:
		plan.Say("Keep a copy of the key: it alone opens the old values in history, free pages, etcd's log and older backups. "+
			"If %s has leaked, change those secrets, because a rewrite wipes none of these.", s.Retire)
	case info.Type == source.Kine:
		plan.Say("Plaintext may stay in the file: each row also keeps the value before it, until the object changes again and kine has compacted. " +
			"After that, defragment the database; for SQLite that is VACUUM. Older backups keep their plaintext.")
	case info.Type == source.Snapshot && info.FreeBytes == 0 && r.Objects+r.InHistory+r.Compacted == 0:
		plan.Say("This file has no room for old plaintext. Each member's write-ahead log and older backups may still have it.")
	default:
		plan.Say("Plaintext may stay in old revisions and in free pages, because compaction wipes nothing. After the last rewrite and the next compaction, " +
			"defragment each member (etcdctl defrag, one at a time). The write-ahead log keeps plaintext until its files are replaced, and older backups for good.")
	}
	return nil
}
