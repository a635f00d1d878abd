package cluster

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sort"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/parallel"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Chronicle is every write that the source holds, and the clock that they make.
type Chronicle struct {
	Writes  []Write // by revision, and then by key
	Objects int     // how many keys were read
	Times
}

// Write is one record, and what it tells of its own making. A store has millions, so the fields are in the order that packs them.
type Write struct {
	Key      string
	Resource *Resource
	Revision int64
	// Previous is the revision of the value that it replaced, or 0 if that is not known.
	Previous int64
	// Writer is nil if managedFields do not tell, as for every deletion.
	Writer *Writer

	// Object numbers the key, from 0 up to the chronicle's Objects.
	Object int32
	order  int32 // in which it was read
	nameAt int32 // in Key
	Origin source.Origin

	Created, Deleted bool
	// Terminates is set if the write gave the object its deletionTimestamp.
	Terminates bool
	// WasTerminating is set if the object had one before, or if that is not known.
	WasTerminating bool
	// Foreign says why no API server of this cluster would have made this write. It then has no Writer.
	Foreign Sign
	// Signed is set if some entry of managedFields has a time that fits the write, even if several do.
	Signed bool

	// Stamped is set if the write put a time of its own into the object.
	Stamped bool

	oddity Sign
	unsure bool // Writer's entry did not change, so it fits only a write in the same second
}

// dating is the times in a write. They are needed only until the clock is made.
type dating struct {
	time                 int64 // what this write put into the object, or 0
	signedAt             int64 // the newest time in managedFields
	claimed              int64 // the time that an API server would have stamped during this very write, or 0
	heartbeat, confirmed bool  // as in a stamp
}

// draft is a write while it is judged.
type draft struct {
	*Write
	*dating
}

// Writer is an entry of managedFields. The writes of one writer share it.
type Writer struct{ Name, Operation, Subresource string }

// Name returns the object's namespace and name, if the write has a Resource.
func (w *Write) Name() (namespace, name string) {
	start := len(w.Resource.Folder)
	return w.Key[start:max(start, int(w.nameAt)-1)], w.Key[w.nameAt:]
}

func (w draft) stamp() stamp {
	return stamp{object: w.Object, revision: w.Revision, time: w.time, own: true, heartbeat: w.heartbeat, confirmed: w.confirmed}
}

// StampReader reads the stamps of a value. Whoever shows writers passes one that masks them.
type StampReader func(*Resource, *decode.Value) decode.Stamps

// Chronicle reads the history twice: for the keys that changed, and then for their stamps.
func (c *Cluster) Chronicle(ctx context.Context, readStamps StampReader) (*Chronicle, error) {
	return c.ChronicleOf(ctx, readStamps, Focus{})
}

// Focus narrows a chronicle to what one key needs.
type Focus struct {
	// Key has its oldest record among the writes too, though that is from before the history.
	Key string
	// Folder leaves out all other keys but the control plane's Leases, which date the writes.
	Folder string
}

func (c *Cluster) historyIn(folder string) reader {
	if folder == "" {
		return c.View.History
	}
	leases := c.Named("leases.coordination.k8s.io").FolderOf(metav1.NamespaceSystem)
	return func(ctx context.Context, _ source.Query, visit source.Visitor) error {
		if err := c.View.History(ctx, source.Query{Prefix: folder}, visit); err != nil || strings.HasPrefix(leases, folder) {
			return err
		}
		return c.View.History(ctx, source.Query{Prefix: leases}, visit)
	}
}

// ChronicleOf is Chronicle with a focus.
func (c *Cluster) ChronicleOf(ctx context.Context, readStamps StampReader, focus Focus) (*Chronicle, error) {
	history := c.historyIn(focus.Folder)
	info, err := c.View.Info(ctx)
	if err != nil {
		return nil, err
	}
	w := &chronicler{
		after: info.HistoryFrom(), salvaged: info.Salvaged, focus: focus.Key,
		seed: maphash.MakeSeed(), open: map[string]*keyState{}, writers: map[Writer]*Writer{},
	}
	records, err := w.survey(ctx, c, history)
	if err != nil {
		return nil, err
	}
	type batch struct {
		read    []readRecord
		records int
	}
	produce := func(ctx context.Context, submit func([]Entry) error) error {
		return c.batches(ctx, history, c.Locate, source.Query{}, submit)
	}
	newWorker := func() func([]Entry) (batch, error) {
		decoder := c.Decoder()
		return func(entries []Entry) (batch, error) {
			return batch{w.read(decoder, readStamps, entries), len(entries)}, nil
		}
	}
	advance := c.MeterOf(records)
	err = parallel.Ordered(ctx, produce, newWorker, func(b batch) error {
		for i := range b.read {
			w.add(&b.read[i])
		}
		advance(b.records)
		return nil
	})
	if err != nil {
		return nil, err
	}
	w.hashes, w.open = nil, nil
	return w.finish(max(1, info.HistoryFrom()), c.View.Revision()), nil
}

