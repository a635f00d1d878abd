package kubeapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/dump"
	"github.com/etcdscope/etcdscope/internal/schema/manifest"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/spool"
)

// A page has this many objects. CRDs and Helm's releases can have a megabyte each.
const pageOfSmall, pageOfLarge = 500, 50

// request is a list of a resource, or of a part of it.
type request struct {
	*resource
	namespace, object string
	metadataOnly      bool
	releasesOnly      bool
}

func requestFor(r *resource, q source.Query) request {
	asked := request{resource: r, metadataOnly: q.KeysOnly || q.Whole != nil && !slices.Contains(q.Whole, r.prefix())}
	if rest, within := strings.CutPrefix(cmp.Or(q.Key, q.Prefix), r.prefix()); within && r.namespaced {
		asked.namespace, asked.object, _ = strings.Cut(rest, "/")
	} else if within {
		asked.object = rest
	}
	if r.name() == "secrets" {
		asked.metadataOnly, asked.releasesOnly = false, true
	}
	return asked
}

// list returns the objects, from an earlier answer if one has them. Those that the server does not give are noted.
func (v *view) list(ctx context.Context, r request) (source.View, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, namespace := range []string{"", r.namespace} {
		for _, object := range []string{"", r.object} {
			for _, metadataOnly := range []bool{false, r.metadataOnly} {
				if listed := v.lists[request{r.resource, namespace, object, metadataOnly, r.releasesOnly}]; listed != nil {
					return listed, nil
				}
			}
		}
	}
	var objects spool.Spool
	defer objects.Close()
	err := v.fetch(ctx, r, &objects)
	if refusal, isRefusal := errors.AsType[*apierrors.StatusError](err); isRefusal && !apierrors.IsUnauthorized(err) {
		v.note(r.refused(refusal))
	} else if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	store, err := objects.Store(ctx, source.Info{})
	if err != nil {
		return nil, err
	}
	v.spools = append(v.spools, store)
	v.lists[r], err = store.At(ctx, 0)
	return v.lists[r], err
}

func (v *view) note(unlisted source.Unlisted) {
	if !slices.Contains(v.unlisted, unlisted) {
		v.unlisted = append(v.unlisted, unlisted)
	}
}

func (v *view) fetch(ctx context.Context, r request, into *spool.Spool) error {
	switch {
	case r.unserved != "":
		v.note(source.Unlisted{Resource: r.name(), Why: r.unserved})
		return nil
	case r.releasesOnly:
		v.note(source.Unlisted{Resource: r.name(), Why: source.OnlyReleases})
	case r.name() == "configmaps" && r.metadataOnly:
		// Helm can keep its releases here too. Of two items with one key, the first stays.
		releases := r
		releases.metadataOnly, releases.releasesOnly = false, true
		if err := v.pages(ctx, releases, into); err != nil {
			return err
		}
	}
	return v.pages(ctx, r, into)
}

func (v *view) pages(ctx context.Context, r request, into *spool.Spool) error {
	for next, size := "", r.pageSize(); ; {
		var page struct {
			Metadata struct {
				Continue        string `json:"continue"`
				ResourceVersion string `json:"resourceVersion"`
			} `json:"metadata"`
			Items []jsontext.Value `json:"items"`
		}
		result := r.build(v.api.RESTClient(), next, size).Do(ctx)
		if errors.Is(result.Error(), errLongAnswer) && size > pageOfLarge {
			size = pageOfLarge
			continue
		}
		if err := result.Error(); err != nil {
			if _, isRefusal := errors.AsType[*apierrors.StatusError](err); isRefusal && !apierrors.IsUnauthorized(err) {
				return err
			}
			return v.explain(err)
		}
		body, _ := result.Raw()
		if json.Unmarshal(body, &page, jsontext.AllowDuplicateNames(true)) != nil || page.Items == nil && page.Metadata.ResourceVersion == "" {
			return v.explain(fmt.Errorf("its answer for %s is no list of objects", r.name()))
		}
		if v.revision == 0 && r.name() == cluster.CRDResource {
			v.revision, _ = strconv.ParseInt(page.Metadata.ResourceVersion, 10, 64) // it need not be a number
		}
		for _, item := range page.Items {
			o, err := dump.Parse(manifest.WithType(item, r.GroupVersion().String(), r.kind))
			if err != nil {
				return v.explain(fmt.Errorf("an item of %s: %w", r.name(), err))
			}
			if err := into.Add(ctx, o.Item(r.folder)); err != nil {
				return err
			}
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}

func (r request) pageSize() int {
	if !r.metadataOnly && (r.releasesOnly || r.name() == cluster.CRDResource) {
		return pageOfLarge
	}
	return pageOfSmall
}

// build makes a LIST also for one object, so that the verb list is all that a role needs.
func (r request) build(client rest.Interface, next string, size int) *rest.Request {
	root, accept := "/apis", "application/json"
	if r.Group == "" {
		root = "/api"
	}
	if r.metadataOnly {
		accept += ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	}
	const retries = 3 // after the time that a busy server asks for
	get := client.Get().AbsPath(root, r.Group, r.Version).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.Resource)
	get = get.SetHeader("Accept", accept).Param("limit", strconv.Itoa(size)).MaxRetries(retries)
	selected := fields.Set{}
	if r.object != "" {
		selected["metadata.name"] = r.object
	}
	if r.name() == "secrets" {
		selected["type"] = "helm.sh/release.v1"
	}
	if len(selected) > 0 {
		get = get.Param("fieldSelector", selected.AsSelector().String())
	}
	if r.releasesOnly {
		get = get.Param("labelSelector", "owner=helm")
	}
	if next != "" {
		get = get.Param("continue", next)
	}
	return get
}

// refused never repeats the server's words, which may quote an object.
func (r request) refused(refusal *apierrors.StatusError) source.Unlisted {
	unlisted, code := source.Unlisted{Resource: r.name()}, int(refusal.Status().Code)
	unlisted.Why = fmt.Sprintf("their LIST fails (%d %s)", code, http.StatusText(code))
	stored := regexp.MustCompile(`(?:convert CR from an invalid group/version:|has invalid group/version:|conversion webhook for) ` +
		regexp.QuoteMeta(r.Group) + `/([a-z][-a-z0-9]*)`)
	if match := stored.FindStringSubmatch(refusal.Status().Message); match != nil {
		unlisted.StoredAs = match[1]
		unlisted.Why += " on an object that is stored as " + match[1]
	} else if code == http.StatusForbidden {
		unlisted.Why = "this user may not list them"
	}
	return unlisted
}
