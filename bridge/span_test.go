package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestOneSpanTakesConcurrentCallsAndEndsOnce(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithDir(t.TempDir()))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "shared")
	var set, ended sync.WaitGroup
	set.Add(8)
	for g := range 8 {
		ended.Go(func() {
			for i := range 100 {
				span.SetAttributes(attribute.Int(fmt.Sprint("g", g), i))
				span.AddEvent("event")
				_ = fmt.Sprint(ctx)
			}
			must(t, rec.Snapshot(io.Discard))
			set.Done()
			set.Wait()
			span.End()
		})
	}
	ended.Wait()
	must(t, rec.Shutdown(ctx))
	s := one(t, b.Spans(), "shared")
	held := []int{s.Attributes().Len(), s.Events().Len(), int(s.DroppedEventsCount())}
	equal(t, "what it holds", held, []int{8, 128, 800 - 128})
	equal(t, "a last value", s.Attr("g7"), "99")
}

func TestAnEndedSpanCannotTouchTheNext(t *testing.T) {
	rec := newRecorder(t)
	tracer := rec.TracerProvider().Tracer("test")
	_, first := tracer.Start(t.Context(), "first")
	first.End()
	_, second := tracer.Start(t.Context(), "second")
	first.SetName("late")
	first.AddEvent("late")
	first.End()
	equal(t, "recording", []bool{first.IsRecording(), second.IsRecording()}, []bool{false, true})
	equal(t, "spans", outline(snapshot(t, rec)), []string{"first", "second (unfinished)"})
}

func TestASpanThatIsSetAgainAndAgainStaysSmall(t *testing.T) {
	rec := newRecorder(t)
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "long")
	staysFlat(t, func() {
		for i := range 5000 {
			span.SetAttributes(attribute.Int("progress", i))
			span.SetName("renamed")
			span.AddEvent("step")
		}
	})
	equal(t, "progress", one(t, snapshot(t, rec), "renamed").Attr("progress"), "4999")
}

func TestAReplacedNameOrValueIsNotSent(t *testing.T) {
	rec := newRecorder(t)
	url := trace.WithAttributes(attribute.String("url", "/secret"))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "GET /secret", url)
	span.SetName("GET")
	span.SetAttributes(attribute.String("url", "/"))
	var open, ended strings.Builder
	must(t, rec.Snapshot(&open))
	span.End()
	must(t, rec.Snapshot(&ended))
	equal(t, "the secret is in the open span's file", strings.Contains(open.String(), "secret"), false)
	equal(t, "the secret is in the ended span's file", strings.Contains(ended.String(), "secret"), false)
}

func TestASpansContextIsItsParentsInAllElse(t *testing.T) {
	type key struct{}
	parent, cancel := context.WithTimeout(context.WithValue(t.Context(), key{}, "value"), time.Hour)
	ctx, span := newRecorder(t).TracerProvider().Tracer("test").Start(parent, "span")
	child, cancelChild := context.WithCancel(ctx)
	defer cancelChild()
	_, hasDeadline := ctx.Deadline()
	before := fmt.Sprint(ctx.Value(key{}), hasDeadline, ctx.Err(), trace.SpanFromContext(child) == span)
	equal(t, "before", before, "valuetrue <nil> true")
	cancel()
	equal(t, "after", fmt.Sprint(ctx.Err(), child.Err()), "context canceled context canceled")
}

func TestSpansTakeTheirTimesFromTheWallClock(t *testing.T) {
	rec := newRecorder(t)
	const slack = 50 * time.Microsecond
	before := time.Now().Add(-slack)
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "span")
	span.AddEvent("event", trace.WithAttributes(attribute.Int("n", 1)))
	time.Sleep(time.Millisecond)
	span.End()
	after := time.Now().Add(slack)
	s := one(t, snapshot(t, rec), "span")
	start, event, end := s.StartTimestamp().AsTime(), s.Events().At(0).Timestamp().AsTime(), s.EndTimestamp().AsTime()
	if start.Before(before) || event.Before(start) || end.Sub(event) < time.Millisecond-slack || end.After(after) {
		t.Errorf("out of order: %v, %v, %v, %v, %v", before, start, event, end, after)
	}
}

func TestRecordErrorPrefersTheCallersAttributesAndSurvivesANilPointer(t *testing.T) {
	rec := newRecorder(t)
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "span")
	span.RecordError(errors.New("secret"), trace.WithAttributes(attribute.String("exception.message", "redacted")))
	span.RecordError((*fs.PathError)(nil))
	var got []string
	for _, e := range one(t, snapshot(t, rec), "span").Events().All() {
		for key, value := range e.Attributes().All() {
			got = append(got, key+"="+value.Str())
		}
	}
	equal(t, "attributes", got, []string{
		"exception.message=redacted", "exception.type=*errors.errorString",
		"exception.type=*fs.PathError", "exception.message=<nil>",
	})
}
