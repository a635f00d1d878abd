package tui

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/dump"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// tour leads to each screen of the sample cluster.
var tour = map[string]string{
	"overview":       "",
	"overview-end":   "G",
	"prompt":         ":cron",
	"resource":       ":crontabs enter",
	"resource-typo":  ":widgetz enter",
	"sorted":         ":crontabs enter s s /shop enter",
	"object":         ":widgets enter enter",
	"object-pruned":  ":tunings space nulls enter enter",
	"object-served":  ":widgets enter enter tab tab",
	"object-broken":  "enter enter",
	"object-text":    ":cm space odd-text enter y",
	"object-search":  ":widgets enter y m /f:spec enter",
	"object-history": ":cm space feature-flags enter enter tab tab",
	"object-hex":     ":widgets space w4 enter enter shift+tab shift+tab",
	"secret":         ":secrets space plain-0 enter enter",
	"secret-sealed":  ":secrets space sealed enter enter",
	"migration":      ":crontabs enter v",
	"findings":       "2",
	"finding":        "2 enter",
	"space":          "3",
	"space-objects":  "3 enter enter",
	"deleted":        "4",
	"deleted-object": "4 /payment enter enter",
	"encryption":     "5",
	"encryption-key": "5 enter",
	"lost":           "6",
	"lost-object":    "6 enter enter",
	"pods":           ":pods enter",
	"pods-wide":      ":pods enter w",
	"namespace":      ":ns space shop enter enter",
	"owned":          ":rs space shop/cart enter enter",
	"describe":       ":deploy space shop/cart enter d",
	"grep":           ":grep space cart enter",
	"changes":        "6 a",
	"change":         ":changes space lost enter enter",
	"help":           "?",
}

func TestScreens(t *testing.T) {
	stores := sample(t)
	for name, keys := range tour {
		t.Run(name, func(t *testing.T) {
			u := sit(t, 80, 24, stores).types(keys)
			golden(t, "testdata/"+name+".txt", u.screen())
			for _, size := range []tea.WindowSizeMsg{{Width: 200, Height: 50}, {Width: leastWidth, Height: leastHeight}, {Width: 119, Height: 13}} {
				u.send(size)
				u.settle().fillsTerminal()
			}
		})
	}
}

func TestSideBySide(t *testing.T) {
	golden(t, "testdata/wide.txt", sit(t, 130, 34, sample(t)).types(tour["object-pruned"]).screen())
}

func TestDamagedStore(t *testing.T) {
	u := sit(t, 80, 24, awkward(t, "zeroed-leaf")).sees("DAMAGED").misses("complete ")
	golden(t, "testdata/damaged.txt", u.screen())
}

// Every section, and every tab of whatever is worst, opens on stores with odd keys and values.
func TestAwkwardStores(t *testing.T) {
	for _, name := range []string{"invalid-utf8-key", "json-cut", "empty-value", "corrupt-crd", "protobuf-cut", "unknown-kind", "kms-v2", "openshift"} {
		t.Run(name, func(t *testing.T) {
			u := sit(t, 80, 24, awkward(t, name))
			for key := range strings.FieldsSeq("v 1 enter enter tab tab tab tab x 2 enter enter 3 enter enter enter 4 enter 5 enter enter 6 :all enter G enter tab tab esc d :ns enter enter d esc o :pods enter w :grep space a enter") {
				u.types(key).fillsTerminal()
			}
		})
	}
}

func TestASourceOfObjectsClaimsNoBytes(t *testing.T) {
	const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "CANARY"}}`
	store, err := dump.Read(t.Context(), "dump.json", func(visit func(string, io.Reader) error) error {
		return visit("", strings.NewReader(secret))
	})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	u := sit(t, 80, 24, Stores{Now: cluster.Target{Store: store}}).sees("dump.json · objects")
	u.types("enter enter tab").sees("[as shown]", "password").misses("stored", "CANARY", "Q0FOQVJZ")
	u.types(":pods enter").sees("shows no object")
	for key := range strings.FieldsSeq("3 4 5 7") {
		u.types(key).sees("needs etcd").fillsTerminal()
	}
}

func TestTinyTerminal(t *testing.T) {
	u := sit(t, 20, 5, sample(t)).types("enter enter").sees("needs 40×12")
	u.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	u.settle().sees("gizmo-1")
}

var ownTones = regexp.MustCompile("\x1b\\[[0-9;]*m")

// fillsTerminal wants every row as wide as the terminal, with no control character but our own colours.
func (u *user) fillsTerminal() {
	u.Helper()
	rows := strings.Split(ownTones.ReplaceAllString(u.View().Content, ""), "\n")
	if len(rows) != u.height {
		u.Fatalf("%d rows in a terminal of %d:\n%s", len(rows), u.height, u.screen())
	}
	for _, row := range rows {
		if ansi.StringWidth(row) != u.width || strings.ContainsFunc(row, unicode.IsControl) {
			u.Fatalf("%q does not fill %d columns with text:\n%s", row, u.width, u.screen())
		}
	}
}
