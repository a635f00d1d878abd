package file

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// brokenPacking is an error after which the bytes that came before it are still of use.
type brokenPacking struct{ error }

// untilBroken ends where the packing breaks, and keeps that error.
type untilBroken struct {
	io.Reader
	broken error
}

func (u *untilBroken) Read(into []byte) (int, error) {
	n, err := u.Reader.Read(into)
	if isBrokenPacking(err) {
		u.broken, err = err, io.EOF
	}
	return n, err
}

// openUnpacked opens what was unpacked before an error, if any. Without --salvage it only says how far that reaches.
func (in input) openUnpacked(ctx context.Context, unpacking error, open func(input) (source.Store, error)) (source.Store, error) {
	if unpacking == nil {
		return open(in)
	}
	if !isBrokenPacking(unpacking) {
		return nil, unpacking
	}
	if in.options.Salvage {
		if damage := unpacking.Error(); !slices.Contains(in.notes.Damage, damage) {
			in.notes.Damage = append(in.notes.Damage, damage)
		}
		store, err := open(in)
		if err != nil {
			return nil, nothingOpens(unpacking, err)
		}
		return store, nil
	}
	in.options.Salvage, in.options.Base, in.notes = true, "", &source.Info{}
	store, err := open(in)
	if err != nil {
		return nil, nothingOpens(unpacking, err)
	}
	defer store.Close()
	newest, err := store.At(ctx, 0)
	if err != nil {
		return nil, unpacking
	}
	return nil, fault.Errorf(copyAgain+"; or add --salvage to read what is left in it", "%w; some records up to revision %d are left", unpacking, newest.Revision())
}

// nothingOpens says why the part before a break gives no store. --salvage would not help.
func nothingOpens(unpacking, opening error) error {
	if isBrokenPacking(opening) {
		return fault.Errorf(copyAgain, "%w; no record can be read from it", unpacking)
	}
	return fault.Errorf(copyAgain, "%w; no record can be read from what comes before that: %w", unpacking, opening)
}

func isBrokenPacking(err error) bool {
	_, is := errors.AsType[brokenPacking](err)
	return is
}
