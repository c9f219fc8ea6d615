package bridge_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

const secret = "hunter2"

var password = attribute.String("password", secret)

// fileHas reports whether the one file in a folder has a text anywhere in its bytes.
func fileHas(t *testing.T, dir, text string) bool {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	data, err := os.ReadFile(paths[0])
	must(t, err)
	return bytes.Contains(data, []byte(text))
}

// A hook is a processor of two functions, which may be nil.
type hook struct {
	stamper
	onStart func(context.Context, sdktrace.ReadWriteSpan)
	onEnd   func(sdktrace.ReadOnlySpan)
}

func (h hook) OnStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	if h.onStart != nil {
		h.onStart(ctx, s)
	}
}

func (h hook) OnEnd(s sdktrace.ReadOnlySpan) {
	if h.onEnd != nil {
		h.onEnd(s)
	}
}

type loginFields struct {
	User     string        `marker:"user"`
	Password string        `marker:"user.password"`
	PIN      int64         `marker:"password.pin"`
	Tenant   bridge.Entity `marker:"tenant"`
	Tries    int           `marker:"tries"`
}

var login = bridge.Define[loginFields]("login", marker.Other)

func TestRedactionActsBeforeTheBuffer(t *testing.T) {
	var b recordertest.Backend
	dir, seen := t.TempDir(), tracetest.NewSpanRecorder()
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithDir(dir), bridge.WithSpanProcessor(seen),
		bridge.WithResource(resource.NewSchemaless(password)),
		bridge.WithRedaction("*PASSWORD*"), bridge.WithRedaction("tenant.name", marker.KeyWindow, marker.KeyPair))
	tenant := bridge.NewEntity("tenant", secret)
	defer tenant.Release()
	nested := attribute.Slice("list", attribute.MapValue(password, attribute.Int("n", 1)))
	given := []attribute.KeyValue{password, nested}
	fields := loginFields{User: "ann", Password: secret, PIN: 0x32726574_6e756821, Tenant: tenant, Tries: 3}

	tracer := rec.TracerProvider().Tracer("test", trace.WithInstrumentationAttributes(password))
	ctx, span := tracer.Start(t.Context(), "request",
		trace.WithAttributes(given...), trace.WithLinks(trace.Link{Attributes: given}))
	span.AddEvent("event", trace.WithAttributes(given...))
	span.SetAttributes(attribute.String("new_password", secret))
	login.Instant(ctx, fields)
	login.Begin(ctx, fields, bridge.Named("interval"), bridge.Window(secret)).EndWith(fields)
	login.Mark(ctx, fields, bridge.Named("pair"), bridge.AsStart(), bridge.Key(secret))
	login.Mark(ctx, fields, bridge.Named("pair"), bridge.AsEnd(), bridge.Key(secret))
	_, started := login.Start(ctx, fields, bridge.Named("started"))
	started.EndWith(fields)
	span.End()
	must(t, rec.Shutdown(t.Context()))

	exported := strings.Join(tracegen.Canonical(t, b.Traces()), "\n")
	observed := fmt.Sprintf("%+v", tracetest.SpanStubsFromReadOnlySpans(seen.Ended()))
	leaks := []bool{fileHas(t, dir, secret), strings.Contains(exported, secret), strings.Contains(observed, secret)}
	equal(t, "the secret is in the file, the export, the processor", leaks, []bool{false, false, false})
	equal(t, "the caller's attributes", given[0].Value.AsString(), secret)
	equal(t, "spans", outline(b.Spans()),
		[]string{"request +event +login", "request > interval", "request > pair", "request > started"})
	equal(t, "the list", one(t, b.Spans(), "request").Attr("list"), `[{"n":1,"password":"REDACTED"}]`)
	for _, name := range []string{"interval", "pair", "started"} {
		var got []string
		for _, key := range []string{"user", "user.password", "password.pin", "tenant.name", "tries"} {
			got = append(got, one(t, b.Spans(), name).Attr(key))
		}
		equal(t, name, got, []string{"ann", "REDACTED", "REDACTED", "REDACTED", "3"})
	}
}

