package backups

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// sighting is what one backup has of the object that was asked for.
type sighting struct {
	err error // why it has none
	key string
	// resource, namespace and name are set for an object that recover can name.
	resource, namespace, name string
	secret, readable          bool
	// content is a hash of the object, which a new encryption key does not change. stored is one of its bytes.
	content, stored [sha256.Size]byte
}

func look(ctx context.Context, c *cluster.Cluster, name query.Name) sighting {
	entry, err := query.Find(ctx, c, name)
	if err != nil {
		return sighting{err: err}
	}
	o := query.NewReader(c, true).Open(entry)
	s := sighting{key: o.Key, secret: o.Secrecy() != object.Public, readable: o.Err == nil, stored: sha256.Sum256(entry.Value)}
	if resource := entry.Resource; resource != nil && remedy.Reachable(resource) {
		namespace, name := resource.Split(entry.Key)
		s.resource, s.namespace, s.name = resource.Name, string(namespace), string(name)
	}
	content := maps.Clone(o.Stored())
	if metadata, ok := content["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		content["metadata"] = metadata
	}
	text, _ := json.Marshal(content) // it was decoded as JSON would be
	s.content = sha256.Sum256(text)
	return s
}

func (s sighting) differs(other sighting) bool {
	return s.stored != other.stored && (!s.readable || !other.readable || s.content != other.content)
}

// isAbsent is false where the backup may only have missed it.
func (b *backup) isAbsent() bool {
	doubted, _ := errors.AsType[query.Doubted](b.object.err)
	notThere := errors.Is(b.object.err, query.ErrNotFound) || errors.Is(b.object.err, query.ErrNoResource)
	return notThere && len(doubted.Coverage) == 0 && !b.gaps.Has(report.Damaged)
}

// followObject says of each backup whether it has the object, and how to get it back.
func followObject(all []*backup, request Request, doc *report.Backups, plan *remedy.Plan) error {
	if err := checkName(all); err != nil {
		return err
	}
	var before, beforeChange *backup
	for _, b := range all {
		switch {
		case b.isAbsent():
			b.Object = report.ObjectAbsent
		case b.object.key == "":
			continue
		case !b.foreign && before != nil && before.object.key != "" && b.object.differs(before.object):
			b.Object, beforeChange = report.ObjectChanged, before
		default:
			b.Object = report.ObjectPresent
		}
		if !b.foreign {
			before, doc.Object = b, cmp.Or(b.object.key, doc.Object)
		}
	}
	if !slices.ContainsFunc(all, func(b *backup) bool { return !b.foreign && b.Object != report.ObjectAbsent }) {
		doc.Findings = append(doc.Findings, report.BackupFinding{Rule: noObject, Severity: report.Error, Message: "no backup has the object"})
	}
	planReturn(all, beforeChange, request.Settings, plan)
	return nil
}

// checkName refuses a name that means no resource, or more than one object.
func checkName(all []*backup) error {
	var key string
	var unknown error
	known := false
	for _, b := range all {
		switch err := b.object.err; {
		case errors.Is(err, query.ErrNoResource):
			unknown = err
		case err != nil && !errors.Is(err, query.ErrNotFound):
			return err
		case key != "" && b.object.key != "" && b.object.key != key && !b.foreign:
			return fault.Errorf("choose one with -n", "the name is that of both %s and %s", key, b.object.key)
		case b.counts != nil && !b.foreign:
			key, known = cmp.Or(key, b.object.key), true
		}
	}
	if known {
		return nil
	}
	return unknown
}

func planReturn(all []*backup, beforeChange *backup, settings cluster.Target, plan *remedy.Plan) {
	whole := func(b *backup) bool { return b.object.readable && !b.gaps.Has(report.Damaged) }
	good := cmp.Or(newest(all, func(b *backup) bool { return whole(b) && b.Result != report.Fail }), newest(all, whole))
	show := func(b *backup) report.Command {
		line := settings.Flags.File(b.Path).Etcdscope("get", b.object.key).With("--export")
		return revealing(line, b.object)
	}
	switch {
	case good == nil:
		if sealed := newest(all, func(b *backup) bool { return b.object.key != "" }); sealed != nil {
			plan.Say("%s is the last backup that has it, but it is encrypted or damaged there. Give its keys, and ask again.",
				sealed.Name)
		}
		return
	case good.object.resource == "":
		plan.Run(show(good), "Print it from %s, the last good backup that has it.", good.Name)
	default:
		line := settings.Flags.File(good.Path).Etcdscope("recover", "recovered", good.object.resource+"/"+good.object.name)
		if good.object.namespace != "" {
			line = line.With("--namespace=" + good.object.namespace)
		}
		plan.Run(revealing(line, good.object),
			"Get it back from %s, the last good backup that has it. This writes a plan: read recovered/summary.txt, and run "+
				"recovered/apply.sh.", good.Name)
	}
	if beforeChange != nil && beforeChange != good && whole(beforeChange) {
		plan.Run(show(beforeChange), "Or print it as it was before its last change, from %s.", beforeChange.Name)
	}
}

func revealing(line report.Command, s sighting) report.Command {
	if s.secret {
		return line.With("--reveal")
	}
	return line
}
