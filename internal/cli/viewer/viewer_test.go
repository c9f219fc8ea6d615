package viewer_test

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/spanmark/spanmark/internal/cli/viewer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, opt viewer.Options) *viewer.Server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p")
	if err := os.WriteFile(path, []byte("the profile"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := viewer.Serve([]string{path}, opt)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

type answer struct {
	status        int
	allowed, body string
}

func ask(t *testing.T, method, address, origin string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	if req.Close = true; origin != "" {
		req.Header.Set("Origin", origin)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp.StatusCode, resp.Header.Get("Access-Control-Allow-Origin"), string(body)}
}

func TestOnlyTheViewerReadsTheProfile(t *testing.T) {
	s := serve(t, viewer.Options{})
	root := s.URL(0)[:strings.Index(s.URL(0)[len("http://"):], "/")+len("http://")]
	for _, c := range []struct {
		method, address, origin string
		status                  int
	}{
		{http.MethodGet, root + "/", viewer.DefaultURL, http.StatusNotFound},
		{http.MethodGet, root + "/profile.json.gz", viewer.DefaultURL, http.StatusNotFound},
		{http.MethodGet, s.URL(0), viewer.DefaultURL + ".example", http.StatusForbidden},
		{http.MethodGet, s.URL(0), "null", http.StatusForbidden},
		{http.MethodPost, s.URL(0), viewer.DefaultURL, http.StatusMethodNotAllowed},
		{http.MethodOptions, s.URL(0), viewer.DefaultURL, http.StatusNoContent},
		{http.MethodHead, s.URL(0), viewer.DefaultURL, http.StatusOK},
	} {
		if got := ask(t, c.method, c.address, c.origin); got.status != c.status || got.body == "the profile" {
			t.Errorf("%v: %v", c, got)
		}
	}
	select {
	case <-s.Fetched():
		t.Error("the profile counts as fetched")
	default:
	}
	for _, origin := range []string{viewer.DefaultURL, ""} {
		want := answer{200, viewer.DefaultURL, "the profile"}
		if got := ask(t, http.MethodGet, s.URL(0), origin); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	<-s.Fetched()
}

func TestEachServerHasItsOwnPathOnLoopback(t *testing.T) {
	a, _ := url.Parse(serve(t, viewer.Options{}).URL(0))
	b, _ := url.Parse(serve(t, viewer.Options{Addr: ":0"}).URL(0))
	onLoopback := a.Hostname() == "127.0.0.1" && b.Hostname() == "127.0.0.1"
	if a.Path == b.Path || len(filepath.Dir(a.Path)) < 26 || !onLoopback {
		t.Error(a, b)
	}
}

func TestASelfHostedViewer(t *testing.T) {
	for address, origin := range map[string]string{
		"http://localhost:4242/":             "http://localhost:4242",
		"HTTPS://Tools.Example:443/profiler": "https://tools.example",
		"http://[::1]:8080":                  "http://[::1]:8080",
	} {
		s := serve(t, viewer.Options{Viewer: address})
		if got := ask(t, http.MethodGet, s.URL(0), origin); got.allowed != origin || got.status != http.StatusOK {
			t.Errorf("%s: %v", address, got)
		}
		encoded := strings.NewReplacer(":", "%3A", "/", "%2F").Replace(s.URL(0))
		if want := strings.TrimSuffix(address, "/") + "/from-url/" + encoded + "/marker-chart/"; s.Link(0) != want {
			t.Errorf("link %s, want %s", s.Link(0), want)
		}
	}
}

func TestBadViewersAreRefused(t *testing.T) {
	for _, address := range []string{
		"localhost:4242", "javascript:alert(1)", "file:///viewer",
		"http://", "http://a/?b", "http://u:p@a", "-flag", "http://a\nb",
	} {
		if viewer.CheckURL(address) == nil {
			t.Errorf("%q passes", address)
		}
	}
}
