// Package dump reads files of Kubernetes objects as a store: what kubectl prints, a must-gather, a Velero backup,
// or an operator's CRDs and samples. Each object gets the key that an API server would give it.
//
// A custom object's key depends on its CRD, which may come later. So CRDs, and the objects that wait for
// one, are held in a spool of their own until all files are read.
package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/scratch"
	"github.com/etcdscope/etcdscope/internal/source/spool"
)

var (
	veleroPath = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|/)resources/[^/]+/(v\d[^/]*/)?(?:cluster|namespaces/[^/]+)/[^/]+\.json$`)
	})
	mustGatherPath = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|/)(?:cluster-scoped-resources|namespaces)/[^/]+/`)
	})
)

const crdFolder = "apiextensions.k8s.io/customresourcedefinitions"

// maxObjects bounds the index, and the names of the files.
const maxObjects = 3_000_000

var errTooMany = fault.Errorf("give a part of it", "it has over %d objects or files, which is the limit", maxObjects)

// definition is what is kept of a CRD.
type definition struct {
	home
	name string
}

// reader gathers the objects of one source.
type reader struct {
	location    string
	ready, held spool.Spool
	definitions map[kubeschema.GroupKind]definition
	files       []string
	// objects counts them all, and live those that an API server has shown.
	objects, live    int
	velero, managers bool
	skipped, refused []string
}

// Read is a source.ObjectReader.
func Read(ctx context.Context, location string, files source.Files) (source.Store, error) {
	r := &reader{location: location, definitions: map[kubeschema.GroupKind]definition{}}
	r.ready.Choose, r.held.Choose = r.choose, r.choose
	defer r.ready.Close()
	defer r.held.Close()
	all := scratch.Bounded(nil)
	err := files(func(name string, content io.Reader) error {
		all.Reader = content
		return r.readFile(ctx, name, all)
	})
	if err != nil {
		return nil, err
	}
	if r.objects == 0 {
		return nil, source.ErrNoObjects
	}
	if err := r.release(ctx); err != nil {
		return nil, err
	}
	objects, err := r.ready.Store(ctx, source.Info{Type: source.Objects, Location: location, Integrity: source.Unchecked, Caveats: r.caveats()})
	if err != nil {
		return nil, err
	}
	return store{objects}, nil
}

