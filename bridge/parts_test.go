package bridge_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// A witness is a processor that keeps the spans that end, and notes each span's parent.
type witness struct {
	stamper
	// addsEvent makes each span one that is decoded from its record.
	addsEvent bool
	parents   []string
	ended     []sdktrace.ReadOnlySpan
}

func (w *witness) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	w.noteParent(s)
	if w.addsEvent {
		s.AddEvent("event")
	}
}

func (w *witness) OnEnd(s sdktrace.ReadOnlySpan) {
	w.noteParent(s)
	w.ended = append(w.ended, s)
}

func (w *witness) noteParent(s sdktrace.ReadOnlySpan) {
	parent, _ := s.Parent().MarshalJSON()
	w.parents = append(w.parents, string(parent))
}

// read reads the spans long after their slots have been reused.
func (w *witness) read() (lines []string) {
	for _, s := range w.ended {
		id, _ := s.SpanContext().MarshalJSON()
		lines = append(lines, fmt.Sprintf("%s %q %v %q %d %d",
			id, s.Name(), s.SpanKind(), s.Status(), s.DroppedAttributes(), s.ChildSpanCount()))
		for _, kv := range s.Attributes() {
			lines = append(lines, fmt.Sprintf("%q %v %q", kv.Key, kv.Value.Type(), kv.Value.String()))
		}
	}
	return lines
}

// drawPlainCall leaves most spans without events, links and lists.
func drawPlainCall(t *rapid.T) call {
	c := drawCall(t)
	c.kind = rapid.SampledFrom([]int{0, 0, 1, 2, 3, 4, 4, 8, 9, 11}).Draw(t, "plain kind")
	c.small = min(c.small, 2)
	if c.flag {
		isList := func(kv attribute.KeyValue) bool { return kv.Value.Type() > attribute.STRING }
		c.attrs = slices.DeleteFunc(c.attrs, isList)
	}
	return c
}

func TestAProcessorReadsTheSameWhetherOrNotASpanIsDecoded(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		limits, sampler := sdktrace.NewSpanLimits(), rapid.SampledFrom(samplers).Draw(rt, "sampler")
		if rapid.Bool().Draw(rt, "limited") {
			limits = drawLimits(rt)
		}
		calls := rapid.SliceOfN(rapid.Custom(drawPlainCall), 10, 60).Draw(rt, "calls")
		plain, decoded, ofSDK := new(witness), &witness{addsEvent: true}, new(witness)
		for _, w := range []*witness{plain, decoded} {
			rec := newRecorder(t, bridge.WithSpanProcessor(w), bridge.WithRawSpanLimits(limits),
				bridge.WithSampler(sampler), bridge.WithIDGenerator(new(recordertest.CountingIDs)))
			play(rec.TracerProvider(), calls)
			must(t, rec.Shutdown(t.Context()))
		}
		play(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(ofSDK),
			sdktrace.WithSampler(sampler), sdktrace.WithIDGenerator(new(recordertest.CountingIDs))), calls)

		if diff := cmp.Diff(decoded.read(), plain.read()); diff != "" {
			rt.Errorf("-decoded +plain:\n%s", diff)
		}
		for _, w := range []*witness{plain, decoded} {
			if diff := cmp.Diff(ofSDK.parents, w.parents); diff != "" {
				rt.Errorf("parents, -SDK +recorder:\n%s", diff)
			}
		}
	})
}

func TestAnIdleSlotKeepsNoneOfTheProgramsTextsAlive(t *testing.T) {
	rec := newRecorder(t, bridge.WithSpanProcessor(stamper{}))
	page := strings.Repeat("x", 1<<20)
	text := weak.Make(unsafe.StringData(page))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), page[:4])
	span.SetAttributes(attribute.String("title", page[:10]))
	span.End()
	runtime.GC()
	equal(t, "the text is collected", text.Value() == nil, true)
	runtime.KeepAlive(rec)
}
