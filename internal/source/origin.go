package source

// Origin says where a salvaged record was found, and what is uncertain about it. The zero value is
// an ordinary record. It is two bytes, which fit in the padding of a Record.
type Origin struct {
	Place  Place
	Doubts Doubts
}

// Place is where a record was found.
type Place uint8

// The places of a record.
const (
	Linked       Place = iota // in the store proper
	UnlinkedPage              // in a page of the database that nothing links to
	Log                       // in the write-ahead log
	Inferred                  // nowhere: a deletion that must have happened, since the key is gone
	Base                      // in an older snapshot that the log does not join to the store
)

// String returns the word for JSON, which is empty for an ordinary record.
func (p Place) String() string {
	return [...]string{Linked: "", UnlinkedPage: "unlinked-page", Log: "log", Inferred: "inferred", Base: "base"}[p]
}

// Doubts is a set of things that cannot be proven about a record.
type Doubts uint8

// The doubts about a record.
const (
	MaybeStale       Doubts = 1 << iota // a later write or deletion of the key may be lost
	Torn                                // only the first part of the value survives
	MaybeNeverStored                    // etcd logged the write, and may have refused it
	RevisionGuessed                     // ModRevision keeps the key's records in order, and is not exact
	MaybeLive                           // an inferred deletion in a damaged store, which may have lost the key instead
)

var doubtWords = []struct {
	doubt Doubts
	words string
}{
	{MaybeStale, "a later change or deletion may be lost"},
	{Torn, "only the first part of its value survives"},
	{MaybeNeverStored, "etcd may have refused this write"},
	{RevisionGuessed, "its revision is not exact"},
	{MaybeLive, "it may have been lost to damage, and not deleted"},
}

// Words returns a sentence for each doubt.
func (d Doubts) Words() (words []string) {
	for _, known := range doubtWords {
		if d&known.doubt != 0 {
			words = append(words, known.words)
		}
	}
	return words
}
