package audit

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

// unsigned are the fields that a signature rightly leaves out.
var unsigned = []string{
	".Resource",                             // profiles are kept per resource
	".Objects", ".Bytes", ".Keys", ".Rules", // filled in after the profile is shared
	".Paths.Effect.Defaulted.Uncertain", // only a built-in's can be
	".Paths.Effect.Defaulted.Value",     // signed for built-ins alone; a CRD's follows from the path and the apiVersion
}

// eachLeaf visits every plain field below a value. It gives each list one item first.
func eachLeaf(v reflect.Value, path string, visit func(path string, leaf reflect.Value)) {
	switch {
	case slices.Contains(unsigned, path):
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			eachLeaf(value, path+"."+field.Name, visit)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachLeaf(v.Index(0), path, visit)
	default:
		visit(path, v)
	}
}

// Two objects that differ in a field which the signature lacks would get the findings of one of them.
func TestEveryFieldOfAProfileIsInItsSignature(t *testing.T) {
	var p Profile
	eachLeaf(reflect.ValueOf(&p).Elem(), "", func(path string, leaf reflect.Value) {
		before := p.signature(nil)
		switch {
		case leaf.Kind() == reflect.String:
			leaf.SetString("x")
		case leaf.Kind() == reflect.Bool:
			leaf.SetBool(true)
		case leaf.CanInt():
			leaf.SetInt(1)
		case leaf.CanUint():
			leaf.SetUint(1)
		default:
			t.Fatalf("Profile%s is a %s, which this test cannot change", path, leaf.Kind())
		}
		if bytes.Equal(before, p.signature(nil)) {
			t.Errorf("Profile%s is not in the signature", path)
		}
	})
}