type chronicler struct {
	after  int64 // records up to this revision are a state, and no history
	recent int64 // from here on they date that state
	// With salvage, the state too is a part of the history: it has the last write of each live key.
	salvaged bool
	focus    string

	// hashes has that of each write's key, sorted. They count a key's writes, so that it is forgotten after its last.
	seed   maphash.Seed
	hashes []uint64
	open   map[string]*keyState

	objects int32
	writers map[Writer]*Writer
	writes  []Write
	datings []dating // by a write's order
	before  []stamp
	habits  habits
}

// keyState is a key's last record.
type keyState struct {
	key    string
	object int32
	reading
	known bool
	// revision is 0 for a salvaged record, after which others may be lost.
	revision int64
	left     int32 // writes still to come
}

// readRecord is a record that was read, and the number of its key's writes.
type readRecord struct {
	*Entry
	reading
	writes int32
}

// survey counts each key's writes, and returns the number of all records.
func (w *chronicler) survey(ctx context.Context, c *Cluster, history reader) (records int64, _ error) {
	var state []int64
	advance := c.MeterOf(0)
	err := history(ctx, source.Query{Prefix: c.Scope()}, func(batch []source.Record) error {
		for i := range batch {
			if record := &batch[i]; w.isWrite(record) {
				w.hashes = append(w.hashes, maphash.Bytes(w.seed, record.Key))
			} else {
				state = append(state, record.ModRevision)
			}
		}
		advance(len(batch))
		return nil
	})
	slices.Sort(w.hashes)
	slices.Sort(state)
	if len(state) > newestAsked {
		w.recent = state[len(state)-newestAsked]
	}
	writes := len(w.hashes)
	w.writes, w.datings = make([]Write, 0, writes), make([]dating, 0, writes)
	return int64(writes + len(state)), err
}

func (w *chronicler) isWrite(r *source.Record) bool {
	return w.salvaged || r.ModRevision > w.after || r.Origin.Place != source.Linked || w.focus != "" && string(r.Key) == w.focus
}

func (w *chronicler) writesOf(key []byte) int32 {
	hash := maphash.Bytes(w.seed, key)
	first, _ := slices.BinarySearch(w.hashes, hash)
	return int32(sort.Search(len(w.hashes), func(i int) bool { return w.hashes[i] > hash }) - first)
}

// read runs on every core.
func (w *chronicler) read(decoder *decode.Decoder, readStamps StampReader, entries []Entry) (read []readRecord) {
	for i := range entries {
		entry := &entries[i]
		next := readRecord{Entry: entry, writes: w.writesOf(entry.Key)}
		if entry.ModRevision < w.recent && next.writes == 0 {
			continue
		}
		if !entry.Deleted && entry.Resource != nil {
			value := decoder.Peek(entry.Key, entry.Value)
			next.reading = newReading(*entry, value, readStamps(entry.Resource, value))
		}
		read = append(slices.Grow(read, len(entries)-i), next)
	}
	return read
}

func (w *chronicler) add(now *readRecord) {
	var first keyState // most keys have one record, and need no room on the heap
	last, wasOpen := w.open[string(now.Key)]
	if !wasOpen {
		first = keyState{key: string(now.Key), object: w.objects, left: now.writes}
		last = &first
		w.objects++
	}
	w.habits.learn(*now.Entry, now.reading)
	isWrite, linked := w.isWrite(&now.Record), now.Origin.Place == source.Linked
	if isWrite {
		w.addWrite(last, now)
		last.left--
	}
	// An update of a value that is not known has no stamp of its own, but it is no older than those in it.
	if !isWrite || !last.known && linked && !now.Deleted && now.CreateRevision != now.ModRevision {
		w.before = append(w.before, stateStamp(last.object, now.Record, now.Stamps))
	}
	last.reading, last.known, last.revision = now.reading, !now.Deleted, 0
	if last.known && linked {
		last.revision = now.ModRevision
	}
	if last.left <= 0 {
		delete(w.open, last.key)
	} else if !wasOpen {
		w.open[last.key] = new(first)
	}
}

