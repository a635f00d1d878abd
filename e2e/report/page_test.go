//go:build e2e

package report

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func chromium(t *testing.T, args ...string) string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return output(t, "chromium", append(flags, args...)...)
}

// The page has no script of its own, so another one frames it and reports what the browser made of it.
const observer = `<!doctype html><body><pre></pre><script>
function observe(frame) {
  const page = frame.contentDocument, light = frame.contentWindow.getComputedStyle(page.body).backgroundColor.match(/\d+/g)[0] > 127;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText, light, styled: page.styleSheets.length == 1,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    active: page.querySelectorAll("script, img, iframe, link, object, [style], [onerror], [href]:not([href^='#'])").length,
    bars: [...page.querySelectorAll(".versions rect")].filter(bar => bar.getBoundingClientRect().width > 0).length,
  });
}
</script><iframe src="/page" width="%d" onload="observe(this)"></iframe>`

type observed struct {
	Text                   string
	Light, Styled          bool
	Overflow, Active, Bars int
	requests               []string
}

func observe(t *testing.T, page string, width int, flags ...string) (got observed) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch r.URL.Path {
		case "/":
			fmt.Fprintf(w, observer, width)
		case "/page":
			fmt.Fprint(w, page)
		case "/favicon.ico":
		default:
			got.requests = append(got.requests, r.URL.Path)
		}
	}))
	dom := chromium(t, append(flags, "--dump-dom", server.URL)...)
	server.Close()
	_, result, _ := strings.Cut(dom, "<pre>")
	result, _, _ = strings.Cut(result, "</pre>")
	testkit.Check(t, json.Unmarshal([]byte(html.UnescapeString(result)), &got))
	return got
}

func TestThePageInLightAndDark(t *testing.T) {
	page := output(t, "etcdscope", "audit", "--demo", "-o", "html")
	light, dark := observe(t, page, 1200), observe(t, page, 400, "--blink-settings=preferredColorScheme=0")
	if !light.Light || dark.Light {
		t.Errorf("the background is light: %t, and in dark mode: %t", light.Light, dark.Light)
	}
	for _, got := range []observed{light, dark} {
		if !got.Styled || got.Overflow > 0 || got.Active > 0 || got.Bars < 26 || got.requests != nil {
			got.Text = ""
			t.Errorf("%+v", got)
		}
		var places []int
		for _, part := range []string{"Migration not complete", "At a glance", "storedVersions is", ".spec.backupWindow", "How the figures were obtained"} {
			places = append(places, strings.Index(got.Text, part))
		}
		if places[0] < 0 || !slices.IsSorted(places) {
			t.Errorf("the parts are at %v", places)
		}
	}
}

func TestThePagePrints(t *testing.T) {
	page := testkit.Write(t, "page.html", []byte(output(t, "etcdscope", "audit", "databases", "--demo", "-o", "html")))
	pdf := filepath.Join(t.TempDir(), "page.pdf")
	chromium(t, "--print-to-pdf="+pdf, "file://"+page)
	if sheets := len(regexp.MustCompile(`/Type /Page\b`).FindAll(testkit.Read(t, pdf), -1)); sheets < 1 || sheets > 2 {
		t.Errorf("the report on one CRD takes %d sheets", sheets)
	}
}

func TestStoredTextStaysText(t *testing.T) {
	const hostile = `<img src=asked onerror=alert(1)><iframe src=asked>"'><script>fetch('asked')`
	server := etcdtest.Start(t)
	etcdtest.Load(t, server, testkit.After(t))
	for key, value := range map[string]string{
		"/registry/example.com/crontabs/a/" + hostile: `{"apiVersion":%[1]q,"kind":"CronTab","metadata":{"name":"a"}}`,
		"/registry/example.com/crontabs/a/field":      `{"apiVersion":"example.com/v1","kind":"CronTab","metadata":{"name":"a"},%[2]q:1}`,
		"/registry/storageversionmigrations/m": `{"apiVersion":"storagemigration.k8s.io/v1beta1","kind":"StorageVersionMigration","metadata":{"name":%[2]q},
			"spec":{"resource":{"group":"example.com","resource":"crontabs"}},"status":{"conditions":[{"type":"Failed","status":"True","message":%[2]q}]}}`,
	} {
		_, err := server.Client.Put(t.Context(), key, fmt.Sprintf(value, "example.com/"+hostile, hostile))
		testkit.Check(t, err)
	}
	page := output(t, "etcdscope", "audit", "crontabs", "--endpoints", server.Endpoint, "-o", "html")
	// Each defence must hold without the other: the escaping without the policy, and the policy where markup got in.
	unguarded := strings.Replace(page, "Content-Security-Policy", "none", 1)
	if got := observe(t, unguarded, 1200); got.Active > 0 || got.requests != nil || strings.Count(got.Text, hostile) < 4 {
		t.Errorf("without the policy: %+v", got)
	}
	if got := observe(t, page+"<img src=asked>", 1200); got.Active != 1 || got.requests != nil {
		t.Errorf("with markup in the page, it asked for %v", got.requests)
	}
	if got := observe(t, unguarded+"<img src=asked>", 1200); got.requests == nil {
		t.Error("with neither defence, no request was seen")
	}
}
