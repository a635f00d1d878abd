package cluster

import (
	"bytes"
	"hash/crc32"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/report"
)

// Sign shows that a write did not come from an API server. The zero value is none.
type Sign uint8

const (
	wrongEncoding Sign = iota + 1
	wrongJSON
	hasVersion
	lacksIdentity
	wrongKey
	wrongIdentity
	wrongGeneration
	wrongTime
)

// String returns a sentence, which is empty for no sign.
func (s Sign) String() string {
	return [...]string{
		wrongEncoding:   "it is in another encoding than this cluster writes",
		wrongJSON:       "its JSON is not laid out as an API server's",
		hasVersion:      "it has a resourceVersion, which is never stored",
		lacksIdentity:   "it has no UID or no creation time",
		wrongKey:        "its name is not that of its key",
		wrongIdentity:   "it changed the UID or the creation time",
		wrongGeneration: "it lowered the generation",
		wrongTime:       "its time stamp does not fit its revision",
	}[s]
}

// form is what is unusual in a value, if it is judged at all.
type form struct {
	judged bool
	oddity Sign
}

var unread = form{}

// reading is all that a chronicle keeps of a value.
type reading struct {
	decode.Stamps
	form       form
	protobuf   bool
	generation int64
	uid, body  uint32 // checksums
}

func newReading(entry Entry, value *decode.Value, stamps decode.Stamps) reading {
	r := reading{Stamps: stamps}
	// How an aggregated API's server writes is not known.
	if kind := entry.Resource.Type; value.Err != nil || value.Sealed != "" || kind != report.Builtin && kind != report.Custom {
		return r
	}
	r.form, r.protobuf = form{judged: true, oddity: oddity(entry, value, stamps)}, value.Encoding == decode.Protobuf
	r.generation, r.uid, r.body = value.Meta.Generation, crc32.ChecksumIEEE(value.Meta.UID), value.BodySum()
	return r
}

func oddity(entry Entry, value *decode.Value, stamps decode.Stamps) Sign {
	resource, isJSON := entry.Resource, value.Encoding == decode.JSON
	usual := value.Encoding == decode.Protobuf
	if resource.Type == report.Custom {
		usual = isJSON || value.Encoding == decode.CBOR
	} else if resource.Name == CRDResource || resource.Plural == "apiservices" {
		usual = usual || isJSON
	}
	namespace, name := resource.Split(entry.Key)
	switch {
	case !usual:
		return wrongEncoding
	case isJSON && bytes.IndexByte(value.Plain, '\n') != len(value.Plain)-1:
		return wrongJSON
	case resource.Internal:
		return 0
	case stamps.Versioned:
		return hasVersion
	case len(value.Meta.UID) == 0 || stamps.Created == 0:
		return lacksIdentity
	case !bytes.Equal(name, value.Meta.Name) || !bytes.Equal(namespace, value.Meta.Namespace):
		return wrongKey
	}
	return 0
}

// habits are how a cluster's API servers write. One with --storage-media-type has an oddity in nearly every value.
type habits struct {
	counts        [wrongTime + 1]int
	inHeartbeat   [wrongTime + 1]bool
	firstProtobuf int64
}

func (h *habits) learn(entry Entry, r reading) {
	if !r.form.judged {
		return
	}
	h.counts[r.form.oddity]++
	if entry.Resource.Name == "masterleases" {
		h.inHeartbeat[r.form.oddity] = true
	}
	if r.protobuf && (h.firstProtobuf == 0 || entry.ModRevision < h.firstProtobuf) {
		h.firstProtobuf = entry.ModRevision
	}
}

// judge returns a value's oddity, unless that is or was this cluster's way.
func (h *habits) judge(oddity Sign, revision int64) Sign {
	beforeProtobuf := oddity == wrongEncoding && (h.firstProtobuf == 0 || revision < h.firstProtobuf)
	if h.inHeartbeat[oddity] || h.counts[oddity] >= h.counts[0] || beforeProtobuf {
		return 0
	}
	return oddity
}

// compare looks for what no update can do.
func (w draft) compare(before, after reading) {
	switch {
	case w.Previous == 0 || !before.form.judged || !after.form.judged || w.Resource.Internal:
	case before.form.oddity == lacksIdentity: // the API server fills that in
	case before.uid != after.uid || before.Created != after.Created:
		w.Foreign = wrongIdentity
	case after.generation < before.generation:
		w.Foreign = wrongGeneration
	case before.body != after.body && before.protobuf == after.protobuf && !w.Terminates:
		// A client may give managedFields any time, but a change of the body is stamped by the API server.
		w.claimed = w.time
	}
}

// maxSkew is how far, in seconds, a true stamp may be from those around it: API servers have clocks of their own.
const maxSkew = 5 * 60

// contradict reports whether a revision cannot have been written at a time.
func (t Times) contradict(revision, time int64) bool {
	if time == 0 {
		return false
	}
	notBefore, notAfter := t.Bounds(revision)
	return time < notBefore.Unix()-maxSkew || !notAfter.IsZero() && time > notAfter.Unix()+maxSkew
}
