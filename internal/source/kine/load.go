package kine

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/index"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
)

const recoverHint = "use another copy, or see what `sqlite3 COPY .recover` saves of this one"

// load indexes the database at path. It calls opened once SQLite has the files open, so that they can be removed.
func load(ctx context.Context, path, mode, location string, options source.Options, opened func()) (source.Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := checkFiles(ctx, path)
	if err != nil {
		return nil, err
	}
	info.Type, info.Location = source.Kine, location

	spool, err := scratch.File()
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	t := &table{tableCopy: tableCopy{info: info, leases: map[int64]bool{}}, export: options.Export, log: index.NewLog(0), spool: bufio.NewWriterSize(scratch.NewWriter(ctx, spool), 1<<20)}
	name := url.URL{Scheme: "file", Path: path, RawQuery: mode + "&_pragma=busy_timeout(1500)&_pragma=cell_size_check(1)"}
	if err := t.readFrom(ctx, name.String(), opened); err != nil {
		return nil, cmp.Or(ctx.Err(), explain(err))
	}
	if err := t.spool.Flush(); err != nil {
		return nil, err
	}
	// A mapping cannot be empty, even if the table is.
	if t.data, err = index.Map(spool, max(t.size, 1)); err != nil {
		return nil, err
	}
	return index.NewStore(ctx, &t.tableCopy, t.log)
}

func (t *table) readFrom(ctx context.Context, name string, opened func()) error {
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return err
	}
	defer db.Close()
	if t.conn, err = db.Conn(ctx); err != nil {
		return err
	}
	defer t.conn.Close()
	if _, err := sqlite.Limit(t.conn, sqlite3.SQLITE_LIMIT_LENGTH, index.MaxValueBytes); err != nil {
		return err
	}
	if err := t.begin(ctx); err != nil {
		return err
	}

	var columns int
	err = t.conn.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema s, pragma_table_info('kine') c
		WHERE s.type = 'table' AND s.name = 'kine'
		AND c.name IN ('id', 'name', 'created', 'deleted', 'create_revision', 'prev_revision', 'lease', 'value', 'old_value')`).Scan(&columns)
	if err != nil {
		return err
	}
	if columns != 9 {
		return fault.WithHint(errors.New("it is an SQLite database, but not kine's: it has no kine table"),
			"k3s keeps kine's in /var/lib/rancher/k3s/server/db/state.db; copy its -wal file with it")
	}
	opened()

	err = t.conn.QueryRowContext(ctx, `SELECT page_count * page_size, freelist_count * page_size
		FROM pragma_page_count(), pragma_freelist_count(), pragma_page_size()`).Scan(&t.info.FileBytes, &t.info.FreeBytes)
	if err != nil {
		return err
	}
	if err := t.copyRows(ctx); err != nil {
		return err
	}
	// SQLite's own message is left out, because it may quote what is stored.
	var verdict string
	err = t.conn.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	if err != nil && !isCorrupt(err) {
		return err
	}
	if verdict != "ok" {
		t.info.Damage = append(t.info.Damage, "the database fails SQLite's integrity check")
	}
	return nil
}

// begin starts the transaction that every later statement reads in.
func (t *table) begin(ctx context.Context) (err error) {
	if _, err := t.conn.ExecContext(ctx, "BEGIN"); err != nil {
		return err
	}
	// A reader that may not write the shared memory cannot wait for a commit under way, and is
	// told that the log needs recovery.
	for range 150 {
		_, err = t.conn.ExecContext(ctx, "SELECT count(*) FROM sqlite_schema")
		if resultCode(err) != sqlite3.SQLITE_READONLY {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}

func isCorrupt(err error) bool {
	return errors.Is(err, errBadRow) || resultCode(err) == sqlite3.SQLITE_CORRUPT
}

func explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_OK:
		return err
	case sqlite3.SQLITE_TOOBIG:
		return index.ErrValueTooLarge
	case sqlite3.SQLITE_BUSY:
		return fault.WithHint(errors.New("it is locked by another program"), "run the command again, or read it live with --endpoints")
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fault.WithHint(errors.New("it is an SQLite database whose header or schema is damaged"), recoverHint)
	default:
		return fault.Errorf("check that the database and its -wal and -shm files can be read; that may take sudo", "SQLite cannot read it: %w", err)
	}
}

// tableCopy is the private file of the table's keys and values.
type tableCopy struct {
	data              []byte
	compacted, newest int64
	leases            map[int64]bool
	info              source.Info
}

func (c *tableCopy) Bytes() []byte { return c.data }

func (c *tableCopy) Revisions() (compacted, newest int64) {
	return c.compacted, max(1, c.compacted, c.newest)
}

func (c *tableCopy) Info(context.Context) (source.Info, error) {
	info := c.info
	info.Integrity = source.Unchecked
	if len(info.Damage) > 0 {
		info.Integrity = source.Damaged
	}
	return info, nil
}

// Leases returns one for each time to live, since that is what kine keeps in place of a lease's id.
func (c *tableCopy) Leases(int64) (leases []source.Lease) {
	for _, seconds := range slices.Sorted(maps.Keys(c.leases)) {
		leases = append(leases, source.Lease{ID: seconds, TTL: seconds})
	}
	return leases
}

func (c *tableCopy) Unchanged() error { return nil }

func (c *tableCopy) Close() error { return index.Unmap(c.data) }
