package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/analysis/compare"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// checklist is the screen of one CRD's migration. On a live etcd it polls for the bar.
type checklist struct {
	pager
	resource string
	list     report.Checklist
	commands []string // one per stop

	polling  job
	progress migration.Progress
	pause    time.Duration // before the next poll
}

const (
	leastPause = time.Second
	// A pause is this many times as long as the last poll took, to go easy on etcd.
	pauseFactor = 4
)

// migrationOf returns nil for a resource that has no CRD.
func migrationOf(resource *cluster.Resource) screen {
	if resource.Type != report.Custom {
		return nil
	}
	return &checklist{pager: pager{pane: pane{title: "migration"}}, resource: resource.Name}
}

func (s *checklist) update(m *model) {
	name := s.resource
	load(m, &s.pane, func(ctx context.Context, r *reading) (verified, error) { return verify(ctx, r, name) }, func(v verified) {
		s.polling.stop()
		s.list, s.progress, s.pause = v.doc.Resources[0], v.progress, leastPause
		s.document, s.commands = checklistText(v.doc)
	})
	s.pager.update(m)
	if m.stores.follows() && s.document != nil && m.failure == nil && !m.busy() && !s.polling.busy() {
		s.poll(m)
	}
}

type verified struct {
	doc      report.Verification
	progress migration.Progress
}

func verify(ctx context.Context, r *reading, name string) (v verified, err error) {
	request, err := requestFor(ctx, r.cluster, name)
	if err != nil {
		return v, refusal{err}
	}
	var changes *compare.Result
	if r.stores.Before != nil {
		if request.Before, err = r.before(ctx); err != nil {
			return v, err
		}
		if changes, err = r.compare(ctx, request.Resources); err != nil {
			return v, err
		}
	}
	if v.progress, err = migration.ProgressIn(ctx, r.cluster, r.audit, request); err != nil {
		return v, err
	}
	v.doc, err = migration.Judge(ctx, r.cluster, r.audit, changes, request)
	return v, err
}

func requestFor(ctx context.Context, c *cluster.Cluster, name string) (migration.Request, error) {
	resource, err := query.Resource(ctx, c, name)
	return migration.Request{Resources: []*cluster.Resource{resource}}, err
}

// poll moves the bar. Once the migration ends or goes, or the storage version changes, the store is read again for the checks.
func (s *checklist) poll(m *model) {
	type polled struct {
		migration.Progress
		took time.Duration
	}
	name, pause, target := s.resource, s.pause, m.stores.Now
	target.Progress = nil
	start(m, &s.polling, func(ctx context.Context) (polled, error) {
		select {
		case <-ctx.Done():
			return polled{}, ctx.Err()
		case <-time.After(pause):
		}
		began := time.Now()
		progress, err := cluster.Read(ctx, target, func(c *cluster.Cluster) (migration.Progress, error) {
			request, err := requestFor(ctx, c, name)
			if err != nil {
				return migration.Progress{}, err
			}
			return migration.Poll(ctx, c, request)
		})
		return polled{progress, time.Since(began)}, err
	}, func(now polled, err error) {
		if err != nil {
			m.failure = err
			return
		}
		was := s.progress
		s.pause = max(leastPause, pauseFactor*now.took)
		if !slices.Equal(was.Aims, now.Aims) {
			m.read() // the new counts may be of another version than the one that the bar names
			return
		}
		s.progress = now.Progress
		if was.Unsettled != nil && now.Unsettled == nil || was.Migrated < was.Objects && now.Migrated == now.Objects {
			m.read()
		}
	})
}

func (s *checklist) leave() {
	s.polling.stop()
	s.pager.leave()
}

func (s *checklist) press(m *model, key string) {
	switch {
	case key != "c":
		s.pager.press(m, key)
	case s.shown.query == "" && s.at < len(s.commands):
		m.copy(s.commands[s.at])
	default:
		m.notice = toned(render.Warn, "no command is selected")
	}
}

func (s *checklist) keys() []hint {
	if len(s.commands) == 0 {
		return s.pager.keys()
	}
	return append(s.searchKeys("command"), hint{"c", "copy command"})
}

func (s *checklist) draw(width, height int) []line {
	rest := s.pager.draw(width, height-1)
	if rest == nil {
		return nil
	}
	done, all := s.progress.Migrated, s.progress.Objects
	count := fmt.Sprintf("  %s of %s at %s", humanize.Comma(int64(done)), humanize.Comma(int64(all)), s.list.Target)
	if s.list.Target == "" {
		count = "its storage version is not known"
	} else if s.list.AsShown {
		count = "  only etcd shows how many are at " + s.list.Target
	}
	var watching line
	if s.polling.busy() {
		watching = toned(accent, "watching ")
	}
	progress := bar(min(width/2, 60), part{current, int64(done)}, part{older, int64(all - done)})
	return append([]line{spread(slices.Concat(blank(1), progress, toned(render.Strong, count)), watching, width)}, rest...)
}

func checklistText(doc report.Verification) (d *document, commands []string) {
	const resultColumn, idColumn = 8, 18
	list := doc.Resources[0]
	d = &document{above: []line{dotted(render.ResultTone(doc.Result).Of(strings.ToUpper(string(doc.Result))),
		render.Plain.Of(list.Name), render.Faint.Of(fmt.Sprintf("checked at revision %d", doc.Source.Revision)))}}
	add := func(label, text line) { d.paragraphs = append(d.paragraphs, prose(label, text)) }
	for _, check := range list.Checks {
		add(append(verdict(check.Result).fit(resultColumn), toned(render.Strong, string(check.ID)).fit(idColumn)...), plain(check.Message))
	}
	for _, warning := range slices.Concat(doc.Warnings, list.Warnings) {
		add(toned(render.Warn, "note").fit(resultColumn), plain(warning))
	}
	for _, version := range list.Versions {
		if version.Result != report.Pass {
			add(toned(render.Warn, "keep").fit(resultColumn), plain(version.Name+": "+strings.Join(version.HeldBy, ", ")))
		}
	}
	for i, step := range list.Next {
		add(nil, nil)
		add(toned(render.Note, fmt.Sprintf("%d. ", i+1)), plain(step.Why))
		if !step.Command.IsZero() {
			d.paragraphs = append(d.paragraphs, paragraph{label: blank(3), text: toned(accent, step.Command.String()), stop: true})
			commands = append(commands, step.Command.String())
		}
	}
	return d, commands
}

func verdict(result report.Result) line { return toned(render.ResultTone(result), string(result)) }
