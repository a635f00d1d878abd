package command_test

import (
	"testing"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

func TestCommandsOnAStore(t *testing.T) {
	store := command.Store{
		{Name: "endpoints", Value: "a:1,b:2", Role: command.Where}, {Name: "kms"}, {Name: "at", Value: "30m", Role: command.When},
	}
	for want, got := range map[string]command.Line{
		"etcdscope ls": command.Store(nil).Etcdscope("ls"),
		"etcdscope verify kites --to v1 --endpoints=a:1,b:2 --kms --at=30m": store.Etcdscope("verify", "kites").With("--to", "v1"),
		"etcdscope ls -o json --endpoints=a:1,b:2 --kms -- --reveal":        store.Newest().Etcdscope("ls", "--reveal").With("-o", "json"),
		"etcdscope get '/a b' --endpoints=a:1,b:2 --revision=7":             store.At(7).Without("kms").Etcdscope("get", "/a b"),
		"etcdscope evidence create x '--file=my db' --kms":                  store.File("my db").Etcdscope("evidence create", "x"),
		"etcdscope diff --before-revision 3 --endpoints=a:1,b:2 --kms":      store.Newest().Diff(store.At(3)),
		"etcdscope diff old.db --file=new.db --kms":                         store.File("new.db").Diff(store.File("old.db")),
	} {
		if got.String() != want {
			t.Errorf("%s\nwant %s", got, want)
		}
	}
}

func TestASavedCommandIsOneLine(t *testing.T) {
	var line command.Line
	if err := line.UnmarshalText([]byte("true\nfalse")); err == nil {
		t.Errorf("took %q", line)
	}
}
