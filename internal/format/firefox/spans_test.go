package firefox_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format/firefox"
	"github.com/spanmark/spanmark/internal/testkit/maptest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func mapProfile(t *testing.T, r io.Reader, keepAll bool) maptest.Result {
	t.Helper()
	return maptest.Map(t, "firefox", firefox.Read, r, keepAll)
}

func mapFixture(t *testing.T, keepAll bool) maptest.Result {
	t.Helper()
	return mapProfile(t, bytes.NewReader(fixture(t, rawFixture)), keepAll)
}

// millis returns a span's times since the fixture's origin.
func millis(s spantest.Span) [2]float64 {
	return [2]float64{float64(int64(s.StartTimestamp())-origin) / 1e6, float64(int64(s.EndTimestamp())-origin) / 1e6}
}

func wantAttrs(t *testing.T, s spantest.Span, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got := s.Attr(key); got != value {
			t.Errorf("%s: %s = %q, want %q", s.Name(), key, got, value)
		}
	}
}

func wantOutline(t *testing.T, r maptest.Result, root string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, r.Outline(r.One(root))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantLink(t *testing.T, from, to spantest.Span, kind string) {
	t.Helper()
	if from.Links().Len() != 1 {
		t.Fatalf("%s has %d links, want 1", from.Name(), from.Links().Len())
	}
	l := from.Links().At(0)
	if l.TraceID() != to.TraceID() || l.SpanID() != to.SpanID() ||
		spantest.Attr(l.Attributes(), "firefox.link") != kind {
		t.Errorf("%s does not link to %s as %s", from.Name(), to.Name(), kind)
	}
}

func TestRawAndProcessedGiveTheSameSpans(t *testing.T) {
	for _, keepAll := range []bool{false, true} {
		processed := mapProfile(t, bytes.NewReader(fixture(t, processedFixture)), keepAll)
		if raw := mapFixture(t, keepAll); raw.JSON() != processed.JSON() {
			t.Errorf("keepAll %v (-raw +processed):\n%s", keepAll, cmp.Diff(raw.JSON(), processed.JSON()))
		}
	}
}

func TestRequestIsOneClientSpanWithPhases(t *testing.T) {
	r := mapFixture(t, false)
	s := r.One("GET /cart")
	if s.Kind() != ptrace.SpanKindClient || s.Status().Code() != ptrace.StatusCodeUnset ||
		s.Service() != "Firefox Web Content" || millis(s) != [2]float64{1010, 1030} {
		t.Errorf("got kind %v, status %v, service %q, times %v", s.Kind(), s.Status().Code(), s.Service(), millis(s))
	}
	wantAttrs(t, s, map[string]string{
		"http.request.method": "GET", "http.response.status_code": "200", "http.response.body.size": "512",
		"server.address": "shop.test", "server.port": "443", "network.protocol.version": "2", marker.KeyWindow: "7",
		"firefox.request.cache": "Missed", // Only the parent process knows this.
	})
	got := map[string][2]float64{}
	for _, phase := range r.Children(s) {
		got[phase.Name()] = millis(phase)
	}
	want := map[string][2]float64{
		"HTTP queue": {1010, 1012}, "DNS lookup": {1012, 1014}, "TCP connect": {1014, 1016},
		"TLS handshake": {1016, 1019},
		"HTTP wait":     {1020, 1026}, "HTTP download": {1026, 1028}, "HTTP deliver": {1028, 1030},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("phases (-want +got):\n%s", diff)
	}
	if n := len(spantest.Named(mapFixture(t, true).Spans, "GET /cart")); n != 2 {
		t.Errorf("keeping all gives %d records of the request, want both", n)
	}
}

func TestOutcomesOfRequests(t *testing.T) {
	r := mapFixture(t, false)
	for name, tc := range map[string]struct {
		status ptrace.StatusCode
		attrs  map[string]string
	}{
		"GET /old": {ptrace.StatusCodeUnset, map[string]string{"http.response.status_code": "302", "error.type": ""}},
		"GET /gone": {ptrace.StatusCodeError, map[string]string{
			"error.type": "404", "http.request.resend_count": "1",
		}},
		"POST /pay": {ptrace.StatusCodeError, map[string]string{
			"error.type": "NS_ERROR_CONNECTION_REFUSED", "server.port": "8080",
		}},
		"GET /abort": {ptrace.StatusCodeUnset, map[string]string{"firefox.request.canceled": "true"}},
		"GET /hang":  {ptrace.StatusCodeUnset, map[string]string{marker.KeyUnfinished: "true"}},
		"GET /early": {ptrace.StatusCodeUnset, map[string]string{marker.KeyStartUnknown: "true"}},
	} {
		s := r.One(name)
		if s.Status().Code() != tc.status {
			t.Errorf("%s has status %v, want %v", name, s.Status().Code(), tc.status)
		}
		wantAttrs(t, s, tc.attrs)
	}
	wantLink(t, r.One("GET /gone"), r.One("GET /old"), "redirect")
}

func TestPageWorkNestsUnderReadableNames(t *testing.T) {
	r := mapFixture(t, false)
	wantOutline(t, r, "checkout", "checkout", "  click event", "    * clicked", "    Layout")
	wantOutline(t, r, "DocumentLoad", "DocumentLoad")
	stack := r.One("Layout").Attr(marker.KeyStack)
	if !strings.HasPrefix(stack, "onClick\n\thttps://shop.test/app.js:12\n") {
		t.Errorf("got stack %q", stack)
	}
	wantAttrs(t, r.One("Startup"), map[string]string{marker.KeyStartUnknown: "true"})
}

func TestMeasureBelowTheClocksResolutionSaysSo(t *testing.T) {
	s := mapProfile(t, bytes.NewReader(edited(t, rawFixture, "98.5, 110.5", "98.5, 98.5")), false).One("checkout")
	if s.EndTimestamp()-s.StartTimestamp() != 1 || s.Attr("firefox.below_resolution") != "true" {
		t.Errorf("got times %v and attributes %v", millis(s), s.Attributes().AsRaw())
	}
}

func TestCollectionIsOneTree(t *testing.T) {
	r := mapFixture(t, false)
	wantOutline(t, r, "GC major",
		"GC major", "  GC slice", "    GC minor (opens major)", "  GC minor (between slices)", "  GC slice")
	wantAttrs(t, r.One("GC minor"), map[string]string{
		"firefox.gc.role": "alone", "firefox.gc.nursery.phase.Total": "1000000",
	})
	major := r.One("GC major")
	wantAttrs(t, major, map[string]string{
		"firefox.gc.total_time": "16000000", "firefox.gc.total.mark": "9500000",
		"firefox.gc.phase.mark": "", "firefox.gc.mmu_20ms": "0.4",
		"firefox.gc.major_gc_number": "4", // Firefox writes this key twice.
	})
	children := r.Children(major)
	wantAttrs(t, children[0], map[string]string{
		"firefox.gc.budget": "5000000", "firefox.gc.pause": "12000000",
		"firefox.gc.phase.evict_nursery_for_major_gc": "2007000", "firefox.gc.phase.mark.mark_roots": "1001000",
	})
	wantAttrs(t, children[2], map[string]string{"firefox.gc.budget": "", "firefox.gc.budget_description": "unlimited"})
}

func TestMessagesAndFlowsAreLinksWhenKept(t *testing.T) {
	r := mapFixture(t, true)
	send, receive := r.One("send PBrowser::Msg_Click"), r.One("receive PBrowser::Msg_Click")
	wantLink(t, receive, send, "ipc")
	if send.Kind() != ptrace.SpanKindProducer || receive.Kind() != ptrace.SpanKindConsumer ||
		millis(receive) != [2]float64{1200, 1205} {
		t.Errorf("got kinds %v and %v, and times %v", send.Kind(), receive.Kind(), millis(receive))
	}
	wantAttrs(t, receive, map[string]string{"firefox.ipc.transfer_ended": fmt.Sprint(origin + 1202e6)})

	wantLink(t, r.One("Run"), r.One("Dispatch"), "flow")
	if r.One("Dispatch again").Links().Len() != 0 {
		t.Error("a flow id that is used again links to the flow that ended")
	}
}

func TestDefaultRulesDropPrivateDataAndCountIt(t *testing.T) {
	if all := mapFixture(t, true).JSON(); strings.Count(all, "secret") < 8 {
		t.Fatal("the fixture's secrets are missing even when all is kept")
	}
	r := mapFixture(t, false)
	if text := r.JSON(); strings.Contains(text, "secret") {
		i := strings.Index(text, "secret")
		t.Errorf("a secret is left: %s", text[i-80:i+20])
	}
	want := map[string]int{
		"private browsing": 1, "telemetry": 1, "preferences": 1, "duplicate requests": 1, "flows": 3, "ipc": 2,
	}
	if diff := cmp.Diff(want, r.Dropped()); diff != "" {
		t.Errorf("dropped (-want +got):\n%s", diff)
	}
}

func TestPrivateProcessIsDroppedWhole(t *testing.T) {
	data := edited(t, rawFixture, `"processType": "tab",`,
		`"processType": "tab", "eTLD+1": "https://secret.test", "isPrivateBrowsing": true,`)
	r := mapProfile(t, bytes.NewReader(data), false)
	ofAChild := func(s spantest.Span) bool { return s.Service() != "Firefox Parent Process" }
	if slices.ContainsFunc(r.Spans, ofAChild) || strings.Contains(r.JSON(), "secret") {
		t.Errorf("something of the private process is left: %s", r.JSON())
	}
}
