package kine

import (
	"bufio"
	"bytes"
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

// RecogniseWAL tells whether a file that starts with head is SQLite's write-ahead log.
func RecogniseWAL(head []byte) bool {
	return len(head) >= 4 && binary.BigEndian.Uint32(head)&^1 == walMagic
}

// checkWAL finds damage that SQLite takes for the end of the log, after which it shows an older
// state without a word.
func checkWAL(wal io.ReaderAt) (damage []string) {
	// A frame that a running kine is writing looks damaged once, but not twice.
	if at := lostCommitsFrom(wal); at >= 0 && at == lostCommitsFrom(wal) {
		return []string{fmt.Sprintf("the write-ahead log is damaged at byte %d, so the writes after that are missing", at)}
	}
	return nil
}

// lostCommitsFrom returns the offset of the first bad frame if a commit follows it, or -1.
func lostCommitsFrom(wal io.ReaderAt) int64 {
	r := bufio.NewReaderSize(io.NewSectionReader(wal, 0, math.MaxInt64), 1<<18)
	header := make([]byte, walHeaderSize)
	if n, _ := io.ReadFull(r, header); n == 0 {
		return -1
	}
	sum := checksum{order: binary.LittleEndian}
	if header[3]&1 == 1 {
		sum.order = binary.BigEndian
	}
	sum.add(header[:24])
	pageSize, salt := binary.BigEndian.Uint32(header[8:]), header[16:24]
	if !RecogniseWAL(header) || !sum.matches(header[24:]) || pageSize > 1<<16 {
		return 0
	}

	frame, bad := make([]byte, frameHeaderSize+pageSize), int64(-1)
	for at := int64(walHeaderSize); ; at += int64(len(frame)) {
		if _, err := io.ReadFull(r, frame); err != nil {
			return -1
		}
		sum.add(frame[:8])
		sum.add(frame[frameHeaderSize:])
		// The log is reused from its start, so frames with another salt are from an earlier round.
		current, sound := bytes.Equal(frame[8:16], salt), sum.matches(frame[16:])
		if bad < 0 && (!current || !sound) {
			bad = at
		}
		if isCommit := binary.BigEndian.Uint32(frame[4:]) != 0; bad >= 0 && isCommit && (current || sound) {
			return bad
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

func (c *checksum) matches(stored []byte) bool {
	return c.s0 == binary.BigEndian.Uint32(stored) && c.s1 == binary.BigEndian.Uint32(stored[4:])
}
