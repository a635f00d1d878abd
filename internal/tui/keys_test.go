package tui

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestGoTo(t *testing.T) {
	u := sit(t, 80, 24, sample(t))
	for _, from := range []string{"", "2", "?", "enter enter", "v", ":nothing enter", "/zzz enter"} {
		u.types("1 "+from+" :widgets enter").sees("k3/w1", "k3/w4")
	}
	for typed, title := range map[string]string{
		"cm": "configmaps", "Widget": "widgets.k3", "deploy": "deployments.apps", "gizm": "gizmos.legacy", "gizm tab": "gizmos.legacy",
		"po": "pods", "all": "all keys", "/registry/namespaces/shop": "shop",
	} {
		u.types(":" + typed + " enter").sees("resources › " + title)
	}
}

func TestKeysTypedAheadActOnTheRowsThatTheyAreMeantFor(t *testing.T) {
	sit(t, 80, 24, sample(t)).burst(":crontabs enter /tab-11 enter enter").settle().sees("name: crontab-11")
}

func TestMoving(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":crontabs enter")
	u.types("j down").sees(" 3/12 ").types("k").sees(" 2/12 ").types("G").sees(" 12/12 ").types("g k").sees(" 1/12 ")
	u.send(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
	u.sees(" 4/12 ").types("pgdown pgdown").sees(" 12/12 ")
	u.types("enter esc").sees(" 12/12 ").types("esc").sees("gizmos")
}

func TestFilter(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":crontabs enter")
	u.types("/V1ALPHA1 enter").sees(" 1/7 ")
	u.types("/stale space !ops/ enter").sees("shop/").misses("ops/c")
	u.types("/tab-11 enter").sees(" 1/1 ").types("esc").sees("▸ops/crontab-11", "/12 ")
	u.types("/nothing enter enter c y").sees("nothing matches")
}

func TestSortAndSelectionOutliveAReading(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":cm enter s s s s s").sees("SIZE↓", "▸shop/dashboards")
	u.types("S G").sees("SIZE↑", "▸shop/dashboards").types("ctrl+r").sees("SIZE↑", "▸shop/dashboards")
}

func TestSearchFindsWhatWrapsAcrossLines(t *testing.T) {
	sit(t, 40, 24, sample(t)).types(":/registry/edge.example.com/tunings/ops/invalid enter /92dd5d1c-4845-43ea-879c-66aca2cf0c02 enter").sees("match 1/", "▸    uid")
}

func TestSearchInALargeValue(t *testing.T) {
	sit(t, 80, 24, sample(t)).types(":cm space dashboards enter enter /d enter N").sees("match ", "uid: ").fillsTerminal()
}

func TestCopy(t *testing.T) {
	u := sit(t, 80, 24, sample(t))
	for keys, want := range map[string]string{
		":widgets enter":     "/registry/k3.example.com/widgets/k3/w1",
		"2":                  "etcdscope audit gizmos.legacy.example.com --demo",
		"4 /payment enter":   "etcdscope get /registry/configmaps/shop/payment-gateway --export --demo",
		":backups enter v n": "kubectl ",
	} {
		if got := u.types(keys).copies(); !strings.HasPrefix(got, want) {
			t.Errorf("after %q, c copies %q, want %q", keys, got, want)
		}
	}
}

func TestSaveNeverReplacesAFile(t *testing.T) {
	u := sit(t, 80, 24, sample(t))
	t.Chdir(t.TempDir())
	u.types(":crontabs enter /tab-11 enter ctrl+s").sees("saved etcdscope-crontabs.example.com.txt")
	u.types("esc ctrl+s").sees("saved etcdscope-crontabs.example.com-2.txt")
	first := string(testkit.Read(t, "etcdscope-crontabs.example.com.txt"))
	if !strings.Contains(first, "ops/crontab-11") || strings.Contains(first, "crontab-3") {
		t.Errorf("the filtered list was saved as:\n%s", first)
	}
	if info, err := os.Stat("etcdscope-crontabs.example.com.txt"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("saved as %v, %v", info, err)
	}
}

// canaries are the start of each Secret's value: as text, in base64 and in hex.
var canaries = []string{"CANARY", "Q0FOQVJZ", "43 41 4e"}

func TestSecretsAreHiddenUntilAskedFor(t *testing.T) {
	stores := withKeys(t, sample(t))
	t.Chdir(t.TempDir())
	u := sit(t, 200, 200, stores)
	for _, object := range []string{":secrets space plain-0", ":secrets space applied", ":secrets space !plain space !applied", ":tokens"} {
		u.types(object + " enter enter m")
		for range 5 {
			u.types("tab ctrl+s").misses(canaries...)
			u.types("/CANARY").sees("no match").types("esc")
			if strings.Contains(u.copies(), "CANARY") {
				t.Errorf("c copies %q", u.clipboard)
			}
		}
	}
	saved, err := filepath.Glob("*")
	if err != nil || len(saved) != 20 {
		t.Fatalf("saved %v, %v", saved, err)
	}
	for _, name := range saved {
		for _, canary := range canaries {
			if strings.Contains(string(testkit.Read(t, name)), canary) {
				t.Errorf("%s holds a Secret's value", name)
			}
		}
	}
}

func TestRevealEndsOnLeaving(t *testing.T) {
	u := sit(t, 80, 24, sample(t)).types(":secrets space plain-0 enter enter")
	u.types("x").sees("REVEALED", "password: CANARY-plain-0")
	u.burst("x").misses("CANARY", "REVEALED").settle()
	u.types("x ? esc").sees("<hidden>").misses("CANARY")
	u.types("x esc enter").sees("<hidden>").misses("CANARY")
	u.burst("x x").settle().misses("CANARY")
	u.types("shift+tab shift+tab").misses("6b 38 73").types("x").sees("6b 38 73")
}

func TestTheBytesOfASealedValueAreHidden(t *testing.T) {
	sit(t, 80, 24, sample(t)).types(":tokens enter enter shift+tab").misses("k8s:enc").types("x").sees("k8s:enc")
}

func TestDrawsAndQuitsWhileTheStoreOpens(t *testing.T) {
	u := arrive(t, 80, 24, func(ctx context.Context) (Stores, error) {
		<-ctx.Done()
		return Stores{}, ctx.Err()
	})
	u.sees("opening the store", "READ-ONLY").burst("j enter ctrl+r 3 ctrl+s / ctrl+c").until("the end", func() bool { return u.quit })
	if u.fatal != nil {
		t.Errorf("quitting ended with %v", u.fatal)
	}
}

func TestAStoreThatCannotBeOpenedEndsIt(t *testing.T) {
	cause := errors.New("no such file")
	u := arrive(t, 80, 24, func(context.Context) (Stores, error) { return Stores{}, cause })
	if u.until("the end", func() bool { return u.quit }); !errors.Is(u.fatal, cause) {
		t.Errorf("ended with %v", u.fatal)
	}
}

func TestAScanCanBeCancelled(t *testing.T) {
	stores := sample(t)
	u := arrive(t, 80, 24, func(context.Context) (Stores, error) { return stores, nil })
	u.until("the scan", u.scanning.busy).burst("esc").settle().sees("cancelled", "ctrl-r").misses("gizmos")
	u.types("ctrl+r").sees("gizmos").misses("OLD")
	u.burst("ctrl+r esc").settle().sees("gizmos", "OLD", "cancelled")
}