// readFile takes the one stream if name is empty. Among many files, some are often no objects at all.
func (r *reader) readFile(ctx context.Context, name string, content io.Reader) error {
	if match := veleroPath().FindStringSubmatch(name); match != nil {
		if r.velero = true; match[1] != "" && !strings.HasSuffix(match[1], "-preferredversion/") {
			return nil
		}
	}
	if len(r.files) == maxObjects {
		return errTooMany
	}
	before := r.objects
	r.files = append(r.files, name)
	buffered := bufio.NewReader(content)
	head, err := buffered.Peek(buffered.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	letters := bytes.ReplaceAll(head, []byte{0}, nil) // of UTF-16 too
	meant := bytes.Contains(letters, []byte("apiVersion"))
	err = manifest.Each(name, buffered, func(document []byte) error {
		o, err := Parse(document)
		switch {
		case o.groupKind().Group == "kustomize.config.k8s.io":
			return nil
		case errors.Is(err, errNoObject) && name != "":
			r.skip(name)
			return nil
		case err != nil:
			return err
		case r.objects == maxObjects:
			return errTooMany
		}
		r.objects++
		return r.add(ctx, o)
	})
	switch _, isBad := errors.AsType[manifest.BadDocument](err); {
	case !isBad || meant || r.objects > before || r.velero:
		return cmp.Or(ctx.Err(), err)
	case name != "":
		r.skip(name)
	}
	return nil
}

func (r *reader) skip(name string) {
	if len(r.skipped) == 0 || r.skipped[len(r.skipped)-1] != name {
		r.skipped = append(r.skipped, name)
	}
}

func (r *reader) add(ctx context.Context, o Object) (err error) {
	from := uint32(len(r.files) - 1)
	if o.UID != "" {
		r.live, r.managers = r.live+1, r.managers || o.HasManagers
	}
	builtin, isBuiltin := builtinHomes()[o.groupKind()]
	custom, isDefined := r.definitions[o.groupKind()]
	switch {
	case builtin.folder == crdFolder:
		crd, err := schema.Parse(o.JSON)
		if err != nil {
			return err
		}
		kind := kubeschema.GroupKind{Group: crd.Group, Kind: crd.Kind}
		r.definitions[kind] = definition{home{path.Join(crd.Group, crd.Plural), crd.Namespaced}, o.Name}
		return put(ctx, &r.held, builtin, o, from)
	case builtin.folder == "secrets":
		if o, err = withoutStringData(o); err != nil {
			return err
		}
		fallthrough
	case isBuiltin:
		return put(ctx, &r.ready, builtin, o, from)
	case isDefined && !o.IsSample():
		return put(ctx, &r.ready, custom.home, o, from)
	}
	// These keys sort after the CRDs, and keep each kind together.
	key := fmt.Appendf(nil, "~%s/%012d/%d/%d", o.groupKind(), r.objects, o.Revision, from)
	return r.held.Add(ctx, spool.Item{Key: key, Value: o.JSON})
}

func put(ctx context.Context, to *spool.Spool, h home, o Object, from uint32) error {
	o, err := h.place(o)
	if err != nil {
		return err
	}
	item := o.Item(h.folder)
	item.From = from
	return to.Add(ctx, item)
}

// release moves what was held to its place. Samples are created on the way.
func (r *reader) release(ctx context.Context) error {
	held, err := r.held.Store(ctx, source.Info{})
	if err != nil {
		return err
	}
	defer held.Close()
	view, err := held.At(ctx, 0)
	if err != nil {
		return err
	}
	samples := samples{crds: view}
	err = view.Scan(ctx, source.Query{}, source.Each(func(record source.Record) error {
		o, err := Parse(record.Value)
		if err != nil {
			return err
		}
		if record.Key[0] != '~' {
			o.Revision = record.ModRevision
			return put(ctx, &r.ready, home{folder: crdFolder}, samples.installed(ctx, o), 0)
		}
		parts := strings.Split(string(record.Key), "/")
		o.Revision, _ = strconv.ParseInt(parts[2], 10, 64) // add wrote them
		from, _ := strconv.Atoi(parts[3])
		custom, isDefined := r.definitions[o.groupKind()]
		if !isDefined {
			custom.home = guessHome(o)
		} else if o.IsSample() {
			if o, err = samples.created(ctx, custom, o); err != nil {
				return err
			}
		}
		return put(ctx, &r.ready, custom.home, o, uint32(from))
	}))
	r.refused = samples.refused
	return err
}

// choose settles an object that is there twice.
func (r *reader) choose(first, second spool.Item) (takeSecond bool, _ error) {
	if bytes.Equal(first.Value, second.Value) {
		return false, nil
	}
	a, _ := Parse(first.Value) // both were parsed before
	b, _ := Parse(second.Value)
	fieldsA, _ := a.fields()
	fieldsB, _ := b.fields()
	fileA, fileB := r.files[first.From], r.files[second.From]
	sameObject := a.UID != "" && a.UID == b.UID
	switch {
	case fieldsA != nil && reflect.DeepEqual(fieldsA, fieldsB):
		return false, nil
	case sameObject && a.APIVersion != b.APIVersion && first.Revision == second.Revision:
		return false, nil // as an Event is in both its groups
	case sameObject && !r.velero && mustGatherPath().MatchString(fileA) && mustGatherPath().MatchString(fileB):
		return second.Revision > first.Revision, nil // it asks for some objects twice, while they change
	}
	what := a.Kind + " " + strings.TrimPrefix(a.Namespace+"/"+a.Name, "/")
	switch {
	case fileA != fileB:
		what += " is in " + fileA + " and in " + fileB
	case fileA != "":
		what += " is twice in " + fileA
	default:
		what += " is in it twice"
	}
	const hint = "give one state of one cluster, and render a chart or a kustomization first; `etcdscope diff` compares two states"
	return false, fault.Errorf(hint, "%s, with different content", what)
}

func (r *reader) caveats() []string {
	caveats := []string{"these are objects as they were saved, and not what etcd holds; others may exist, and no stored version is known"}
	if r.velero {
		caveats = append(caveats, "Velero leaves out the objects that are being deleted")
	}
	if r.live > 0 && !r.managers {
		caveats = append(caveats, "no object has managedFields, which hides who applies it, at which version, "+
			"and which values are only defaults; kubectl prints them with --show-managed-fields")
	}
	if len(r.skipped) > 0 {
		caveats = append(caveats, "skipped what is no Kubernetes object in "+report.Some(r.skipped, 3))
	}
	if len(r.refused) > 0 {
		caveats = append(caveats, "taken as written, since the API server would refuse it: "+report.Some(r.refused, 3))
	}
	return caveats
}

// store has one state, and says that it holds objects.
type store struct{ source.Store }

func (s store) At(ctx context.Context, revision int64) (source.View, error) {
	newest, err := s.Store.At(ctx, 0)
	if err == nil && revision != 0 && revision != newest.Revision() {
		err = source.ErrOneState
	}
	return view{newest}, err
}

type view struct{ source.View }

func (view) Shown() source.Shown { return source.Shown{Type: source.Objects} }
