package spool

import (
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

func spoolOf(t *testing.T, keys string) *Spool {
	s := &Spool{}
	for key := range strings.FieldsSeq(keys) {
		testkit.Check(t, s.Add(t.Context(), Item{Key: []byte(key), Value: []byte("value of " + key)}))
	}
	return s
}

func TestAnOverlayReplacesFoldersInKeyOrder(t *testing.T) {
	store, err := spoolOf(t, "/d/1 /b/2 /a/1 /b/1 /e/1 /a/1").Store(t.Context(), source.Info{})
	testkit.Check(t, err)
	defer store.Close()
	base, err := store.At(t.Context(), 0)
	testkit.Check(t, err)
	view := Over(base)
	defer view.Close()
	for folder, keys := range map[string]string{"/b/": "/b/3", "/c/": "/c/2 /c/1", "/e/": "", "/f/": "/f/1"} {
		testkit.Check(t, view.Replace(t.Context(), folder, spoolOf(t, keys)))
	}
	for want, q := range map[string]source.Query{
		"/a/1 /b/3 /c/1 /c/2 /d/1 /f/1": {}, "/c/1 /c/2": {Prefix: "/c/"}, "/d/1": {Key: "/d/1"}, "": {Key: "/b/1"},
	} {
		var keys []string
		testkit.Check(t, view.Scan(t.Context(), q, source.Each(func(r source.Record) error {
			keys = append(keys, strings.TrimPrefix(string(r.Value), "value of "))
			return nil
		})))
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%+v gives %q, want %q", q, got, want)
		}
	}
}
