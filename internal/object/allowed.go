package object

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

// This file is the allow-list: the fields of a secret object that are shown, if they are valid there.
// When a wrong length makes a protobuf string take in a value, it also takes the control character
// that stands before the value. None of these tests allows one.

// allowed maps a field's name to the test for its value.
type allowed map[string]func(any) bool

var (
	allowedInObject = allowed{"apiVersion": text(isAPIVersion), "kind": text(isKind)}
	allowedInSecret = allowed{"apiVersion": text(isAPIVersion), "kind": text(isKind), "type": text(isQualifiedName), "immutable": is[bool]}

	allowedInMetadata = allowed{
		"name": text(isPrintable), "generateName": text(isPrintable), "namespace": text(passes(validation.IsDNS1123Label)),
		"uid": text(isLabelValue), "resourceVersion": text(isLabelValue), "generation": is[int64],
		"creationTimestamp": text(isTime), "deletionTimestamp": text(isTime), "deletionGracePeriodSeconds": is[int64],
	}
	allowedInOwner = allowed{
		"apiVersion": text(isAPIVersion), "kind": text(isKind), "name": text(isPrintable), "uid": text(isLabelValue),
		"controller": is[bool], "blockOwnerDeletion": is[bool],
	}
	// fieldsV1 is not here: it spells out list keys and set members, which are values.
	allowedInManager = allowed{
		"manager": text(isPrintable), "operation": text(isKind), "apiVersion": text(isAPIVersion), "time": text(isTime),
		"fieldsType": text(isKind), "subresource": text(isQualifiedName),
	}

	isQualifiedName = passes(validation.IsQualifiedName)
	isLabelValue    = passes(validation.IsValidLabelValue)
	isDataKey       = passes(validation.IsConfigMapKey)
)

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func text(valid func(string) bool) func(any) bool {
	return func(value any) bool {
		s, ok := value.(string)
		return ok && (s == "" || valid(s))
	}
}

func passes(validate func(string) []string) func(string) bool {
	return func(s string) bool { return len(validate(s)) == 0 }
}

func isAnnotationName(name string) bool { return isQualifiedName(strings.ToLower(name)) }

func isKind(kind string) bool { return len(validation.IsDNS1035Label(strings.ToLower(kind))) == 0 }

func isAPIVersion(apiVersion string) bool {
	group, version := cluster.SplitAPIVersion(apiVersion)
	return len(validation.IsDNS1035Label(version)) == 0 && (group == "" || len(validation.IsDNS1123Subdomain(group)) == 0)
}

func isTime(s string) bool {
	_, err := time.Parse(time.RFC3339, s)
	return err == nil
}

// isPrintable serves where Kubernetes allows nearly any text, as in the name of a role or a manager.
func isPrintable(s string) bool {
	const longest = 512
	return len(s) <= longest && !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) })
}