func TestAReplacedValueLeavesTheMappedFile(t *testing.T) {
	for name, replace := range map[string]func(trace.Span){
		"an attribute": func(s trace.Span) {
			s.SetAttributes(password, attribute.String("other", strings.Repeat("x", 700)))
			s.SetAttributes(attribute.String("password", "-"))
		},
		"in one call": func(s trace.Span) { s.SetAttributes(password, attribute.String("password", "-")) },
		"a name":      func(s trace.Span) { s.SetName(secret); s.SetName("span") },
		"a status":    func(s trace.Span) { s.SetStatus(codes.Error, secret); s.SetStatus(codes.Error, "-") },
		"after the span was rewritten": func(s trace.Span) {
			s.SetAttributes(password)
			for i := range 2000 {
				s.SetAttributes(attribute.Int(fmt.Sprint("key ", i%100), i))
			}
			s.SetAttributes(attribute.String("password", "-"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			_, span := newRecorder(t, bridge.WithDir(dir)).TracerProvider().Tracer("test").Start(t.Context(), "span")
			replace(span)
			whileOpen := fileHas(t, dir, secret)
			one(t, recovered(t, dir), "span")
			span.End()
			equal(t, "stored while open, and after", []bool{whileOpen, fileHas(t, dir, secret)}, []bool{false, false})
		})
	}
}

func TestWhatAProcessorEditsIsWhatIsStoredAndExported(t *testing.T) {
	for name, p := range map[string]hook{
		"set in OnStart": {onStart: func(_ context.Context, s sdktrace.ReadWriteSpan) {
			s.SetAttributes(attribute.String("password", "-"))
		}},
		"in place in OnStart": {onStart: func(_ context.Context, s sdktrace.ReadWriteSpan) {
			scrub(s.Attributes(), "password")
		}},
		"in place in OnEnd": {onEnd: func(s sdktrace.ReadOnlySpan) { scrub(s.Attributes(), "password") }},
	} {
		t.Run(name, func(t *testing.T) {
			var b recordertest.Backend
			dir := t.TempDir()
			spy := hook{onStart: func(context.Context, sdktrace.ReadWriteSpan) {
				equal(t, "the secret is stored before OnStart", fileHas(t, dir, secret), false)
			}}
			rec := newRecorder(t,
				bridge.WithOTLP(&b), bridge.WithDir(dir), bridge.WithSpanProcessor(spy), bridge.WithSpanProcessor(p))
			_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "span", trace.WithAttributes(password))
			span.End()
			must(t, rec.Shutdown(t.Context()))
			equal(t, "exported", one(t, b.Spans(), "span").Attr("password"), "-")
			equal(t, "the secret is stored", fileHas(t, dir, secret), false)
		})
	}
}

func TestProcessorsSeeTheSpansThatOnlyFlightModeRecords(t *testing.T) {
	var b, batched recordertest.Backend
	p := hook{onStart: func(ctx context.Context, s sdktrace.ReadWriteSpan) {
		tenant := baggage.FromContext(ctx).Member("tenant").Value()
		s.SetAttributes(attribute.String("password", "-"), attribute.String("tenant", tenant))
	}}
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithFlightMode(bridge.FlightMode{}), bridge.WithSpanProcessor(p),
		bridge.WithSpanProcessor(sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(&batched))),
		bridge.WithSampler(sdktrace.NeverSample()))
	bag, err := baggage.Parse("tenant=acme")
	must(t, err)
	ctx := baggage.ContextWithBaggage(t.Context(), bag)
	_, span := rec.TracerProvider().Tracer("test").Start(ctx, "span", trace.WithAttributes(password))
	span.SetStatus(codes.Error, "")
	span.End()
	must(t, rec.Shutdown(t.Context()))
	kept := one(t, b.Spans(), "span")
	equal(t, "the kept span", []string{kept.Attr("password"), kept.Attr("tenant")}, []string{"-", "acme"})
	equal(t, "spans that the batch processor sent", len(batched.Spans()), 0)
}

func TestASpanThatMissesAProcessorIsNotExported(t *testing.T) {
	var b recordertest.Backend
	var ofTheProgram, ofTheProcessor trace.Span
	// The first processor has shut down when the second does.
	ender := &probe{onShutdown: func() {
		ended := make(chan struct{})
		go func() { ofTheProgram.End(); close(ended) }()
		<-ended
	}}
	rec := newRecorder(t, bridge.WithOTLP(&b),
		bridge.WithSpanProcessor(&probe{onShutdown: func() { ofTheProcessor.End() }}), bridge.WithSpanProcessor(ender))
	tracer := rec.TracerProvider().Tracer("test")
	_, ofTheProgram = tracer.Start(t.Context(), "of the program")
	_, ofTheProcessor = tracer.Start(t.Context(), "of the processor")
	must(t, rec.Shutdown(t.Context()))
	equal(t, "exported", outline(b.Spans()), []string{"of the processor"})
	equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 2, Exported: 1, Unsent: 1})

	_, late := tracer.Start(t.Context(), "started too late")
	equal(t, "the late span is recording", late.IsRecording(), false)
	equal(t, "stored", outline(snapshot(t, rec)), []string{"of the processor", "of the program"})
}

// A wrapper is a processor around another.
type wrapper struct{ sdktrace.SpanProcessor }

func TestSpansThatAProcessorExportedAreNotOwedAfterACleanExit(t *testing.T) {
	batcher := func(b *recordertest.Backend) sdktrace.SpanProcessor {
		return sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(b))
	}
	down := &recordertest.Backend{Before: func(context.Context) error { return errors.New("down") }}
	for name, c := range map[string]struct {
		processor   sdktrace.SpanProcessor
		owed, warns int
	}{
		"the batch processor":   {batcher(new(recordertest.Backend)), 0, 1},
		"wrapped":               {&wrapper{batcher(new(recordertest.Backend))}, 0, 1},
		"whose backend is down": {batcher(down), 3, 1},
		"one that only edits":   {stamper{}, 3, 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rec := newRecorder(t, bridge.WithDir(dir), bridge.WithSpanProcessor(c.processor))
			produce(t, rec, 1, 3)
			bridge.Mark(t.Context(), "marker", bridge.Since(time.Now()))
			_ = rec.Shutdown(t.Context()) // One of the backends is down.
			owed := recovered(t, dir)
			equal(t, "spans owed", len(spantest.Named(owed, "work")), c.owed)
			one(t, owed, "marker")
			equal(t, "warnings", strings.Count(handled.Take(), "markers are recorded and not exported"), c.warns)
			equal(t, "markers lost", int(rec.Stats().Markers.Lost()), c.warns)
		})
	}
}
