package tui

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/source/file"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// user drives the model as Bubble Tea does, and looks at what it draws.
type user struct {
	testing.TB
	*model
	messages  chan tea.Msg
	clipboard string
	quit      bool
}

func sit(t testing.TB, width, height int, stores Stores) *user {
	u := arrive(t, width, height, func(context.Context) (Stores, error) { return stores, nil })
	return u.settle()
}

// arrive starts the interface, and does not wait for it.
func arrive(t testing.TB, width, height int, open func(context.Context) (Stores, error)) *user {
	u := &user{TB: t, model: newModel(t.Context(), open), messages: make(chan tea.Msg)}
	t.Cleanup(u.close)
	u.run(u.Init())
	u.send(tea.WindowSizeMsg{Width: width, Height: height})
	return u
}

func (u *user) run(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		select {
		case u.messages <- cmd():
		case <-u.ctx.Done():
		}
	}()
}

func (u *user) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.BatchMsg:
		for _, cmd := range msg {
			u.run(cmd)
		}
	case tea.QuitMsg:
		u.quit = true
	default:
		if reflect.TypeOf(msg) == reflect.TypeOf(tea.SetClipboard("")()) {
			u.clipboard = fmt.Sprint(msg)
		}
		_, cmd := u.Update(msg)
		u.run(cmd)
		u.View()
	}
}

func (u *user) until(what string, holds func() bool) *user {
	u.Helper()
	for timeout := time.After(2 * time.Minute); !holds(); {
		select {
		case msg := <-u.messages:
			u.send(msg)
		case <-timeout:
			u.Fatalf("waited in vain for %s:\n%s", what, u.screen())
		}
	}
	return u
}

func (u *user) settle() *user { return u.until("the jobs to end", func() bool { return !u.busy() }) }

func (u *user) await(text string) *user {
	u.Helper()
	return u.until(text, func() bool { return strings.Contains(u.screen(), text) })
}

var namedKeys = map[string]tea.KeyPressMsg{
	"enter": {Code: tea.KeyEnter}, "esc": {Code: tea.KeyEscape}, "tab": {Code: tea.KeyTab}, "shift+tab": {Code: tea.KeyTab, Mod: tea.ModShift},
	"down": {Code: tea.KeyDown}, "backspace": {Code: tea.KeyBackspace}, "pgdown": {Code: tea.KeyPgDown}, "space": {Code: tea.KeySpace, Text: " "},
	"ctrl+r": {Code: 'r', Mod: tea.ModCtrl}, "ctrl+s": {Code: 's', Mod: tea.ModCtrl}, "ctrl+c": {Code: 'c', Mod: tea.ModCtrl},
}

// burst types named keys and runs of characters, without waiting for any job.
func (u *user) burst(keys string) *user {
	for word := range strings.FieldsSeq(keys) {
		if key, named := namedKeys[word]; named {
			u.send(key)
			continue
		}
		for _, r := range word {
			u.send(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return u
}

// types waits after each word.
func (u *user) types(keys string) *user {
	for word := range strings.FieldsSeq(keys) {
		u.burst(word).settle()
	}
	return u
}

func (u *user) screen() string {
	var text strings.Builder
	for l := range strings.Lines(ansi.Strip(u.View().Content)) {
		text.WriteString(strings.TrimRight(l, " \n") + "\n")
	}
	return text.String()
}

func (u *user) sees(texts ...string) *user {
	u.Helper()
	for _, text := range texts {
		if !strings.Contains(u.screen(), text) {
			u.Fatalf("%q is not on the screen:\n%s", text, u.screen())
		}
	}
	return u
}

func (u *user) misses(texts ...string) *user {
	u.Helper()
	for _, text := range texts {
		if strings.Contains(u.screen(), text) {
			u.Fatalf("%q is on the screen:\n%s", text, u.screen())
		}
	}
	return u
}

// copies presses c, and returns what that puts on the clipboard.
func (u *user) copies() string {
	u.clipboard = ""
	u.burst("c").until("the clipboard", func() bool { return u.clipboard != "" })
	return u.clipboard
}

// golden compares with a file, which UPDATE=1 rewrites.
func golden(t *testing.T, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testkit.Check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(testkit.Read(t, path)), got); diff != "" {
		t.Errorf("%s differs; UPDATE=1 rewrites it (-want +got):\n%s", path, diff)
	}
}

func openFile(t testing.TB, name, path string) source.Store {
	in, err := os.Open(path)
	testkit.Check(t, err)
	defer in.Close()
	store, err := file.Read(t.Context(), name, in)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return store
}

// sample is what --demo opens.
func sample(t testing.TB) Stores {
	demo := command.Store{{Name: "demo", Role: command.Where}}
	return Stores{
		Now:    cluster.Target{Store: openFile(t, "demo-after.db", testkit.After(t)), Flags: demo},
		Before: &cluster.Target{Store: openFile(t, "demo-before.db", testkit.Before(t)), Flags: demo},
	}
}

func withKeys(t testing.TB, stores Stores) Stores {
	keys, err := crypt.Load(testkit.Path("upgrade/encryption.json"))
	testkit.Check(t, err)
	stores.Now.Keys = keys
	return stores
}

func awkward(t testing.TB, name string) Stores {
	return Stores{Now: cluster.Target{Store: openFile(t, name+".db", testkit.Path("awkward/"+name+".db.unpack.gz"))}}
}
