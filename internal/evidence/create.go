package evidence

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the README
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/etcdscope/etcdscope/internal/analysis/audit"
	"github.com/etcdscope/etcdscope/internal/analysis/migration"
	"github.com/etcdscope/etcdscope/internal/analysis/review"
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/evidence/bag"
	"github.com/etcdscope/etcdscope/internal/evidence/signature"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

//go:embed README.txt
var readme []byte

// Request says what to record.
type Request struct {
	Resources []*cluster.Resource // none is every key
	Before    *cluster.Cluster    // may be nil
	// Group is the one that Resources were chosen by, if any.
	Group, Retire string
	Allowed       report.Allowed
	Webhook       string
	Note          string
	Created       time.Time
	// Reveal also records the CRDs and migrations that are encrypted at rest.
	Reveal bool
}

// Draft is an archive's content, not yet sealed.
type Draft struct {
	Record report.Evidence
	// Progress, if set, is told how many megabytes Write has packed.
	Progress func(done, total int64)

	bag    *bag.Builder
	reveal bool
}

// Collect reads all that an archive holds from one revision of a cluster. Close must follow.
func Collect(ctx context.Context, c *cluster.Cluster, request Request) (*Draft, error) {
	question := review.Question{
		Audit: audit.Options{Resources: request.Resources, Objects: true, CrossChecks: true},
		Verify: migration.Request{
			Group: request.Group, Retire: request.Retire, Before: request.Before, Allowed: request.Allowed, Webhook: request.Webhook, GoLive: true,
		},
	}
	reviewed, err := review.Run(ctx, c, question)
	if err != nil {
		return nil, err
	}
	d := &Draft{Record: newRecord(c, request, reviewed.Page), reveal: request.Reveal}
	if d.bag, err = bag.NewBuilder(); err != nil {
		return nil, err
	}
	if err := d.fill(ctx, c, reviewed); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close frees the draft's temporary file.
func (d *Draft) Close() error { return d.bag.Close() }

func newRecord(c *cluster.Cluster, request Request, page report.Page) report.Evidence {
	record := report.Evidence{
		Header: report.NewHeader("Evidence"), Created: request.Created.UTC().Truncate(time.Second), Version: page.Version, Note: request.Note,
		Source: page.Audit.Source, Retire: request.Retire, Scope: report.EvidenceScope{Prefix: c.Scope()}, Result: page.Verification.Result,
	}
	record.Coverage, record.Allowed = page.Verification.Coverage, page.Verification.AllowedChecks()
	if page.Audit.Kubernetes != nil {
		record.Kubernetes = page.Audit.Kubernetes.String()
	}
	if page.Diff != nil {
		record.Before = &page.Diff.Before
		record.Coverage.Add(record.Before.Coverage().In("BEFORE")...)
	}
	for _, resource := range request.Resources {
		record.Scope.Resources = append(record.Scope.Resources, resource.Name)
		record.Scope.Folders = append(record.Scope.Folders, resource.Folder)
	}
	slices.Sort(record.Scope.Folders)
	for _, resource := range page.Verification.Resources {
		verdict := report.RecordedVerdict{Name: resource.Name, Result: resource.Result}
		for _, check := range resource.Checks {
			if check.Result != report.Pass && check.Result != report.Skipped {
				verdict.Checks = append(verdict.Checks, string(check.ID))
			}
		}
		record.Verdicts = append(record.Verdicts, verdict)
	}
	return record
}

func (d *Draft) fill(ctx context.Context, c *cluster.Cluster, r *review.Review) error {
	if err := d.addCRDs(ctx, c, r.Audit); err != nil {
		return err
	}
	if err := d.addMigrations(ctx, c, r.Audit.Migrations); err != nil {
		return err
	}
	r.Page.Evidence = &d.Record
	type file struct {
		path string
		fill func(io.Writer) error
	}
	// The objects come first: they complete the record, and a check of a store reads no further.
	files := []file{
		{objectsFile, func(w io.Writer) error { return writeObjects(ctx, w, c, findConfidential(c, r.Audit), &d.Record) }},
		{recordFile, func(w io.Writer) error { return render.JSON(w, d.Record) }},
		{pageFile, func(w io.Writer) error { return render.HTML(w, r.Page) }},
		{verificationFile, func(w io.Writer) error { return render.JSON(w, r.Page.Verification) }},
		{auditFile, func(w io.Writer) error {
			objects := withPublicKeys(r.Audit.Reports(), func(o *report.Object) *string { return &o.Key })
			return render.JSONWith(w, r.Page.Audit, "objects", objects)
		}},
	}
	if r.Changes != nil {
		files = append(files, file{diffFile, func(w io.Writer) error {
			changes := withPublicKeys(r.Changes.Changes(), func(c *report.Change) *string { return &c.Key })
			return render.JSONWith(w, publicDiff(*r.Page.Diff), "objects", changes)
		}})
	}
	for _, f := range files {
		if err := d.bag.Add(ctx, f.path, f.fill); err != nil {
			return err
		}
	}
	return d.bag.AddBytes(ctx, readmeFile, readme)
}

// Write seals the draft, signs it if key is not nil, and writes the archive to an empty file.
func (d *Draft) Write(ctx context.Context, file *os.File, key *signature.Key) (archive report.EvidenceArchive, err error) {
	archive = report.EvidenceArchive{Header: report.NewHeader("EvidenceArchive"), Evidence: d.Record}
	archive.Coverage = d.Record.Coverage
	tagManifest, err := d.bag.Seal(ctx, info(d.Record))
	if err != nil {
		return archive, err
	}
	if key != nil {
		armoured, err := key.Sign(tagManifest)
		if err != nil {
			return archive, err
		}
		if err := d.bag.AddBytes(ctx, bag.Signature, armoured); err != nil {
			return archive, err
		}
		archive.Key = key.Fingerprint()
	}
	// The folder is not named after the file, so that the bytes do not depend on that name.
	hash, folder := sha256.New(), d.Record.Created.Format("evidence-20060102T150405Z")
	if d.Progress != nil {
		d.bag.Progress = func(done, total int64) { d.Progress(done/1e6, total/1e6) }
	}
	if err := d.bag.Pack(ctx, io.MultiWriter(file, hash), folder, d.Record.Created); err != nil {
		return archive, err
	}
	archive.SHA256 = hex.EncodeToString(hash.Sum(nil))
	archive.Bytes, err = file.Seek(0, io.SeekCurrent)
	return archive, err
}

func info(record report.Evidence) []bag.Field {
	var fields []bag.Field
	add := func(label, value string) { fields = append(fields, bag.Field{Label: label, Value: render.Safe(value)}) }
	describe := func(label string, source report.Source) {
		add(label+"-Type", source.Type)
		add(label+"-Location", source.Location)
		add(label+"-Cluster-ID", source.ClusterID)
		add(label+"-SHA256", source.SHA256)
		add(label+"-Revision", strconv.FormatInt(source.Revision, 10))
		add(label+"-Integrity", source.Integrity)
	}
	add(formatLabel, strconv.Itoa(Format))
	add("Bag-Software-Agent", "etcdscope "+record.Version)
	add("Bagging-Date", record.Created.Format(time.DateOnly))
	add("Bagging-Time", record.Created.Format(time.RFC3339))
	add("External-Description", record.Note)
	describe("Store", record.Source)
	if record.Before != nil {
		describe("Before", *record.Before)
	}
	return fields
}
