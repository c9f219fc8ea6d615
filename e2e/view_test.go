package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// viewerPage fetches a profile as the Firefox Profiler does at /from-url/.
const viewerPage = `<!doctype html><script type="module">
let result;
try {
  const response = await fetch(decodeURIComponent(location.pathname.split("/")[2]));
  const profile = await new Response(response.body.pipeThrough(new DecompressionStream("gzip"))).json();
  result = profile.threads.map((thread) => thread.name).join(", ");
} catch (error) {
  result = error.name;
}
await fetch("/result", {method: "POST", body: result});
</script>`

// A pageOrigin serves viewerPage, and takes what the page found.
type pageOrigin struct {
	*httptest.Server
	results chan string
}

func startPageOrigin(t *testing.T) pageOrigin {
	o := pageOrigin{results: make(chan string, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /from-url/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, viewerPage)
	})
	mux.HandleFunc("POST /result", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A part of it fails the test.
		o.results <- string(body)
	})
	o.Server = httptest.NewServer(mux)
	t.Cleanup(o.Close)
	return o
}

// browse opens a page of the origin in a browser that can reach only loopback.
func (o pageOrigin) browse(t *testing.T, path string) (result string) {
	// The browser's helpers may write here for a moment after it has exited.
	dir, err := os.MkdirTemp("", "chromium") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { program.Eventually(t, func() error { return os.RemoveAll(dir) }) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--remote-debugging-port=0",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + dir,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	browser := program.Start(t, exec.Command(program.Find(t, "chromium"), append(args, o.URL+path)...))
	defer browser.Stop()
	program.Eventually(t, func() error {
		if len(o.results) == 0 {
			return fmt.Errorf("the page at %s has not reported", o.URL)
		}
		return nil
	})
	return <-o.results
}

func TestViewServesOnlyTheViewersOriginInABrowser(t *testing.T) {
	viewer, stranger := startPageOrigin(t), startPageOrigin(t)
	input := writeOTLPFrames(t, slices.Values([]ptrace.Traces{tracegen.Trace(tracegen.Chain(3)...)}))
	spanmark := program.Build(t, "cmd/spanmark")
	view := program.Start(t, exec.Command(spanmark, "view", "--no-open", "--viewer", viewer.URL, input))
	view.WaitOutput("/marker-chart/")
	path, ok := strings.CutPrefix(regexp.MustCompile(`\S+/marker-chart/`).FindString(view.Output()), viewer.URL)
	if !ok {
		t.Fatal("the link does not lead to the viewer")
	}
	if got := stranger.browse(t, path); got != "TypeError" {
		t.Errorf("a page of another origin got %q", got)
	}
	if got, want := viewer.browse(t, path), "All spans, Critical path, chain"; got != want {
		t.Errorf("the viewer got %q, want %q", got, want)
	}
	view.WaitOutput("the browser has the profile")
}
