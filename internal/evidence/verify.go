package evidence

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/evidence/bag"
	"github.com/etcdscope/etcdscope/internal/evidence/signature"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/limit"
	"github.com/etcdscope/etcdscope/internal/report"
)

const giveArchive = "give a file that `etcdscope evidence create` wrote; if it was unpacked, `tar -czf FILE FOLDER` packs it again"

// Trust says whose signature counts.
type Trust struct {
	Signers *signature.Signers // nil asks for no signature
	At      time.Time          // when their keys must be valid
}

// Archive is an archive that was checked.
type Archive struct {
	Check report.EvidenceCheck

	file *os.File
	bag  *bag.Bag
}

// Verify reads an archive once, and checks its files and its signature.
// Tampering is no error: it fails the check.
func Verify(ctx context.Context, file *os.File, trust Trust) (*Archive, error) {
	a := &Archive{file: file, Check: report.EvidenceCheck{Header: report.NewHeader("EvidenceCheck"), Path: file.Name(), Result: report.Fail}}
	check := &a.Check
	var err error
	a.bag, err = bag.Read(ctx, file, recordFile)
	if refusal, refused := errors.AsType[*bag.Refusal](err); refused {
		check.Refused = refusal.Reason
		return a, nil
	} else if err != nil {
		return nil, fault.Errorf(giveArchive, "cannot read %s: %w", file.Name(), err)
	}
	check.Files, check.Signature = a.bag.Len(), a.checkSignature(trust)
	check.Faults = a.bag.Check(readmeFile, recordFile, pageFile, verificationFile, objectsFile, auditFile)
	if err := a.checkFormat(); err != nil {
		return nil, err
	}
	if len(check.Faults) == 0 && !check.Signature.Fails() {
		a.readRecord()
	}
	return a, nil
}

// readRecord is the last step of a check that passes.
func (a *Archive) readRecord() {
	var record report.Evidence
	if json.Unmarshal(a.bag.Content(recordFile), &record, limit.Decoded()) != nil || record.Kind != "Evidence" {
		a.Check.Faults = []report.FileFault{{Path: recordFile, State: report.FileInvalid, Detail: "it is no Evidence document"}}
		return
	}
	a.Check.Evidence, a.Check.Result = &record, report.Pass
}

func (a *Archive) checkSignature(trust Trust) report.Signature {
	switch {
	case a.bag.Has(bag.Signature):
		return signature.Check(a.bag.Content(bag.Signature), a.bag.Content(bag.TagManifest), trust.Signers, trust.At)
	case trust.Signers != nil:
		return report.Signature{State: report.SignatureMissing}
	}
	return report.Signature{State: report.SignatureNone}
}

// checkFormat refuses what this release cannot judge. Where the format's own file is known to have
// been tampered with, that is the finding.
func (a *Archive) checkFormat() error {
	tampered := a.Check.Signature.State == report.SignatureBad ||
		slices.ContainsFunc(a.Check.Faults, func(f report.FileFault) bool { return f.Path == bag.Info })
	switch format, _ := strconv.Atoi(a.bag.Field(formatLabel)); {
	case format == Format || tampered:
		return nil
	case format > Format:
		return fault.Errorf("use a newer etcdscope, or follow the README.txt inside the archive",
			"%s is of evidence format %d, and this release reads up to format %d", a.Check.Path, format, Format)
	}
	return fault.Errorf(giveArchive, "%s is a bag, but its %s has no valid %s", a.Check.Path, bag.Info, formatLabel)
}

// CheckStore compares a store with the objects of an archive that has passed. It reads the archive again.
func (a *Archive) CheckStore(ctx context.Context, c *cluster.Cluster) (check report.StoreCheck, err error) {
	scope := a.Check.Evidence.Scope
	if c.Scope() != scope.Prefix {
		return check, fault.Errorf("leave out --etcd-prefix", "the archive covers the keys under %s, not %s", cmp.Or(scope.Prefix, "any prefix"), c.Scope())
	}
	if _, err := a.file.Seek(0, io.SeekStart); err != nil {
		return check, fault.Errorf("save it to a file first", "to be checked against a store the archive is read twice, which a pipe cannot be: %w", err)
	}
	err = a.bag.Stream(ctx, a.file, objectsFile, func(objects io.Reader) (err error) {
		check, err = compareStore(ctx, c, scope, objects)
		return err
	})
	if err != nil {
		return check, err
	}
	check.Source, err = c.Source(ctx)
	check.Result = check.Source.Coverage().Verdict(check.Changed.Count+check.Missing.Count+check.Added.Count > 0)
	return check, err
}
