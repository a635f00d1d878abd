package file

import (
	"bytes"
	"errors"

	"al.essio.dev/pkg/shellescape"

	"github.com/etcdscope/etcdscope/internal/fault"
)

var (
	errSQLiteDump = fault.WithHint(errors.New("it is a kine database saved as SQL text"), loadDump("cat FILE"))
	errServerDump = fault.WithHint(errors.New("it is a dump of a PostgreSQL or MySQL database"),
		"load it into a new database, run kine on that, and give kine's address as --endpoints")
)

// refuseDump returns nil unless the text is SQL.
func refuseDump(head []byte) error {
	has := func(text string) bool { return bytes.Contains(head[:min(len(head), 1<<10)], []byte(text)) }
	switch {
	case has("-- PostgreSQL database"), has("-- MySQL dump"), has("-- MariaDB dump"), hasAt(head, 0, "PGDMP"):
		return errServerDump
	case has("BEGIN TRANSACTION;") && has("CREATE TABLE") && has("kine"):
		return errSQLiteDump
	}
	return nil
}

// loadDump has -safe because a dump can tell sqlite3 to run programs.
func loadDump(reader string) string {
	return "make a database of it with sqlite3 3.37 or later, and read that: (umask 077; " + reader + " | sqlite3 -safe -bail " +
		"from-dump.db)"
}

// nameDump puts the file itself into the command for an SQL dump. It leaves any other error as it is.
func nameDump(err error, path string, outermost format) error {
	reader, known := map[format]string{otherFormat: "cat", gzipFormat: "gzip -dc", zstdFormat: "zstd -dc"}[outermost]
	if !known || !errors.Is(err, errSQLiteDump) {
		return err
	}
	return fault.WithHint(err, loadDump(reader+" <"+shellescape.Quote(path)))
}
