package schema

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestViolationsHaveAPlaceAndNoValue(t *testing.T) {
	for _, c := range []struct{ name, schema, spec, want string }{
		{"valid", `{type: string}`, `CANARY`, ""},
		{"type", `{type: integer}`, `CANARY`, "/spec must be of type integer"},
		{"format", `{type: string, format: date-time}`, `CANARY`, "/spec must be of type date-time"},
		{"enum", `{type: string, enum: [a, b]}`, `CANARY`, `/spec is not among the supported values: "a", "b"`},
		{"pattern", `{type: string, pattern: "^a"}`, `CANARY`, "/spec should match '^a'"},
		{"length", `{type: string, maxLength: 2}`, `CANARY`, "/spec may not be more than 2 bytes"},
		{"maximum", `{type: integer, maximum: 5}`, `4711`, "/spec should be less than or equal to 5"},
		{"range", `{type: integer, format: int32}`, `47114711471`, "/spec must be of type integer with format int32"},
		{"required", `{type: object, required: [a.b]}`, `{}`, "/spec/a.b is required"},
		{"not", `{type: string, not: {pattern: C}}`, `CANARY`, "/spec must not validate the schema (not)"},
		{
			"names with dots", `{type: object, additionalProperties: {type: array, items: {type: integer}}}`,
			`{a: [1], "a.io/b[0]": [1, CANARY]}`, "/spec/a.io~1b[0]/1 must be of type integer",
		},
		{"set", `{type: array, x-kubernetes-list-type: set, items: {type: string}}`, `[CANARY, CANARY]`, "/spec/1 repeats an earlier item of a set or map list"},
		{
			"embedded", `{type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}`, `{apiVersion: CANARY/a/b}`,
			"/spec/apiVersion is not valid in an embedded resource; /spec/kind is required in an embedded resource",
		},
		{"rule", `{type: string, x-kubernetes-validations: [{rule: "self == 'a'"}]}`, `CANARY`, "/spec failed rule: self == 'a'"},
		{
			"message expression",
			`{type: object, additionalProperties: {type: string, x-kubernetes-validations: [{rule: "self == 'a'", message: must be a, messageExpression: self}]}}`,
			`{x.y: CANARY}`, "/spec/x.y must be a",
		},
		{
			"field path", `{type: object, properties: {a: {type: string}}, x-kubernetes-validations: [{rule: "false", fieldPath: .a, reason: FieldValueDuplicate}]}`,
			`{a: CANARY}`, "/spec/a failed rule: false",
		},
		{
			"error in a rule", `{type: string, x-kubernetes-validations: [{rule: "{'a': true}[self]", message: must be known}]}`,
			`CANARY`, "/spec a rule could not be evaluated: must be known",
		},
		{
			"transition rules", `{type: string, x-kubernetes-validations: [{rule: "self != oldSelf"}, {rule: "oldSelf.hasValue()", optionalOldSelf: true}]}`,
			`CANARY`, "",
		},
		{"rules wait for types", `{type: integer, x-kubernetes-validations: [{rule: "self > 1"}]}`, `CANARY`, "/spec must be of type integer"},
		{
			"cost", `{type: array, items: {type: integer}, x-kubernetes-validations: [{rule: "self.all(a, self.all(b, self.all(c, !(c in self) || a == b)))"}]}`,
			"[" + strings.Repeat("1,", 2000) + "1]", " the rules could not be evaluated within the API server's cost limit",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := mustParse(t, widgets(withSpec(t, c.schema))).Version("v1")
			violations, err := v.Validate(t.Context(), widget("v1", fromYAML(t, "spec: "+c.spec)))
			testkit.Check(t, err)
			var got []string
			for _, violation := range violations {
				got = append(got, violation.Path.Pointer()+" "+violation.Message)
			}
			same(t, "violations", strings.Join(got, "; "), c.want)
		})
	}
}

func TestRulesThatDidNotRunAreNotPassed(t *testing.T) {
	validate := func(ctx context.Context, rule string) error {
		v := mustParse(t, widgets(withSpec(t, `{type: string, x-kubernetes-validations: [{rule: "`+rule+`"}]}`))).Version("v1")
		_, err := v.Validate(ctx, widget("v1", object{"spec": "a"}))
		return err
	}
	if err := validate(t.Context(), "self.fromALaterRelease()"); err == nil || !strings.Contains(err.Error(), "does not compile") {
		t.Errorf("an unknown function gave %v", err)
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := validate(canceled, "true"); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled context gave %v", err)
	}
}
