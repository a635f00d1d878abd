package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Chronicle is every write that the source holds, and the clock that they make.
type Chronicle struct {
	Writes []Write // by revision, and then by key
	Times
}

// Write is one record, and what it tells of its own making.
type Write struct {
	Key      string
	Resource *Resource
	Revision int64
	Origin   source.Origin

	Created, Deleted bool
	// Terminates is set if the write gave the object its deletionTimestamp.
	Terminates bool
	// Writer is nil if managedFields do not tell, as for every deletion.
	Writer *decode.Manager

	stamp  int64 // a time that this write put into the object, or 0
	unsure bool  // Writer's entry did not change, so it fits only a write in the same second
}

// StampReader reads the stamps of a value. Whoever shows writers passes one that masks them.
type StampReader func(*Resource, *decode.Value) decode.Stamps

// lastBefore is how many of the newest records from before the history are read, to date its start.
const lastBefore = 200

// Chronicle reads the history twice: for the keys that changed, and then for their stamps.
func (c *Cluster) Chronicle(ctx context.Context, readStamps StampReader) (*Chronicle, error) {
	info, err := c.View.Info(ctx)
	if err != nil {
		return nil, err
	}
	w := &chronicler{after: info.HistoryFrom(), keys: map[string]*keyState{}}
	if err := w.survey(ctx, c); err != nil {
		return nil, err
	}
	type stamped struct {
		Entry
		decode.Stamps
	}
	produce := func(ctx context.Context, submit func([]Entry) error) error {
		return c.batches(ctx, c.View.History, c.Locate, source.Query{}, submit)
	}
	newWorker := func() func([]Entry) ([]stamped, error) {
		decoder := c.Decoder()
		return func(entries []Entry) (read []stamped, _ error) {
			for _, entry := range entries {
				if entry.ModRevision < w.recent && w.keys[string(entry.Key)] == nil {
					continue
				}
				if read = append(read, stamped{Entry: entry}); !entry.Deleted && entry.Resource != nil {
					read[len(read)-1].Stamps = readStamps(entry.Resource, decoder.Peek(entry.Key, entry.Value))
				}
			}
			return read, nil
		}
	}
	err = parallel.Ordered(ctx, produce, newWorker, func(read []stamped) error {
		for _, each := range read {
			w.add(each.Entry, each.Stamps)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w.finish(max(1, info.HistoryFrom()), c.View.Revision()), nil
}

type chronicler struct {
	after  int64 // records up to this revision are a state, and no history
	recent int64 // from here on they date that state
	keys   map[string]*keyState
	writes []Write
	before []stamp
}

// keyState is a key's last record.
type keyState struct {
	key    string
	stamps decode.Stamps
	known  bool
}

func (w *chronicler) survey(ctx context.Context, c *Cluster) error {
	var state []int64
	writes := 0
	err := c.History(ctx, source.Query{}, func(entry Entry) error {
		if !w.isWrite(entry) {
			state = append(state, entry.ModRevision)
			return nil
		}
		if writes++; w.keys[string(entry.Key)] == nil {
			key := string(entry.Key)
			w.keys[key] = &keyState{key: key}
		}
		return nil
	})
	if slices.Sort(state); len(state) > lastBefore {
		w.recent = state[len(state)-lastBefore]
	}
	w.writes = make([]Write, 0, writes)
	return err
}

func (w *chronicler) isWrite(entry Entry) bool {
	return entry.ModRevision > w.after || entry.Origin.Place != source.Linked
}

func (w *chronicler) add(entry Entry, stamps decode.Stamps) {
	last := w.keys[string(entry.Key)]
	if !w.isWrite(entry) {
		newest := stamps.Created
		for _, m := range stamps.Managers {
			newest = max(newest, m.Time)
		}
		// Only a creation is sure to have been stamped by this very write.
		if entry.CreateRevision == entry.ModRevision {
			w.before = append(w.before, stamp{entry.ModRevision, stamps.Created, true, true})
		} else {
			w.before = append(w.before, stamp{revision: entry.ModRevision, time: newest})
		}
	} else {
		write := Write{
			Key: last.key, Resource: entry.Resource, Revision: entry.ModRevision, Origin: entry.Origin,
			Deleted: entry.Deleted, Created: !entry.Deleted && entry.CreateRevision == entry.ModRevision,
		}
		if write.Created {
			write.stamp, write.Writer = stamps.Created, newestManager(stamps.Managers)
		} else if !entry.Deleted {
			write.attribute(last, stamps)
		}
		w.writes = append(w.writes, write)
	}
	if last != nil {
		last.stamps, last.known = stamps, !entry.Deleted
	}
}

// attribute puts an update down to the entry of managedFields that it added or gave a new time.
func (w *Write) attribute(last *keyState, now decode.Stamps) {
	if now.Deleting > 0 && last.stamps.Deleting == 0 {
		if w.Terminates = true; last.known {
			w.stamp = now.Deleting
		}
		return
	}
	changed := slices.DeleteFunc(slices.Clone(now.Managers), func(m decode.Manager) bool { return slices.Contains(last.stamps.Managers, m) })
	if len(changed) == 0 || !last.known {
		w.Writer, w.unsure = newestManager(now.Managers), true
		return
	}
	w.Writer = newestManager(changed)
	for _, m := range changed {
		w.stamp = max(w.stamp, m.Time)
	}
}

// newestManager returns nil if there is none, or a tie between two clients.
func newestManager(managers []decode.Manager) *decode.Manager {
	if len(managers) == 0 {
		return nil
	}
	newest := slices.MaxFunc(managers, func(a, b decode.Manager) int { return cmp.Compare(a.Time, b.Time) })
	if slices.ContainsFunc(managers, func(m decode.Manager) bool { return m.Time == newest.Time && m.Name != newest.Name }) {
		return nil
	}
	return &newest
}

func (w *chronicler) finish(oldest, newest int64) *Chronicle {
	slices.SortStableFunc(w.writes, func(a, b Write) int {
		if a.Revision != b.Revision {
			return cmp.Compare(a.Revision, b.Revision)
		}
		return cmp.Compare(a.Key, b.Key)
	})
	stamps := w.before
	for _, write := range w.writes {
		if write.Origin.Doubts&source.RevisionGuessed == 0 {
			stamps = append(stamps, stamp{write.Revision, write.stamp, true, write.Created || write.Terminates})
		}
	}
	chronicle := &Chronicle{Writes: w.writes, Times: newTimes(stamps, oldest, newest)}
	for i := range w.writes {
		if write := &w.writes[i]; write.unsure && write.Writer != nil {
			if notBefore, _ := chronicle.Bounds(write.Revision); write.Writer.Time < notBefore.Unix() {
				write.Writer = nil
			}
		}
	}
	return chronicle
}
