// Package limit stops a read at a limit, before the input is in memory. A megabyte of gzip can hold a
// gigabyte, and a parser takes a hundred bytes for a value of two, so there are limits on bytes and on values.
package limit

import "io"

// Reader fails with Err once more than Max bytes have passed. Unlike io.LimitReader, it does not fake an end.
type Reader struct {
	io.Reader
	Max int64
	Err error
	// Count is what has passed. Setting it to 0 makes Max a limit on each piece of the input.
	Count int64
}

func (r *Reader) Read(into []byte) (int, error) {
	if r.Count > r.Max {
		return 0, r.Err
	}
	n, err := r.Reader.Read(into[:min(int64(len(into)), r.Max-r.Count+1)])
	if r.Count += int64(n); r.Count > r.Max {
		return 0, r.Err
	}
	return n, err
}
