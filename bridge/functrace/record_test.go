//go:build !spanmark_off

package functrace

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/bridge/functrace/internal/panicwatch"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// wantNesting compares "parent > function" for each recorded call.
func wantNesting(t *testing.T, spans []spantest.Span, want ...string) {
	t.Helper()
	names := map[pcommon.SpanID]string{}
	for _, s := range spans {
		if s.Attr(marker.KeySynthetic) == "" {
			names[s.SpanID()] = s.Name()
		}
	}
	var got []string
	for _, s := range spans {
		if s.Attr(marker.KeyType) == "function" {
			got = append(got, names[s.ParentSpanID()]+" > "+s.Name())
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("recorded calls (-want +got):\n%s", diff)
	}
}

// leaveLater makes a call last long enough for any clock to order it.
func leaveLater(call Call) {
	time.Sleep(time.Millisecond)
	call.Leave()
	time.Sleep(time.Millisecond)
}

func TestCallsNestUnderTheBoundSpan(t *testing.T) {
	reset(t)
	rec := recordingtest.NewRecorder(t)
	tracer := rec.TracerProvider().Tracer("test")
	requestCtx, request := tracer.Start(t.Context(), "request")
	queryCtx, query := tracer.Start(requestCtx, "query")

	binding := Bind(requestCtx)
	handler := Define("handler").Enter()
	leaveLater(Define("no span").EnterContext(t.Context()))
	leaveLater(Define("own span").EnterContext(queryCtx))
	inner := Bind(queryCtx)
	leaveLater(Define("bound").Enter())
	inner.Unbind()
	leaveLater(Define("unbound").Enter())
	Bind(queryCtx)
	leaveLater(handler)
	leaveLater(Define("after handler").Enter())
	binding.Unbind()
	leaveLater(Define("outside").Enter())
	query.End()
	request.End()

	wantNesting(t, recordingtest.Snapshot(t, rec), "request > handler", "handler > no span", "query > own span",
		"query > bound", "handler > unbound", "request > after handler", " > outside")
}

func TestSnapshotsHaveTotalsOfCallsBelowTheThreshold(t *testing.T) {
	reset(t)
	rec := recordingtest.NewRecorder(t)
	Start(rec)
	SetThreshold(time.Hour)
	defer a.Enter().Leave()
	for _, want := range []string{"7", "14"} {
		for range 7 {
			b.Enter().Leave()
		}
		spans := recordingtest.Snapshot(t, rec)
		wantNesting(t, spans)
		if diff := cmp.Diff(map[string]string{" > a": "1", "a > b": want}, recordingtest.Calls(spans)); diff != "" {
			t.Error(diff)
		}
	}
	Clear()
	if got := recordingtest.Calls(recordingtest.Snapshot(t, rec))["a > b"]; got != "0" {
		t.Errorf("%q calls after Clear", got)
	}
}

func TestShutdownEndsOpenCallsAndStopsTracing(t *testing.T) {
	reset(t)
	rec := recordingtest.NewRecorder(t)
	Start(rec)
	SetThreshold(0)
	call := a.Enter()
	Shutdown()
	b.Enter().Leave()
	call.Leave()
	wantCalls(t, Functions(), map[string]int64{" > a": 1})
	spans := recordingtest.Snapshot(t, rec)
	wantNesting(t, spans, " > a")
	if diff := cmp.Diff(map[string]string{" > a": "1"}, recordingtest.Calls(spans)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAPanicThatLeavesTheOutermostCallFlushes(t *testing.T) {
	reset(t)
	Start(recordingtest.NewRecorder(t))
	panicwatch.On.Store(true)
	defer panicwatch.On.Store(false)
	panicFlushes.SetLimit(rate.Inf)
	panics := func() {
		defer func() { _ = recover() }()
		defer b.Enter().Leave()
		panic("no")
	}
	func() {
		defer a.Enter().Leave()
		panics()
	}()
	panics()
	if n := started.Load().flushes; n != 1 {
		t.Errorf("%d flushes", n)
	}
}

func TestCallUnderAnotherRecordersSpanGoesToBoth(t *testing.T) {
	reset(t)
	own, other := recordingtest.NewRecorder(t), recordingtest.NewRecorder(t)
	Start(own)
	ctx, span := other.TracerProvider().Tracer("test").Start(t.Context(), "request")
	leaveLater(a.EnterContext(ctx))
	span.End()
	wantNesting(t, recordingtest.Snapshot(t, other), "request > a")
	wantNesting(t, recordingtest.Snapshot(t, own), " > a")
}

type tracedContext struct{ context.Context }

func (ctx *tracedContext) Value(key any) any {
	defer c.EnterContext(ctx).Leave()
	return ctx.Context.Value(key)
}

func TestOddContextsDoNoHarm(t *testing.T) {
	reset(t)
	rec := recordingtest.NewRecorder(t)
	SetThreshold(0)
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	leaveLater(a.EnterContext(&tracedContext{ctx}))
	span.End()
	for _, ctx := range []context.Context{nil, (*tracedContext)(nil)} {
		leaveLater(b.EnterContext(ctx))
	}
	(*Func)(nil).Enter().Leave()
	wantNesting(t, recordingtest.Snapshot(t, rec), "request > a", " > b", " > b")
}
