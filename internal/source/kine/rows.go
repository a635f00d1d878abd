package kine

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
)

const selectRows = `SELECT id, name, created, deleted, create_revision, prev_revision, lease, value FROM kine WHERE id > ? AND id <= ? ORDER BY id `

// maxID is far above any real revision, and leaves room to add to.
const maxID = math.MaxInt64 / 4

var errBadRow = errors.New("a row is not as kine writes them")

// table copies kine's rows into the spool, and notes them in the log.
type table struct {
	tableCopy
	conn   *sql.Conn
	log    *index.Log
	spool  *bufio.Writer
	size   int64
	export bool
}

// copyRows copies every row that can be reached, from either side of each damaged page.
func (t *table) copyRows(ctx context.Context) error {
	var holes []index.Span
	last, err := t.copyRange(ctx, 0, maxID, false)
	for isCorrupt(err) {
		// SQLite does not say where the damage ends, so skip twice as far each time until a row can be read.
		hole := index.Span{First: last + 1, Last: index.OpenEnd}
		for skip := int64(1); isCorrupt(err) && skip < maxID && hole.Last == index.OpenEnd; skip *= 2 {
			from := hole.First - 1 + skip
			if last, err = t.copyRange(ctx, from, maxID, false); last == from && err != nil {
				continue
			}
			first, backErr := t.copyRange(ctx, hole.First-1, from, true)
			if backErr != nil && !isCorrupt(backErr) {
				return backErr
			}
			if first <= t.newest {
				hole.Last = max(hole.First, first-1)
			}
		}
		if holes = append(holes, hole); hole.Last == index.OpenEnd && isCorrupt(err) {
			err = nil
		}
	}
	switch {
	case err != nil:
		return err
	case len(holes) > 0 && t.newest == 0:
		return fault.WithHint(errors.New("it is damaged, and none of its keys can be read"), recoverHint)
	case len(holes) > 0:
		t.info.Damage = append(t.info.Damage, index.Unreadable(holes))
	}
	return nil
}

// copyRange copies the rows with an id above after and up to through. It returns the last id that
// it copied. If it copied none, it returns after, or through+1 when going backwards.
func (t *table) copyRange(ctx context.Context, after, through int64, backwards bool) (last int64, err error) {
	last, direction := after, "ASC"
	if backwards {
		last, direction = through+1, "DESC"
	}
	rows, err := t.conn.QueryContext(ctx, selectRows+direction, after, through)
	if err != nil {
		return last, err
	}
	defer rows.Close()
	var r row
	for rows.Next() {
		err := rows.Scan(&r.id, &r.name, &r.created, &r.deleted, &r.createRevision, &r.prevRevision, &r.lease, &r.value)
		if err != nil || len(r.name) == 0 || r.id <= after || r.id > through {
			return last, errBadRow
		}
		if err := t.add(&r); err != nil {
			return last, err
		}
		// Damaged pages may form a cycle. Narrowing the range stops a row from coming twice.
		if last = r.id; backwards {
			through = last - 1
		} else {
			after = last
		}
	}
	return last, rows.Err()
}

type row struct {
	id, created, deleted                int64
	createRevision, prevRevision, lease sql.NullInt64
	name, value                         sql.RawBytes
}

func (t *table) add(r *row) error {
	t.newest = max(t.newest, r.id)
	entry := index.Entry{KeyAt: t.size, CreateRevision: r.createRevision.Int64, ModRevision: r.id}
	switch {
	case r.deleted != 0 && bytes.Equal(r.name, fmt.Appendf(nil, "gap-%d", r.id)):
		return nil // It only stands for a revision that was skipped.
	case r.deleted != 0:
		entry.Deleted, entry.CreateRevision, r.value = true, 0, nil
	case r.created != 0:
		entry.CreateRevision = r.id
	}
	if string(r.name) == "compact_rev_key" {
		t.compacted = max(t.compacted, r.prevRevision.Int64)
	}
	entry.ValueGap, entry.ValueSize = uint32(len(r.name)), uint32(len(r.value))
	t.log.Add(r.name, entry)
	if t.export {
		t.log.SetAttributes(source.Attributes{Lease: r.lease.Int64})
	}
	if r.lease.Int64 > 0 && !entry.Deleted {
		t.log.SetLeased()
		t.leases[r.lease.Int64] = true
	}
	t.size += int64(len(r.name) + len(r.value))
	_, _ = t.spool.Write(r.name) // The next write repeats the error.
	_, err := t.spool.Write(r.value)
	return err
}
