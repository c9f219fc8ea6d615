package firefox

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/marker"
)

const (
	// keyDuplicate is on a second process's record of a request.
	keyDuplicate = "firefox.request.duplicate"
	keyCanceled  = "firefox.request.canceled"
)

var (
	requestSchema = &marker.Schema{Type: "Network", Fields: []marker.Field{
		{Key: "URI", Label: "URL", Format: marker.FormatURL},
		{Key: "responseStatus", Label: "Status", Format: marker.FormatInteger, InLabel: true},
		{Key: "count", Label: "Size", Format: marker.FormatBytes},
		{Key: "contentType", Label: "Content type", Format: marker.FormatString},
		{Key: "cache", Label: "Cache", Format: marker.FormatString},
		{Key: "RedirectURI", Label: "Redirected to", Format: marker.FormatURL},
	}}
	phaseSchema = &marker.Schema{Type: "NetworkPhase"}
)

// requestTimes are the fields that become a request's times and phases.
var requestTimes = set("startTime", "endTime", "domainLookupStart", "domainLookupEnd", "connectStart", "tcpConnectEnd",
	"secureConnectionStart", "connectEnd", "requestStart", "responseStart", "responseEnd")

// isRequestTime reports whether a field has become one of those. One that is no number stays a field.
func isRequestTime(key string, f field) bool { return f.kind == numberField && requestTimes[key] }

// A request is one process's record of a channel.
type request struct {
	*event
	track *track
	id    float64
}

type requestPhase struct {
	name       string
	start, end int64
}

// relateRequests gives each request its phases and its redirect, once: the
// parent process and the page's process both record it.
func (t *timeline) relateRequests() {
	var all []request
	for _, tr := range t.tracks {
		all = t.joinHalves(all, tr)
	}
	best := map[float64]request{}
	for _, r := range all {
		if other, ok := best[r.id]; !ok || r.rank() > other.rank() {
			best[r.id] = r
		}
	}
	// In this order a request has its own count of redirects before it passes it on.
	slices.SortStableFunc(all, func(a, b request) int { return cmp.Compare(a.start, b.start) })
	redirects := map[*event]int{}
	for _, r := range all {
		kept, ok := best[r.id]
		if ok && kept.track.pid != r.track.pid && t.textIn(kept.payload, "URI") == t.textIn(r.payload, "URI") {
			r.add(attribute.Bool(keyDuplicate, true))
			t.borrow(kept, r, "cache")
			continue
		}
		t.findPhases(r)
		next, ok := best[t.numberIn(r.payload, "redirectId")]
		if ok && next.event != r.event && redirects[next.event] == 0 {
			redirects[next.event] = redirects[r.event] + 1
			next.add(semconv.HTTPRequestResendCount(redirects[next.event]))
			t.link(next.event, r.event, redirectLink)
		}
	}
}

// rank orders the records of one request. One that saw the end is best, then
// the page's own, which covers all the time that the page waited.
func (r request) rank() (rank int) {
	if r.phase != marker.Start {
		rank += 2
	}
	if r.track.processType != "default" {
		rank++
	}
	return rank
}

// borrow gives a request a field that only its duplicate has.
func (t *timeline) borrow(r, from request, key string) {
	if _, has := t.find(r.payload, key); has {
		return
	}
	if f, ok := t.find(from.payload, key); ok {
		r.add(attribute.KeyValue{Key: attribute.Key(key), Value: t.valueOf(f)})
	}
}

// joinHalves appends a thread's requests. Each is two intervals with one id: a
// START, and then a STOP, REDIRECT or CANCEL that holds all that is known.
func (t *timeline) joinHalves(dst []request, tr *track) []request {
	starts := map[float64]*event{}
	for e := range t.ofType(tr, requestSchema) {
		if t.textIn(e.payload, "status") == "STATUS_START" {
			e.phase = marker.Start
			starts[t.numberIn(e.payload, "id")] = e
		}
	}
	for e := range t.ofType(tr, requestSchema) {
		if e.phase == marker.Start {
			continue
		}
		id := t.numberIn(e.payload, "id")
		e.phase = marker.Interval
		if first, ok := starts[id]; ok {
			first.absorbed, e.start = true, min(first.start, e.start)
			delete(starts, id)
		} else {
			e.add(attribute.Bool(marker.KeyStartUnknown, true))
		}
	}
	for e := range t.ofType(tr, requestSchema) {
		if !e.absorbed {
			dst = append(dst, request{e, tr, t.numberIn(e.payload, "id")})
		}
	}
	return dst
}

