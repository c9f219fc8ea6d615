package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/chromium"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// markupEverywhere returns two linked traces with the markup in every text that they have.
func markupEverywhere(markup string) ptrace.Traces {
	td := tracegen.Table(`
		1 0 a server 0 100 root | failed
		2 1 b client 10 90 child | failed | link 2 1 | at 50 exception
		trace 2
		1 0 a server 200 220 other`)
	for _, s := range spantest.Spans(td) {
		s.SetName(s.Name() + markup)
		s.Status().SetMessage(markup)
		s.TraceState().FromRaw(markup)
		s.Scope.Scope().SetName(markup)
		s.Resource.Resource().Attributes().PutStr("service.name", markup)
		s.Attributes().PutStr(markup, markup)
		s.Attributes().PutStr("url.full", "javascript:window.ran=1")
		s.Attributes().PutStr("steering", "a\u202eb\x1b[2J\x00c")
		s.Attributes().PutStr("long", strings.Repeat("unbroken", 100))
		for _, event := range s.Events().All() {
			event.Attributes().PutStr("exception.stacktrace", "first frame\n"+markup+"\nlast frame")
		}
		for _, link := range s.Links().All() {
			link.Attributes().PutStr("link"+markup, markup)
		}
	}
	return td
}

func TestTheReportPageShowsMarkupAsTextAndMakesNoRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the page requested %s", r.URL)
	}))
	defer server.Close()
	markup := `"'></title></style></svg></summary><script>window.ran=1</script><img src=` + server.URL +
		` onerror="window.ran=1"><meta http-equiv=refresh content="0;` + server.URL + `">&lt;{{.}}<!--`
	input := writeOTLPFrames(t, slices.Values([]ptrace.Traces{markupEverywhere(markup)}))
	path := filepath.Join(t.TempDir(), "report.html")
	report := exec.Command(program.Build(t, "cmd/spanmark"), "report", "--by", markup, "--budget", "root*=1ms",
		"-o", path, input)
	if out, err := report.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	tab := chromium.NewTab(t)
	tab.Open("file://" + path)
	holds := func(condition string) {
		t.Helper()
		program.Eventually(t, func() error {
			if !chromium.Eval[bool](tab, condition) {
				return fmt.Errorf("it is false that %s", condition)
			}
			return nil
		})
	}
	visibleText := func() string { return chromium.Eval[string](tab, "document.body.innerText") }

	tab.Click(`document.querySelector("td a")`)
	holds(`document.querySelector(":target")?.id === "trace-` + tracegen.TraceID(1).String() + `"`)
	details := []string{"first frame\n" + markup + "\nlast frame", "link" + markup, `a\u202eb\x1b[2J\x00c`}
	if strings.Contains(visibleText(), details[0]) {
		t.Error("a span's stack shows before the span is opened")
	}
	tab.Click(`document.querySelector(":target .d1 summary")`)
	holds(`document.querySelector(":target .d1 details").open`)
	for _, want := range append(details, "child"+markup, "javascript:window.ran=1") {
		if text := visibleText(); !strings.Contains(text, want) {
			t.Errorf("the page does not show %q:\n%s", want, text)
		}
	}
	tab.Click(`document.querySelector(":target .d1 .opened a")`)
	holds(`document.querySelector(":target")?.id === "trace-` + tracegen.TraceID(2).String() + `"`)

	chromium.Eval[bool](tab, `document.querySelectorAll("details").forEach(d => d.open = true)`)
	holds(`window.ran === undefined && !document.querySelector("script, img, [onerror], [http-equiv=refresh]")`)
	holds(`[...document.links].every(a => a.getAttribute("href") === a.hash && document.querySelector(a.hash))`)

	// The style is in force, in both schemes, and nothing sticks out of a phone's window.
	for scheme, background := range map[string]string{"light": "rgb(246, 247, 249)", "dark": "rgb(15, 19, 25)"} {
		features := []chromium.Params{{"name": "prefers-color-scheme", "value": scheme}}
		tab.Call("Emulation.setEmulatedMedia", chromium.Params{"features": features})
		holds(`getComputedStyle(document.body).backgroundColor === "` + background + `"`)
	}
	phone := chromium.Params{"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}
	tab.Call("Emulation.setDeviceMetricsOverride", phone)
	holds(`innerWidth === 360 && document.documentElement.scrollWidth <= 360`)

	if requests := tab.Events("Network.requestWillBeSent"); len(requests) != 1 {
		t.Errorf("want only the request for the file, got %s", requests)
	}
	complaints := []string{
		"Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening",
	}
	if got := tab.Events(complaints...); len(got) > 0 {
		t.Errorf("the browser complained: %s", got)
	}

	// Had the markup got through, the policy would have stopped it, and this test would have heard.
	chromium.Eval[bool](tab,
		`document.body.insertAdjacentHTML("beforeend", '<img src="`+server.URL+`" onerror="window.ran=1">')`)
	program.Eventually(t, func() error {
		chromium.Eval[bool](tab, "true") // Events are read during calls.
		if got := tab.Events(complaints...); len(got) < 2 {
			return fmt.Errorf("want the image and its handler refused, got %s", got)
		}
		return nil
	})
	holds(`window.ran === undefined`)
}

func TestTheDiffPageShowsMarkupAsTextAndLinksItsExamples(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"></summary><!--`
	var inputs []string
	for seed, cause := range []tracegen.Cause{tracegen.NoCause, tracegen.SlowTenant} {
		td := tracegen.Workload(uint64(seed), 1500, cause)
		for _, s := range spantest.Spans(td) {
			s.SetName(s.Name() + markup)
			if tenant := s.Attr("tenant"); tenant != "" {
				s.Attributes().PutStr("tenant", tenant+markup)
			}
		}
		inputs = append(inputs, writeOTLPFrames(t, slices.Values([]ptrace.Traces{td})))
	}
	path := filepath.Join(t.TempDir(), "diff.html")
	program.Spanmark(t, "diff", "-o", path, inputs[0], inputs[1])

	tab := chromium.NewTab(t)
	tab.Open("file://" + path)
	text := chromium.Eval[string](tab, "document.body.innerText")
	for _, want := range []string{"SELECT products" + markup, "tenant=t3" + markup} {
		if !strings.Contains(text, want) {
			t.Errorf("the page does not show %q:\n%s", want, text)
		}
	}
	for _, condition := range []string{
		`window.ran === undefined && !document.querySelector("script, img")`,
		`[...document.links].every(a => a.getAttribute("href") === a.hash && document.querySelector(a.hash))`,
		`document.querySelectorAll("p.indented a").length >= 2`,
	} {
		if !chromium.Eval[bool](tab, condition) {
			t.Errorf("it is false that %s", condition)
		}
	}
	if requests := tab.Events("Network.requestWillBeSent"); len(requests) != 1 {
		t.Errorf("want only the request for the file, got %s", requests)
	}
}
