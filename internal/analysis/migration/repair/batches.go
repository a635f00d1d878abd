package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/sandbox"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Unsafe is the error for a job that would lose a value or an owner.
type Unsafe string

func (u Unsafe) Error() string { return string(u) }

// input is what remedy.Job's commands print: a CRD, if the resource has one; a List of the objects; and under a webhook,
// Lists of them at other versions. A trial also has single objects, as the API server answers a dry run of their write.
type input struct {
	crd            *schema.CRD
	objects, trips []*unstructured.Unstructured
	views          map[view]*unstructured.Unstructured
}

func viewOf(object *unstructured.Unstructured, apiVersion string) view {
	return view{object.GetUID(), apiVersion}
}

var errCutShort = errors.New("the input ends early, so kubectl has failed")

func readInput(from io.Reader, custom bool) (in input, err error) {
	in.views = map[view]*unstructured.Unstructured{}
	for decoder, lists := json.NewDecoder(from), 0; ; {
		var text json.RawMessage
		if decoder.Decode(&text) != nil {
			return in, errCutShort
		}
		document := &unstructured.Unstructured{}
		switch {
		case string(text) == script.EndOfInput && lists > 0:
			return in, nil
		case custom && in.crd == nil:
			if in.crd, err = schema.Parse(text); err != nil {
				return in, err
			}
		case utiljson.Unmarshal(text, &document.Object) != nil:
			return in, errors.New("the input is not what kubectl prints")
		case document.GetUID() != "":
			in.trips = append(in.trips, document)
		default:
			lists++
			in.addList(document, lists == 1)
		}
	}
}

func (in *input) addList(list *unstructured.Unstructured, first bool) {
	items, _ := list.Object["items"].([]any)
	for _, item := range items {
		content, _ := item.(map[string]any)
		object := &unstructured.Unstructured{Object: content}
		in.views[viewOf(object, object.GetAPIVersion())] = object
		if first {
			in.objects = append(in.objects, object)
		}
	}
}

// Batches reads a resource from kubectl's output, and returns the job's writes. If one would do harm, it returns none.
func Batches(ctx context.Context, job remedy.Job, from io.Reader) (batches script.Batches, _ error) {
	in, err := readInput(from, job.StorageVersion != "")
	if err != nil {
		return batches, err
	}
	if in.crd != nil && in.crd.StorageVersion != job.StorageVersion {
		return batches, Unsafe("the storage version has changed since the plan was made")
	}
	if job.Trial {
		return batches, in.checkTrips()
	}
	p, err := NewPatcher(job, in.crd)
	if err == nil && in.crd != nil && in.crd.Webhook {
		err = p.studyWebhook(in)
	}
	if err != nil {
		return batches, err
	}
	tried := map[string]bool{}
	for _, object := range in.objects {
		write, err := p.safePatchOf(ctx, object, tried)
		switch {
		case errors.Is(err, errChanged):
			batches.Postponed++
		case err != nil:
			return script.Batches{}, fmt.Errorf("%s: %w", nameOf(object), err)
		case len(write.operations) > 0 || job.Rewrite:
			name := script.Name{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
			batches.Add(name, write.manager, write.operations)
		}
	}
	return batches, nil
}

func nameOf(object *unstructured.Unstructured) string {
	return report.ObjectName{Namespace: object.GetNamespace(), Name: object.GetName()}.Path()
}

// safePatchOf tries an empty patch too, since a migration will write that object.
func (p *Patcher) safePatchOf(ctx context.Context, object *unstructured.Unstructured, tried map[string]bool) (patch, error) {
	write, err := p.patchOf(object)
	if err != nil || p.server == nil {
		return write, err
	}
	class := fmt.Sprint(classOf(object, write), p.hasRepeats("", object.Object))
	if tried[class] {
		return write, nil
	}
	// A refusal does no harm, and the real server gives its reason. But it hangs on values, so it stands for no other object.
	trial, err := p.try(ctx, sandbox.StoreOf(object), object, write)
	tried[class] = trial.Refusal == ""
	if trial.Harm != "" {
		err = Unsafe(trial.Harm)
	}
	return write, err
}

// studyWebhook learns where it puts fields.
func (p *Patcher) studyWebhook(in input) (err error) {
	if p.moves, err = newMoves(in.crd, p.job.AllowUnowned); err != nil {
		return err
	}
	for _, object := range in.objects {
		for _, apiVersion := range p.job.Managers {
			if old := in.views[viewOf(object, apiVersion)]; old != nil {
				p.moves.learn(old, object)
			}
		}
	}
	return nil
}
