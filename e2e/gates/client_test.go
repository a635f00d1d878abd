//go:build e2e

package gates

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/etcdscope/etcdscope/internal/fieldpath"
	"github.com/etcdscope/etcdscope/internal/testkit/crdtest"
)

// client sends a case's everyday requests to a real API server. It shares no code with preflight,
// and knows what preflight must guess: each applier's own manifest.
type client struct {
	crdtest.Case
	api dynamic.Interface
	// today has the answer to each request that works today, by its name.
	today map[string]*unstructured.Unstructured
	harm  string
}

// request is the same through any version, unless version is set.
type request struct {
	name, object, version string
	// edits is the place that it changes, if any.
	edits fieldpath.Path
	send  func(context.Context, dynamic.ResourceInterface, string) (*unstructured.Unstructured, error)
}

func (c *client) things(version string) dynamic.ResourceInterface {
	return c.api.Resource(schema.GroupVersionResource{Group: c.First.Group, Version: version, Resource: "things"})
}

func patch(ctx context.Context, things dynamic.ResourceInterface, w crdtest.Write, dryRun ...string) (*unstructured.Unstructured, error) {
	kind := types.MergePatchType
	if w.Applies {
		kind = types.ApplyYAMLPatchType
	}
	body, err := json.Marshal(w.Body)
	if err != nil {
		return nil, err
	}
	return things.Patch(ctx, w.Name, kind, body, metav1.PatchOptions{FieldManager: w.Manager, DryRun: dryRun}, strings.Fields(w.Subresource)...)
}

func (c *client) populate(ctx context.Context) error {
	for _, w := range c.Writes {
		if _, err := patch(ctx, c.things(w.Version), w); err != nil {
			return fmt.Errorf("%s: %w", c.First.Name(), err)
		}
	}
	return nil
}

// requests are dry runs, which go through the storage version, and leave the object for the next request.
func (c *client) requests(name string) (requests []request) {
	type things = dynamic.ResourceInterface
	type answer = *unstructured.Unstructured
	add := func(what string, send func(context.Context, things, string) (answer, error)) *request {
		requests = append(requests, request{name: what + " of " + name, object: name, send: send})
		return &requests[len(requests)-1]
	}
	write := func(what string, w crdtest.Write) *request {
		return add(what, func(ctx context.Context, things things, version string) (answer, error) {
			w := w
			if w.Name, w.Body = name, maps.Clone(w.Body); w.Applies {
				w.Body["apiVersion"], w.Body["kind"] = c.First.Group+"/"+version, "Thing"
			}
			return patch(ctx, things, w, metav1.DryRunAll)
		})
	}
	for _, subresource := range []string{"", "scale"} {
		add("GET "+subresource, func(ctx context.Context, things things, _ string) (answer, error) {
			return things.Get(ctx, name, metav1.GetOptions{}, strings.Fields(subresource)...)
		})
	}
	for _, selector := range []string{"", "spec.title=title0"} {
		add("LIST "+selector, func(ctx context.Context, things things, _ string) (answer, error) {
			list, err := things.List(ctx, metav1.ListOptions{FieldSelector: selector})
			if err != nil {
				return nil, err
			}
			return &unstructured.Unstructured{Object: object{"spec": len(list.Items)}}, nil
		})
	}
	label := object{"metadata": object{"name": name, "labels": object{"team": "a"}}}
	write("a label", crdtest.Write{Manager: "person", Body: label})
	write("an apply of a label", crdtest.Write{Manager: "newcomer", Applies: true, Body: label})
	write("a status", crdtest.Write{Manager: "operator", Subresource: "status", Body: object{"status": object{"size": 7}}})
	write("a scale", crdtest.Write{Manager: "scaler", Subresource: "scale", Body: object{"spec": object{"replicas": 7}}})
	for _, w := range c.Writes {
		if w.Name == name && w.Applies {
			write("an apply by "+w.Manager, w).version = w.Version
		}
	}
	if seen := c.stored(name); seen != nil {
		if seen.Object["status"] != nil {
			write("a status in the object itself", crdtest.Write{Manager: "operator", Body: object{"status": object{"size": 7}}})
		}
		eachLeaf("/spec", seen.Object["spec"], func(path fieldpath.Path, other any) {
			add("an edit at "+path.String(), func(ctx context.Context, things things, _ string) (answer, error) {
				body, _ := json.Marshal([]object{{"op": "replace", "path": path.Pointer(), "value": other}})
				return things.Patch(ctx, name, types.JSONPatchType, body, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			}).edits = path
		})
	}
	return requests
}

// stored is the answer to today's GET.
func (c *client) stored(name string) *unstructured.Unstructured { return c.today["GET  of "+name] }

// eachLeaf visits each scalar with another value for it.
func eachLeaf(path fieldpath.Path, value any, visit func(fieldpath.Path, any)) {
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if name != crdtest.ListKey {
				eachLeaf(path.Key(name), value[name], visit)
			}
		}
	case []any:
		for i, item := range value {
			eachLeaf(path.Item(i), item, visit)
		}
	case bool:
		visit(path, !value)
	case int64:
		visit(path, value+1)
	case string:
		visit(path, value[:len(value)-1]+string(value[len(value)-1]^1))
	}
}

