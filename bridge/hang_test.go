package bridge_test

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// waitInASpan starts a goroutine whose span stays open until the test ends. That starts a helper.
func waitInASpan(t *testing.T, rec *bridge.Recorder, name string) {
	go func() {
		attrs := trace.WithAttributes(attribute.String("customer", "ann"), attribute.String("password", "hunter2"))
		_, span := rec.TracerProvider().Tracer("test").Start(context.Background(), name, attrs)
		defer span.End()
		go helpUntil(t.Context())
		<-t.Context().Done()
	}()
	synctest.Wait()
}

func helpUntil(ctx context.Context) { <-ctx.Done() }

func wantStand(t *testing.T, s spantest.Span) {
	t.Helper()
	equal(t, "state", s.Attr(marker.KeyGoroutineState), "waiting")
	isThere := strings.HasPrefix(s.Attr(marker.KeyWaitReason), "chan receive") &&
		strings.Contains(s.Attr(marker.KeyStack), "waitInASpan") && s.Events().Len() == 1 &&
		strings.Contains(spantest.Attr(s.Events().At(0).Attributes(), marker.KeyStack), "helpUntil")
	if !isThere {
		t.Errorf("%s has %d events, and %v", s.Name(), s.Events().Len(), s.Attributes().AsRaw())
	}
}

// A passwordHider hides a password in OnEnd, which a hung span has not reached.
type passwordHider struct{ sdktrace.SpanProcessor }

func (passwordHider) OnEnd(s sdktrace.ReadOnlySpan) {
	for i, kv := range s.Attributes() {
		if kv.Key == "password" {
			s.Attributes()[i] = kv.Key.String("***")
		}
	}
}

func TestAHangReachesTheBackendOnceWhileItsSpanIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := new(recordertest.Backend)
		processor := bridge.WithSpanProcessor(passwordHider{sdktrace.NewSimpleSpanProcessor(nil)})
		rec := newRecorder(t, bridge.WithOTLP(backend), processor, bridge.WithSnapshotOnHang(time.Minute, t.TempDir()))
		waitInASpan(t, rec, "query")
		time.Sleep(10 * time.Minute)

		equal(t, "sent", outline(backend.Spans()), []string{"hang +goroutine"})
		hang, hung := one(t, backend.Spans(), "hang"), one(t, snapshot(t, rec), "query")
		equal(t, "its trace", hang.TraceID(), hung.TraceID())
		equal(t, "its parent", hang.ParentSpanID(), hung.SpanID())
		equal(t, "it has the hung span's id", hang.SpanID() == hung.SpanID(), false)
		attrs := []string{hang.Attr(marker.KeyHungName), hang.Attr("customer"), hang.Attr("password")}
		equal(t, "attributes", attrs, []string{"query", "ann", "***"})
		wantStand(t, hang)
		wantStand(t, hung)
	})
}

func TestAHangThatWasNotSampledIsSentInFlightMode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := new(recordertest.Backend)
		rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithSampler(sdktrace.NeverSample()),
			bridge.WithFlightMode(bridge.FlightMode{}), bridge.WithSnapshotOnHang(time.Minute, t.TempDir()))
		ctx, _ := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		_, step := rec.TracerProvider().Tracer("test").Start(ctx, "step")
		step.End()
		time.Sleep(2 * time.Minute)
		sent := backend.Spans()
		equal(t, "the parents", one(t, sent, "hang").ParentSpanID(), one(t, sent, "step").ParentSpanID())
	})
}

func TestANameCausesFewSnapshotsAndALongSpanNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		rec := newRecorder(t, bridge.WithSnapshotOnHang(time.Second, dir), bridge.WithLongSpans("watch *"))
		snapshotsAfter := func(name string, times int) int {
			for range times {
				waitInASpan(t, rec, name)
				time.Sleep(3 * time.Second)
			}
			files, _ := filepath.Glob(filepath.Join(dir, "hang-*"))
			return len(files)
		}
		equal(t, "snapshots of long spans", snapshotsAfter("watch pods", 5), 0)
		equal(t, "their hang spans", len(spantest.Named(snapshot(t, rec), "hang")), 0)
		equal(t, "snapshots of sixty streams", snapshotsAfter("stream", 60), 3)
		equal(t, "with another name's", snapshotsAfter("query", 1), 4)
	})
}

func TestASnapshotHasStacksOnRequestUnlessTheyAreRedacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withStacks := func(rec *bridge.Recorder) spantest.Span {
			waitInASpan(t, rec, "query")
			equal(t, "a stack unasked", one(t, snapshot(t, rec), "query").Attr(marker.KeyStack), "")
			write := func(w io.Writer) error { return rec.SnapshotOf(w, bridge.Selection{Stacks: true}) }
			return one(t, inputtest.Written(t, write), "query")
		}
		wantStand(t, withStacks(newRecorder(t)))
		hiding := newRecorder(t, bridge.WithRedaction("code.*"))
		equal(t, "a stack that is hidden", withStacks(hiding).Attr(marker.KeyStack), "")
	})
}

func TestTheStackOfASlowSpanFollowsItToWhereItHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := newRecorder(t, bridge.WithSnapshotOnHang(time.Minute, t.TempDir()))
		go func() {
			rec.TracerProvider().Tracer("test").Start(t.Context(), "job")
			time.Sleep(10 * time.Minute)
			helpUntil(t.Context())
		}()
		reasonAfter := func(d time.Duration) string {
			time.Sleep(d)
			reason, _, _ := strings.Cut(one(t, snapshot(t, rec), "job").Attr(marker.KeyWaitReason), " (")
			return reason
		}
		equal(t, "while it is slow", reasonAfter(5*time.Minute), "sleep")
		equal(t, "when it hangs", reasonAfter(20*time.Minute), "chan receive")
	})
}

func TestTheRecordersGoroutinesAreNotAmongThoseThatASpanStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := newRecorder(t, bridge.WithDir(t.TempDir()), bridge.WithOTLP(new(recordertest.Backend)))
		rec.TracerProvider().Tracer("test").Start(t.Context(), "main")
		synctest.Wait()
		write := func(w io.Writer) error { return rec.SnapshotOf(w, bridge.Selection{Stacks: true}) }
		equal(t, "spans", outline(inputtest.Written(t, write)), []string{"main (unfinished)"})
	})
}
