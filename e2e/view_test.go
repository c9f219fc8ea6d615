package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/chromium"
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
	browser := program.Start(t, chromium.Command(t, "--remote-debugging-port=0", o.URL+path))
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