// requestSteps lists, in order, the fields at which a step of a request begins.
// It lasts until the next one that is known. Between named steps, the request is blocked.
var requestSteps = []struct{ key, name string }{
	{"domainLookupStart", "DNS lookup"},
	{"domainLookupEnd", ""},
	{"connectStart", "TCP connect"},
	{"tcpConnectEnd", ""},
	{"secureConnectionStart", "TLS handshake"},
	{"connectEnd", ""},
	{"requestStart", "HTTP wait"},
	{"responseStart", "HTTP download"},
	{"responseEnd", "HTTP deliver"},
}

// findPhases cuts a request into steps that lie within it and do not overlap.
// A connection that was opened ahead of the request is no part of it.
func (t *timeline) findPhases(r request) {
	if r.phase != marker.Interval {
		return
	}
	var phases []requestPhase
	current := requestPhase{name: "HTTP queue", start: r.start}
	advance := func(now int64, next string) {
		current.end = min(max(now, current.start), r.end)
		if current.name != "" && current.end > current.start {
			phases = append(phases, current)
		}
		current = requestPhase{name: next, start: current.end}
	}
	timed := false
	for _, step := range requestSteps {
		if now, ok := r.track.nanos(t.numberIn(r.payload, step.key)); ok {
			advance(now, step.name)
			timed = true
		}
	}
	if timed {
		advance(r.end, "")
		t.idOf(r.event)
		r.phases = phases
	}
}

// emitPhases yields the phases of the request m, if it is one, as its children.
func (t *timeline) emitPhases(m *marker.Marker, tr *track, e *event, sink format.Sink) error {
	if e.relations == nil {
		return nil
	}
	for _, p := range e.phases {
		child := marker.Marker{
			Name: p.name, Category: m.Category, Phase: marker.Interval,
			Start: t.origin + p.start, End: t.origin + p.end,
			Process: m.Process, Thread: m.Thread, Window: m.Window, Schema: phaseSchema, Parent: m.ID, Async: true,
		}
		if t.isPrivate(tr, e) {
			child.Fields = []attribute.KeyValue{attribute.Bool(keyPrivate, true)}
		}
		if err := sink.Marker(&child); err != nil {
			return err
		}
	}
	return nil
}

// fillRequest adds a request's fields, and what the HTTP conventions derive from them.
func (t *timeline) fillRequest(m *marker.Marker, e *event) {
	m.Name = "Request" // Firefox's name repeats the id and the URL.
	if e.phase == marker.Start {
		m.Key = t.textIn(e.payload, "id")
	}
	for _, f := range e.payload.fields {
		// Sanitizing leaves empty URLs.
		if key := t.words[f.key]; !isRequestTime(key, f) && (f.kind != stringField || f.from != f.to) {
			m.Fields = append(m.Fields, attribute.KeyValue{Key: attribute.Key(key), Value: t.valueOf(f)})
		}
	}
	m.Fields = appendURLParts(m.Fields, t.textIn(e.payload, "URI"))
	if version := t.textIn(e.payload, "httpVersion"); version != "" {
		// It is written as in ALPN: http/1.1, h2, h3.
		version = strings.TrimPrefix(strings.TrimPrefix(version, "http/"), "h")
		m.Fields = append(m.Fields, semconv.NetworkProtocolVersion(version))
	}

	result := t.textIn(e.payload, "requestStatus")
	switch code, _ := index(t.numberIn(e.payload, "responseStatus"), math.MaxInt16); {
	case code >= 400:
		m.Fields = append(m.Fields, semconv.ErrorTypeKey.String(strconv.Itoa(code)))
	case strings.Contains(result, "_ERROR_") && result != "NS_ERROR_PARSED_DATA_CACHED",
		result == "NS_BINDING_FAILED":
		m.Fields = append(m.Fields, semconv.ErrorTypeKey.String(result))
	case result == "NS_BINDING_ABORTED" || t.textIn(e.payload, "status") == "STATUS_CANCEL":
		m.Fields = append(m.Fields, attribute.Bool(keyCanceled, true))
	}
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443"}

func appendURLParts(dst []attribute.KeyValue, address string) []attribute.KeyValue {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return dst
	}
	dst = append(dst, semconv.ServerAddress(u.Hostname()), semconv.URLPath(cmp.Or(u.EscapedPath(), "/")))
	if port, err := strconv.Atoi(cmp.Or(u.Port(), defaultPorts[u.Scheme])); err == nil {
		dst = append(dst, semconv.ServerPort(port))
	}
	return dst
}
