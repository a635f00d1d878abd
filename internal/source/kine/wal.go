package kine

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

const (
	walHeaderSize   = 32
	frameHeaderSize = 24
	walMagic        = 0x377f0682 // plus 1 if checksums read words as big-endian
)

// walHeader starts the log: https://sqlite.org/fileformat.html#wal_file_format.
type walHeader struct {
	Magic, Version, PageSize, Checkpoint uint32
	Salt                                 uint64
	Sum                                  [2]uint32
}

// frameHeader comes before each page in the log.
type frameHeader struct {
	Page             uint32
	PagesAfterCommit uint32 // 0 unless the frame ends a transaction
	Salt             uint64
	Sum              [2]uint32
}

// How much of each header its checksum covers.
const (
	walHeaderSummed   = 24
	frameHeaderSummed = 8
)

// RecogniseWAL tells whether a file that starts with head is SQLite's write-ahead log.
func RecogniseWAL(head []byte) bool {
	return len(head) >= 4 && binary.BigEndian.Uint32(head)&^1 == walMagic
}

// checkWAL finds damage that SQLite takes for the end of the log, after which it shows an older
// state with no warning.
func checkWAL(wal io.ReaderAt) (damage, caveats []string) {
	end := findEnd(wal)
	// Frames that a running kine writes meanwhile look damaged once, but not twice.
	switch {
	case !end.inCommit && !end.beforeCommit || end != findEnd(wal):
	case end.beforeCommit:
		damage = []string{fmt.Sprintf("the write-ahead log (WAL) is damaged at byte %d, so the writes after that are missing", end.at)}
	default:
		caveats = []string{"the last write in the write-ahead log (WAL) is unfinished or damaged, and was left out"}
	}
	return damage, caveats
}

// walEnd is the first frame that SQLite will not read.
type walEnd struct {
	at           int64 // 0 for the header, or if every frame is sound
	inCommit     bool  // it commits a write: it is damaged, or is still being written
	beforeCommit bool  // a later frame commits a write
}

func findEnd(wal io.ReaderAt) (end walEnd) {
	r := bufio.NewReaderSize(io.NewSectionReader(wal, 0, math.MaxInt64), 1<<18)
	start := make([]byte, walHeaderSize)
	if n, _ := io.ReadFull(r, start); n == 0 {
		return end
	}
	var header walHeader
	_, _ = binary.Decode(start, binary.BigEndian, &header) // It is long enough.
	sum := checksum{order: binary.LittleEndian}
	if header.Magic&1 == 1 {
		sum.order = binary.BigEndian
	}
	sum.add(start[:walHeaderSummed])
	if !RecogniseWAL(start) || !sum.matches(header.Sum) || header.PageSize > 1<<16 {
		return walEnd{beforeCommit: true}
	}

	frame := make([]byte, frameHeaderSize+header.PageSize)
	for at := int64(walHeaderSize); ; at += int64(len(frame)) {
		if _, err := io.ReadFull(r, frame); err != nil {
			return end
		}
		var h frameHeader
		_, _ = binary.Decode(frame, binary.BigEndian, &h)
		sum.add(frame[:frameHeaderSummed])
		sum.add(frame[frameHeaderSize:])
		// The log is reused from its start, so frames with another salt are from an earlier round.
		current, sound := h.Salt == header.Salt, sum.matches(h.Sum)
		commits := h.PagesAfterCommit != 0 && (current || sound)
		switch {
		case end.at > 0 && commits:
			end.beforeCommit = true
			return end
		case end.at == 0 && (!current || !sound):
			end = walEnd{at: at, inCommit: commits}
		}
	}
}

// checksum is the running sum of https://sqlite.org/fileformat.html#checksum_algorithm.
type checksum struct {
	order  binary.ByteOrder
	s0, s1 uint32
}

func (c *checksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		c.s0 += c.order.Uint32(data) + c.s1
		c.s1 += c.order.Uint32(data[4:]) + c.s0
	}
}

func (c *checksum) matches(stored [2]uint32) bool { return stored == [2]uint32{c.s0, c.s1} }
