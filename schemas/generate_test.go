// Package schemas holds a JSON Schema for each document that etcdscope writes.
// They are generated from the types in internal/report: UPDATE=1 go test ./schemas
package schemas

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// diff has the member that is streamed, and so is no part of report.Diff.
type diff struct {
	report.Diff
	Objects []report.Change `json:"objects,omitzero"`
}

type document struct {
	reflect.Type
	description string
}

var documents = map[string]document{
	"Access":          {reflect.TypeFor[report.Access](), "who-can -o json"},
	"Audit":           {reflect.TypeFor[report.Audit](), "audit -o json, and an archive's audit.json"},
	"Backups":         {reflect.TypeFor[report.Backups](), "backups -o json"},
	"Leak":            {reflect.TypeFor[report.Leak](), "diff --leaked -o json"},
	"Diff":            {reflect.TypeFor[diff](), "diff -o json, and an archive's diff.json"},
	"Encryption":      {reflect.TypeFor[report.KeyUsage](), "encryption -o json"},
	"Evidence":        {reflect.TypeFor[report.Evidence](), "an archive's evidence.json"},
	"EvidenceArchive": {reflect.TypeFor[report.EvidenceArchive](), "evidence create -o json"},
	"EvidenceCheck":   {reflect.TypeFor[report.EvidenceCheck](), "evidence verify -o json"},
	"Fingerprint":     {reflect.TypeFor[report.Fingerprint](), "one line of an archive's objects.jsonl"},
	"Fleet":           {reflect.TypeFor[report.Fleet](), "fleet -o json"},
	"History":         {reflect.TypeFor[report.History](), "history -o json"},
	"Listing":         {reflect.TypeFor[report.Listing](), "ls -o json"},
	"Members":         {reflect.TypeFor[report.Members](), "members -o json"},
	"Preflight":       {reflect.TypeFor[report.Preflight](), "preflight -o json"},
	"ReadDiff":        {reflect.TypeFor[report.ReadDiff](), "get --view diff -o json"},
	"Recovery":        {reflect.TypeFor[report.Recovery](), "recover -o json"},
	"MigrationPlan":   {reflect.TypeFor[report.MigrationPlan](), "migrate -o json"},
	"Snapshot":        {reflect.TypeFor[report.Snapshot](), "snapshot -o json"},
	"Timeline":        {reflect.TypeFor[report.Timeline](), "timeline -o json"},
	"Undo":            {reflect.TypeFor[report.Undo](), "recover --undo -o json"},
	"Usage":           {reflect.TypeFor[report.Usage](), "du -o json"},
	"Verification":    {reflect.TypeFor[report.Verification](), "verify -o json, and an archive's verification.json"},
}

// special has the types whose JSON says more, or something else, than their Go kind.
var special = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[jsontext.Value](): {},
	reflect.TypeFor[[]byte]():         {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[time.Time]():      {Type: "string", Format: "date-time"},
	reflect.TypeFor[report.Text]():    {Type: "string"},
	reflect.TypeFor[report.Command](): {Type: "string"},
	reflect.TypeFor[report.ShortSteps](): {Type: "array", Items: &jsonschema.Schema{
		Type: "object", Required: []string{"why"}, PropertyOrder: []string{"why", "command"}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		Properties: map[string]*jsonschema.Schema{"why": {Type: "string"}, "command": {Type: "string"}},
	}},
	reflect.TypeFor[report.Result]():      enum(report.Pass, report.Fail, report.Unknown, report.Skipped),
	reflect.TypeFor[report.MemberState](): enum(report.MemberAgrees, report.MemberOdd, report.MemberDiffers, report.MemberUnknown),
	reflect.TypeFor[report.Severity]():    enum(report.Info, report.Warning, report.Error),
	reflect.TypeFor[report.Migration]():   enum(report.MigrationStates...),
}

func init() {
	moments, err := jsonschema.For[[]report.Moment](&jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		panic(err)
	}
	special[reflect.TypeFor[report.Moments]()] = moments
}

func enum[S ~string](values ...S) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// generate returns a kind's schema. The published one is open, because later releases add fields.
func generate(t *testing.T, kind string, open bool) *jsonschema.Schema {
	schema, err := jsonschema.ForType(documents[kind].Type, &jsonschema.ForOptions{TypeSchemas: special})
	testkit.Check(t, err)
	schema.Schema, schema.Title, schema.Description = "https://json-schema.org/draft/2020-12/schema", kind, "etcdscope: "+documents[kind].description
	if schema.Properties["kind"] != nil {
		schema.Properties["kind"].Const, schema.Properties["schemaVersion"].Const = new(any(kind)), new(any(report.SchemaVersion))
	}
	adjust(schema, open)
	return schema
}

func adjust(schema *jsonschema.Schema, open bool) {
	// Our encoder writes a nil list as [], and leaves a nil pointer out.
	if types := slices.DeleteFunc(slices.Clone(schema.Types), func(name string) bool { return name == "null" }); len(types) == 1 {
		schema.Type, schema.Types = types[0], nil
	}
	if open && schema.Properties != nil {
		schema.AdditionalProperties = nil
	}
	for _, property := range schema.Properties {
		adjust(property, open)
	}
	if schema.Items != nil {
		adjust(schema.Items, open)
	}
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

func fileOf(kind string) string {
	return strings.ToLower(wordStart.ReplaceAllString(kind, "-$0")) + ".schema.json"
}

func TestSchemasAreCurrent(t *testing.T) {
	for kind := range documents {
		want, err := json.MarshalIndent(generate(t, kind, true), "", "  ")
		testkit.Check(t, err)
		if want = append(want, '\n'); os.Getenv("UPDATE") != "" {
			testkit.Check(t, os.WriteFile(fileOf(kind), want, 0o644))
		}
		if got, _ := os.ReadFile(fileOf(kind)); !slices.Equal(got, want) {
			t.Errorf("%s is out of date: UPDATE=1 go test ./schemas", fileOf(kind))
		}
	}
	if files, _ := filepath.Glob("*.schema.json"); len(files) != len(documents) {
		t.Errorf("there are %d schemas for %d documents", len(files), len(documents))
	}
}
