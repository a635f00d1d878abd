package wal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/proto"
)

// A record lies in a frame: a word with its size, the record, and padding to a whole word.
const wordSize = 8

// segment is one mapped file of the log.
type segment struct {
	name     string
	sequence uint64
	data     []byte
	// cluster and member are the ids of its writer, or 0 if its start is damaged.
	cluster, member uint64
}

// identify reads the metadata, which follows the checksum at the start of each segment.
func (s *segment) identify() {
	decoder := etcdwal.NewDecoder(window{Reader: bytes.NewReader(s.data)})
	var record walpb.Record
	var metadata etcdserverpb.Metadata
	if _, framed := frame(s.data, 0); !framed || decoder.Decode(&record) != nil {
		return
	}
	decoder.UpdateCRC(record.GetCrc())
	if _, framed := frame(s.data, int(decoder.LastOffset())); !framed || decoder.Decode(&record) != nil {
		return
	}
	if record.GetType() == etcdwal.MetadataType && proto.Unmarshal(record.Data, &metadata) == nil {
		s.cluster, s.member = metadata.GetClusterID(), metadata.GetNodeID()
	}
}

// read decodes every segment, and goes on in a new run after whatever it cannot read.
func (l *Log) read(ctx context.Context) error {
	r := &reader{raft: raft{log: l}}
	var own []segment
	for _, s := range l.segments {
		if s.cluster != 0 && s.cluster != l.cluster {
			l.Foreign = append(l.Foreign, s.name)
		} else {
			own = append(own, s)
		}
	}
	for i, s := range own {
		if i > 0 && s.sequence > own[i-1].sequence+1 {
			r.damage("the write-ahead log lacks a segment: there is none between %s and %s", own[i-1].name, s.name)
		}
		if err := r.readSegment(ctx, s, i == len(own)-1); err != nil {
			return err
		}
	}
	r.endRun(nil)
	return nil
}

type reader struct {
	raft
	checksum uint32 // of all records so far, which the next segment repeats
	chained  bool   // checksum is known
}

func (r *reader) damage(format string, args ...any) {
	r.endRun(&Break{Cause: fmt.Sprintf(format, args...), Damaged: true})
	r.chained, r.log.Members = false, nil
}

func (r *reader) readSegment(ctx context.Context, s segment, last bool) error {
	// This comes first: all that a running etcd has written before that point is there to read.
	written := writtenSize(s.data)
	if written == 0 {
		r.damage("segment %s of the write-ahead log is damaged: it holds nothing", s.name)
	}
	for at, seeking := 0, false; at < written; seeking = true {
		var err error
		if at, err = r.readRecords(ctx, s, at, written, seeking); ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			break
		}
		next := nextFrame(s.data, at+wordSize, written)
		switch {
		case last && next == written && at > 0: // A crash tore the last record, which etcd then drops too.
			r.doubtShortFile(s)
			return nil
		case errors.Is(err, walpb.ErrCRCMismatch):
			r.damage("segment %s of the write-ahead log is damaged: the checksum (CRC) at byte %d is wrong", s.name, at)
		default:
			r.damage("segment %s of the write-ahead log is damaged: the record at byte %d is unreadable or cut short", s.name, at)
		}
		at = next
	}
	// etcd starts the next segment only with its next write.
	if last && int64(written+wordSize) > etcdwal.SegmentSizeBytes {
		r.log.DoubtfulEnd = fmt.Sprintf("segment %s of the write-ahead log is full, and there is none after it, as if it had just filled or the next is lost", s.name)
	}
	return nil
}

// doubtShortFile tells a copy that ended early from a torn write, since etcd gives a segment its full size at once.
func (r *reader) doubtShortFile(s segment) {
	if int64(len(s.data)) < etcdwal.SegmentSizeBytes {
		r.log.DoubtfulEnd = fmt.Sprintf("segment %s of the write-ahead log is cut short, within a record, after %d bytes", s.name, len(s.data))
	}
}

var errMalformed = errors.New("the record is not as etcd writes them")

// readRecords decodes from start, and returns where it stopped. When seeking, the checksum of what
// came before is lost, so the first record only gives the checksum for the next.
func (r *reader) readRecords(ctx context.Context, s segment, start, written int, seeking bool) (at int, err error) {
	decoder := etcdwal.NewDecoderAdvanced(seeking, window{Reader: bytes.NewReader(s.data[start:])})
	var record walpb.Record
	for at = start; at < written && ctx.Err() == nil; at = start + int(decoder.LastOffset()) {
		// The checksum does not cover the frame, and the decoder would take any padding.
		body, framed := frame(s.data, at)
		if !framed {
			return at, errMalformed
		}
		switch err := decoder.Decode(&record); {
		case seeking && at == start && record.Crc != nil && decoder.LastOffset() > 0:
			decoder.UpdateCRC(record.GetCrc())
		case err != nil:
			return at, err
		case record.GetType() == etcdwal.CrcType:
			if r.chained && record.GetCrc() != r.checksum {
				r.damage("the write-ahead log is damaged: by its checksum (CRC), segment %s does not follow from the one before", s.name)
			}
			decoder.UpdateCRC(record.GetCrc())
		default:
			// The decoder's copy is dropped for the same bytes in the mapping, which end the record.
			if !bytes.HasSuffix(body, record.Data) || !r.take(record.GetType(), body[len(body)-len(record.Data):]) {
				return at, errMalformed
			}
		}
		r.checksum, r.chained = decoder.LastCRC(), true
	}
	return at, nil
}

// frame returns the record at an offset, if the word there can be the size of one.
func frame(data []byte, at int) (record []byte, ok bool) {
	if at+wordSize > len(data) {
		return nil, false
	}
	word, rest := binary.LittleEndian.Uint64(data[at:]), data[at+wordSize:]
	size, flags := word&(1<<56-1), word>>56
	if size > uint64(len(rest)) {
		return nil, false
	}
	padding := -size % wordSize
	return rest[:size:size], flags == padding && padding == 0 || flags == 0x80|padding
}

// nextFrame returns the first offset at which a record seems to start, or end.
func nextFrame(data []byte, from, end int) int {
	for at := from; at < end; at += wordSize {
		// Every record starts with its type and its checksum, as fields 1 and 2.
		if r, ok := frame(data, at); ok && len(r) > 3 && r[0] == 0x08 && r[1] <= byte(etcdwal.SnapshotType) && r[2] == 0x10 {
			return at
		}
	}
	return end
}

// writtenSize returns where the zeros start with which etcd fills a new segment.
func writtenSize(data []byte) int {
	var zeros [4096]byte
	for bytes.HasSuffix(data, zeros[:]) {
		data = data[:len(data)-len(zeros)]
	}
	return len(bytes.TrimRight(data, "\x00"))
}

// window is the rest of a segment, as the file that the decoder wants.
type window struct {
	*bytes.Reader
}

func (w window) FileInfo() (fs.FileInfo, error) { return windowInfo{size: w.Size()}, nil }

// windowInfo has the two methods that the decoder calls.
type windowInfo struct {
	fs.FileInfo
	size int64
}

func (w windowInfo) Name() string { return "segment" }
func (w windowInfo) Size() int64  { return w.size }