// recordToday uses one version, since all have one schema. The second round finds the edits in the first one's GET.
func (c *client) recordToday(ctx context.Context) error {
	c.today = map[string]*unstructured.Unstructured{}
	for _, name := range slices.Concat(c.Names, c.Names) {
		for _, r := range c.requests(name) {
			if _, known := c.today[r.name]; known {
				continue
			}
			version := c.Today.Storage
			if r.version != "" {
				version = r.version
			}
			answer, err := r.send(ctx, c.things(version), version)
			if err != nil && (r.version != "" || apierrors.IsInternalError(err)) {
				return fmt.Errorf("%s: %s fails even today: %w", c.Today.Name(), r.name, err)
			}
			c.today[r.name] = answer
		}
	}
	return nil
}

// firstHarm repeats the requests through each served version, and once more after a real write has moved each object.
func (c *client) firstHarm(ctx context.Context) string {
	served := slices.DeleteFunc(slices.Clone(c.Next.Versions), func(v crdtest.Version) bool { return !v.Served })
	if len(served) == 0 {
		return "no version is served"
	}
	for _, when := range []string{"", "after a rewrite, "} {
		for _, name := range c.Names {
			for _, r := range c.requests(name) {
				if when != "" && r.edits != "" {
					continue // they are most of the requests
				}
				if harm := c.harmOf(ctx, r, served); harm != "" {
					return when + harm
				}
			}
		}
		through := served[0].Name
		if c.Next.Version(c.Next.Storage).Served {
			through = c.Next.Storage
		}
		for _, name := range c.Names {
			if _, err := patch(ctx, c.things(through), crdtest.Write{Name: name, Body: object{}}); err != nil {
				return "an empty patch fails: " + err.Error()
			}
		}
	}
	return ""
}

func (c *client) harmOf(ctx context.Context, r request, served []crdtest.Version) string {
	before := c.today[r.name]
	if before == nil {
		return ""
	}
	if r.version != "" {
		served = []crdtest.Version{{Name: r.version}}
	}
	for _, v := range served {
		after, err := r.send(ctx, c.things(v.Name), v.Name)
		switch what := r.name + " through " + v.Name; {
		case err != nil && r.edits != "" && blamesTheValue(err, r.edits):
		case err != nil:
			return fmt.Sprintf("%s fails: %v", what, err)
		case r.edits != "":
		case !holds(after.Object["spec"], before.Object["spec"]) || !holds(after.Object["status"], before.Object["status"]):
			return fmt.Sprintf("%s gives %v, and not %v", what, after.Object, before.Object)
		case len(c.lostManagers(r, after)) > 0:
			return fmt.Sprintf("%s loses the managers %v", what, c.lostManagers(r, after))
		}
	}
	return ""
}

// blamesTheValue reports whether an edit is refused only for the value that this test made up. Refusing that is what a bound is for.
func blamesTheValue(err error, path fieldpath.Path) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return false
	}
	letters := strings.NewReplacer(".", "", "[", "", "]", "", "/", "")
	return !slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		elsewhere := cause.Field != "<nil>" && letters.Replace(cause.Field) != letters.Replace(path.Pointer())
		return elsewhere || strings.Contains(cause.Message, "oldSelf")
	})
}

// lostManagers returns those of the stored object that the request keeps today, and no longer.
func (c *client) lostManagers(r request, after *unstructured.Unstructured) (lost []string) {
	for _, was := range c.stored(r.object).GetManagedFields() {
		same := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == was.Manager }
		if slices.ContainsFunc(c.today[r.name].GetManagedFields(), same) && !slices.ContainsFunc(after.GetManagedFields(), same) {
			lost = append(lost, was.Manager)
		}
	}
	return lost
}

// holds reports whether whole has every value of part. Defaults may have added others.
func holds(whole, part any) bool {
	switch part := part.(type) {
	case object:
		fields, ok := whole.(object)
		for name, value := range part {
			inner, found := fields[name]
			ok = ok && found && holds(inner, value) && (value != nil || inner == nil)
		}
		return ok
	case []any:
		items, ok := whole.([]any)
		for _, item := range part {
			ok = ok && slices.ContainsFunc(items, func(other any) bool { return holds(other, item) })
		}
		return ok
	case nil:
		return true
	}
	return reflect.DeepEqual(whole, part)
}