func (w *chronicler) addWrite(last *keyState, now *readRecord) {
	w.datings = append(w.datings, dating{})
	w.writes = append(w.writes, Write{
		Key: last.key, Object: last.object, Resource: now.Resource, Revision: now.ModRevision, Previous: last.revision, Origin: now.Origin,
		Deleted: now.Deleted, Created: !now.Deleted && now.CreateRevision == now.ModRevision,
		WasTerminating: last.Deleting > 0 || last.form == unread,
		oddity:         now.form.oddity, order: int32(len(w.writes)),
	})
	write := w.draft(len(w.writes) - 1)
	if now.Resource != nil {
		_, name := now.Resource.Split(now.Key)
		write.nameAt = int32(len(now.Key) - len(name))
	}
	var candidates []decode.Manager
	if write.Created {
		write.time, write.claimed, candidates = now.Created, now.Created, now.Managers
	} else if !now.Deleted {
		candidates = write.attribute(last, now.Stamps)
		write.compare(last.reading, now.reading)
	}
	write.Writer = w.newest(candidates)
	for _, m := range now.Managers {
		write.signedAt = max(write.signedAt, m.Time)
	}
	if now.Renewed != last.Renewed {
		renewed := write.stamp().withRenewal(now.Stamps)
		write.time, write.heartbeat, write.confirmed = renewed.time, renewed.heartbeat, renewed.confirmed
	}
	write.Stamped = write.time > 0
}

func (w *chronicler) draft(i int) draft { return draft{&w.writes[i], &w.datings[w.writes[i].order]} }

// attribute dates an update, and returns the entries of managedFields that it added or gave a new time.
func (w draft) attribute(last *keyState, now decode.Stamps) []decode.Manager {
	if now.Deleting > 0 && last.Deleting == 0 {
		w.Terminates = true
		if last.known {
			w.time = now.Deleting
		}
		return nil
	}
	isOld := func(m decode.Manager) bool { return slices.Contains(last.Managers, m) }
	changed := slices.DeleteFunc(slices.Clone(now.Managers), isOld)
	if len(changed) == 0 || !last.known {
		w.unsure = true
		return now.Managers
	}
	for _, m := range changed {
		w.time = max(w.time, m.Time)
	}
	return changed
}

// newest returns nil if there is no entry, or a tie between two clients.
func (w *chronicler) newest(managers []decode.Manager) *Writer {
	if len(managers) == 0 {
		return nil
	}
	newest := slices.MaxFunc(managers, func(a, b decode.Manager) int { return cmp.Compare(a.Time, b.Time) })
	if slices.ContainsFunc(managers, func(m decode.Manager) bool { return m.Time == newest.Time && m.Name != newest.Name }) {
		return nil
	}
	writer := Writer{newest.Name, newest.Operation, newest.Subresource}
	if w.writers[writer] == nil {
		w.writers[writer] = new(writer)
	}
	return w.writers[writer]
}

func (w *chronicler) finish(oldest, newest int64) *Chronicle {
	slices.SortFunc(w.writes, func(a, b Write) int {
		if a.Revision != b.Revision {
			return cmp.Compare(a.Revision, b.Revision)
		}
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.order, b.order))
	})
	stamps := append(make([]stamp, 0, len(w.before)+len(w.writes)), w.before...)
	// The stamps of writes around the API server count only at the end, where no other tells the time.
	sure := len(stamps)
	for i := range w.writes {
		write := w.draft(i)
		write.Foreign = cmp.Or(w.habits.judge(write.oddity, write.Revision), write.Foreign)
		switch {
		case write.Origin.Doubts&source.RevisionGuessed != 0:
		case write.Foreign != 0:
			stamps = append(stamps, write.stamp())
		case write.Stamped:
			stamps = append(stamps[:sure], write.stamp())
			sure++
		}
	}
	chronicle := &Chronicle{Writes: w.writes, Objects: int(w.objects), Times: newTimes(stamps, oldest, newest)}
	for i := range w.writes {
		w.draft(i).holdAgainst(chronicle.Times)
	}
	return chronicle
}

// holdAgainst drops a writer whose stamp does not fit the time of the revision.
func (w draft) holdAgainst(times Times) {
	if w.Foreign == 0 && w.Origin.Doubts&source.RevisionGuessed == 0 && times.contradict(w.Revision, w.claimed) {
		w.Foreign = wrongTime
	}
	notBefore, _ := times.Bounds(w.Revision)
	w.Signed = w.signedAt > 0 && (w.Stamped || w.signedAt >= notBefore.Unix())
	if w.Writer == nil {
		return
	}
	if w.Foreign != 0 || w.unsure && w.signedAt < notBefore.Unix() {
		w.Writer = nil
	}
}
