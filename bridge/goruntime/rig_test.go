//go:build !spanmark_off

package goruntime

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// A program samples nothing, and exports what it keeps.
type program struct {
	t       *testing.T
	rec     *bridge.Recorder
	monitor *Monitor
	backend *recordertest.Backend
}

func startProgram(t *testing.T, recorder []bridge.Option, options ...Option) *program {
	p := &program{t: t, backend: new(recordertest.Backend)}
	p.rec = recordingtest.NewRecorder(t, append([]bridge.Option{
		bridge.WithOTLP(p.backend), bridge.WithSampler(sdktrace.NeverSample()),
		bridge.WithFlightMode(bridge.FlightMode{PerSecond: 1000}),
	}, recorder...)...)
	p.monitor = Start(p.rec, options...)
	t.Cleanup(p.monitor.Stop)
	if err := p.monitor.Err(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *program) span(ctx context.Context, name string, work func(context.Context), o ...trace.SpanStartOption) {
	ctx, span := p.rec.TracerProvider().Tracer("test").Start(ctx, name, o...)
	defer span.End()
	work(ctx)
}

// kept runs a request, and keeps its trace.
func (p *program) kept(name string, work func(context.Context)) {
	p.span(p.t.Context(), name, func(ctx context.Context) {
		work(ctx)
		p.rec.Keep(ctx)
	})
}

// setBudget sets the time that is left for readings.
func (p *program) setBudget(left time.Duration) {
	e := p.explainer()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.budget.left = left
}

func (p *program) exported() spanList {
	p.t.Helper()
	for range 2 { // The first pass keeps the holders of locks.
		p.setBudget(budgetBurst) // On a slow machine the earlier readings have used it up.
		if err := p.rec.ForceFlush(p.t.Context()); err != nil {
			p.t.Fatal(err)
		}
	}
	return spanList{p.t, p.backend.Spans()}
}

type spanList struct {
	t   *testing.T
	all []spantest.Span
}

func (l spanList) one(name string) spantest.Span {
	l.t.Helper()
	found := spantest.Named(l.all, name)
	if len(found) != 1 {
		l.t.Fatalf("%d spans are named %q, among %d", len(found), name, len(l.all))
	}
	return found[0]
}

// waits is allWaits without the brief ones for a lock inside a call of the recorder. On a busy
// machine the holder of such a lock can lose its processor for milliseconds.
func (l spanList) waits(parent spantest.Span, reasons ...string) []spantest.Span {
	return slices.DeleteFunc(l.allWaits(parent, reasons...), func(wait spantest.Span) bool {
		isInRecorder := strings.Contains(wait.Attr(marker.KeyStack), "spanmark/bridge.")
		return isInRecorder && wait.Attr(marker.KeyWait) == "lock" && durationOf(wait) < pause
	})
}

// allWaits returns those under a span that have one of the reasons, in order.
func (l spanList) allWaits(parent spantest.Span, reasons ...string) (waits []spantest.Span) {
	for _, s := range l.all {
		if s.ParentSpanID() == parent.SpanID() && slices.Contains(reasons, s.Attr(marker.KeyWait)) {
			waits = append(waits, s)
		}
	}
	slices.SortFunc(waits, func(a, b spantest.Span) int { return int(a.StartTimestamp() - b.StartTimestamp()) })
	return waits
}

// blocking are the reasons that do not depend on how busy the machine is.
var blocking = []string{"lock", "channel", "select", "sync", "network", "sleep", "other"}

func (l spanList) waitNames(parent string) (names []string) {
	l.t.Helper()
	for _, w := range l.waits(l.one(parent), blocking...) {
		if w.Attr(marker.KeyWaitBackground) == "true" {
			names = append(names, w.Name()+", in the background")
		} else {
			names = append(names, w.Name())
		}
	}
	return names
}

// waited adds up a span's long and short waits for some reasons.
func (l spanList) waited(parent spantest.Span, reasons ...string) (sum time.Duration) {
	for _, w := range l.allWaits(parent, reasons...) {
		sum += durationOf(w)
	}
	for _, e := range recordingtest.Events([]spantest.Span{parent}, marker.TypeShortWaits) {
		for _, reason := range reasons {
			sum += time.Duration(number(e.Attributes(), marker.ShortWaitsKey(reason)))
		}
	}
	return sum
}

// sampled adds up the weights of a span's samples whose stacks have some text.
func sampled(s spantest.Span, text string) (sum time.Duration) {
	for _, e := range recordingtest.Events([]spantest.Span{s}, marker.TypeSample) {
		if strings.Contains(spantest.Attr(e.Attributes(), marker.KeyStack), text) {
			sum += time.Duration(number(e.Attributes(), marker.KeySampleWeight))
		}
	}
	return sum
}

func number(attributes pcommon.Map, key string) int64 {
	n, _ := strconv.ParseInt(spantest.Attr(attributes, key), 10, 64)
	return n
}

func durationOf(s spantest.Span) time.Duration {
	return time.Duration(s.EndTimestamp() - s.StartTimestamp())
}

// linksOf returns the span that a wait links to in each role.
func linksOf(wait spantest.Span) map[string]pcommon.SpanID {
	links := map[string]pcommon.SpanID{}
	for _, link := range wait.Links().All() {
		links[spantest.Attr(link.Attributes(), marker.KeyWaitLink)] = link.SpanID()
	}
	return links
}

// pause is long beside all that a busy machine adds to a step.
const pause = 150 * time.Millisecond

// spin computes, whatever the clock says, for about a millisecond a round.
//
//go:noinline
func spin(rounds int) {
	var x uint64
	for range rounds * 1_000_000 {
		x = x*6364136223846793005 + 1
	}
	spun.Store(x)
}

var spun atomic.Uint64
