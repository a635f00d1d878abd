package source

import (
	"context"
	"errors"
)

// Wrapped is for a view to embed, when it changes a part of another. It passes on an Exporter's methods too.
type Wrapped struct {
	View
	Exporter
}

// Wrap returns a view for embedding.
func Wrap(view View) Wrapped {
	exporter, ok := view.(Exporter)
	if !ok {
		exporter = noExport{}
	}
	return Wrapped{view, exporter}
}

var errNoExport = errors.New("this store cannot be exported")

type noExport struct{}

func (noExport) Export(context.Context, func(Record, Attributes) error) error { return errNoExport }
func (noExport) Leases(context.Context) ([]Lease, error)                      { return nil, errNoExport }

// Amend returns a store whose description is changed by amend, and is damaged if that adds damage.
func Amend(store Store, amend func(*Info)) Store { return amended{store, amend} }

type amended struct {
	Store
	amend func(*Info)
}

func (a amended) At(ctx context.Context, revision int64) (View, error) {
	view, err := a.Store.At(ctx, revision)
	if err != nil {
		return nil, err
	}
	return amendedView{Wrap(view), a.amend}, nil
}

func (a amended) Remnants(ctx context.Context) ([]Record, error) {
	if salvager, ok := a.Store.(Salvager); ok {
		return salvager.Remnants(ctx)
	}
	return nil, nil
}

type amendedView struct {
	Wrapped
	amend func(*Info)
}

func (v amendedView) Info(ctx context.Context) (Info, error) {
	info, err := v.View.Info(ctx)
	if v.amend(&info); len(info.Damage) > 0 {
		info.Integrity = Damaged
	}
	return info, err
}
