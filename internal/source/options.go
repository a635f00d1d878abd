package source

import (
	"context"
	"io"
)

// Options say how a file is opened. The zero value reads what the store itself would serve.
type Options struct {
	// Salvage also reads a file that is cut short or has no headers, and records that nothing links to.
	Salvage bool
	// Export keeps each record's Attributes, at 16 bytes a record, so that views are Exporters.
	Export bool
	// Base is the path of an older backup, for a data directory's log to be laid over.
	Base string
	// Remnants keeps the compacted records in a snapshot's free pages for Salvager, and changes nothing else.
	Remnants bool
	// Decrypt may be nil.
	Decrypt Decrypter
	// Objects, if set, gets what holds no store and may hold Kubernetes objects.
	Objects ObjectReader
}

// Decrypter opens a file that is encrypted with age.
type Decrypter func(io.Reader) (io.Reader, error)

// Salvager is a Store that holds more than its revisions show.
type Salvager interface {
	// Remnants returns records that compaction has removed and whose bytes survive, deletions
	// included, each with its Origin. They come in any order, and may repeat each other or the
	// store's own. Their bytes last until the store is closed.
	Remnants(ctx context.Context) ([]Record, error)
}
