package bridge_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func newLogger(next slog.Handler) *slog.Logger { return slog.New(bridge.NewLogHandler(next, nil)) }

func linesIn(spans []spantest.Span) (lines []ptrace.SpanEvent) {
	for _, s := range spans {
		for _, event := range s.Events().All() {
			if event.Name() == "log" {
				lines = append(lines, event)
			}
		}
	}
	return lines
}

func messagesIn(spans []spantest.Span) (messages []string) {
	for _, line := range linesIn(spans) {
		messages = append(messages, spantest.Attr(line.Attributes(), "log.message"))
	}
	slices.Sort(messages)
	return messages
}

// onlyLine returns the attributes of the one line in some spans, less those of every marker.
func onlyLine(t *testing.T, spans []spantest.Span) map[string]any {
	t.Helper()
	lines := linesIn(spans)
	if len(lines) != 1 {
		t.Fatalf("got the lines %q, want one", messagesIn(spans))
	}
	attrs := lines[0].Attributes().AsRaw()
	equal(t, "attributes, without repeated keys", lines[0].Attributes().Len(), len(attrs))
	for _, key := range []string{marker.KeyCategory, marker.KeyType, marker.KeyThreadID} {
		delete(attrs, key)
	}
	return attrs
}

func TestLogHandlerPassesSlogtest(t *testing.T) {
	var rec *bridge.Recorder
	newHandler := func(t *testing.T) slog.Handler {
		rec = newRecorder(t)
		return bridge.NewLogHandler(nil, nil)
	}
	slogtest.Run(t, newHandler, func(t *testing.T) map[string]any {
		spans, result := snapshot(t, rec), map[string]any{}
		for key, value := range onlyLine(t, spans) {
			group, path := result, strings.Split(key, ".")
			for _, name := range path[:len(path)-1] {
				if group[name] == nil {
					group[name] = map[string]any{}
				}
				group = group[name].(map[string]any)
			}
			group[path[len(path)-1]] = value
		}
		own := result["log"].(map[string]any)
		result[slog.LevelKey], result[slog.MessageKey] = own["level"], own["message"]

		// An event must have a time. For a line without one, that is when it was recorded.
		at := linesIn(spans)[0].Timestamp().AsTime()
		equal(t, "the time is after 2020", at.Year() > 2020, true)
		if !strings.HasSuffix(t.Name(), "/zero-time") {
			result[slog.TimeKey] = at
		}
		return result
	})
}

type account struct {
	Name     string
	Password string
	Token    string `json:"-"`
	Cards    []map[string]string
}

type maskedToken string

func (maskedToken) LogValue() slog.Value { return slog.StringValue("***") }

func TestALineReachesTheBackendWithTypedAttributes(t *testing.T) {
	backend := new(recordertest.Backend)
	rec := newRecorder(t, bridge.WithOTLP(backend))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	newLogger(nil).With("shop", "north", "again", 1).With("again", 2).WithGroup("cart").WarnContext(ctx, "slow",
		"items", 3, "share", 0.5, "gift", true, "wait", time.Second, "at", time.Unix(1, 2),
		"huge", uint64(math.MaxUint64), "err", io.EOF, "token", maskedToken("abc"), "raw", []byte{1},
		"ids", []int{4, 5}, "tags", []string{"a"}, "none", nil, "nil error", (*os.PathError)(nil),
		slog.Group("pay", "by", "card"), "owner", account{Name: "ann", Token: "abc"}, "month", time.May,
		"never", time.Time{})
	span.End()
	must(t, rec.ForceFlush(ctx))

	equal(t, "spans", outline(backend.Spans()), []string{"request +log"})
	want := map[string]any{
		"log.level": "WARN", "log.message": "slow", "shop": "north", "again": int64(2),
		"cart.items": int64(3), "cart.share": 0.5, "cart.gift": true, "cart.wait": int64(1e9),
		"cart.at": int64(1e9 + 2), "cart.huge": "18446744073709551615", "cart.err": "EOF", "cart.token": "***",
		"cart.raw": []byte{1}, "cart.ids": []any{int64(4), int64(5)}, "cart.tags": []any{"a"}, "cart.none": nil,
		"cart.nil error": "<nil>", "cart.pay.by": "card", "cart.month": int64(5),
		"cart.owner.Name": "ann", "cart.owner.Password": "", "cart.owner.Cards": nil,
	}
	equal(t, "exported", onlyLine(t, backend.Spans()), want)
	equal(t, "in a snapshot", onlyLine(t, snapshot(t, rec)), want)
}

func TestRedactionKeepsALinesValuesOutOfTheFile(t *testing.T) {
	dir := t.TempDir()
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithRedaction("password", "auth", "in.key", "pin", "log.message"))
	owner := account{Name: "ann", Password: "hunter2", Cards: []map[string]string{{"pin": "hunter2"}}}
	newLogger(nil).With("password", "hunter2").WithGroup("in").Debug("hunter2",
		"Password", "hunter2", "key", "hunter2", slog.Group("auth", "user", "hunter2"), "owner", owner)

	equal(t, "the line", onlyLine(t, snapshot(t, rec)), map[string]any{
		"log.level": "DEBUG", "log.message": "REDACTED", "password": "REDACTED", "in.Password": "REDACTED",
		"in.key": "REDACTED", "in.auth.user": "REDACTED", "in.owner.Name": "ann", "in.owner.Password": "REDACTED",
		"in.owner.Cards": []any{map[string]any{"pin": "REDACTED"}},
	})
	file, err := os.ReadFile(onlyFile(t, dir))
	must(t, err)
	equal(t, "the file has the secret", bytes.Contains(file, []byte("hunter2")), false)
}

func TestEachSideOfALogHandlerHasItsOwnLevel(t *testing.T) {
	for name, c := range map[string]struct {
		options            *bridge.LogOptions
		recorded, exported []string
	}{
		"defaults": {nil, []string{"debug", "info", "no span", "unsampled", "warn"}, []string{"warn"}},
		"levels": {
			&bridge.LogOptions{Level: slog.LevelInfo, ExportLevel: slog.LevelInfo},
			[]string{"info", "no span", "unsampled", "warn"}, []string{"info", "warn"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			backend, dir := new(recordertest.Backend), t.TempDir()
			rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithDir(dir))
			var printed bytes.Buffer
			next := slog.NewTextHandler(&printed, &slog.HandlerOptions{Level: slog.LevelWarn})
			logger := slog.New(bridge.NewLogHandler(next, c.options)).WithGroup("g").With("k", "v")
			ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
			logger.DebugContext(ctx, "debug")
			logger.InfoContext(ctx, "info")
			logger.WarnContext(ctx, "warn")
			logger.Error("no span")
			logger.ErrorContext(trace.ContextWithSpanContext(ctx, unsampledRemote), "unsampled")
			span.End()
			must(t, rec.ForceFlush(ctx))
			bridge.Begin(t.Context(), "open under no span")

			equal(t, "lines printed", strings.Count(printed.String(), "g.k=v\n"), 3)
			equal(t, "recorded", messagesIn(snapshot(t, rec)), c.recorded)
			equal(t, "exported", messagesIn(backend.Spans()), c.exported)
			equal(t, "owed", outline(recovered(t, dir)), []string{"open under no span (unfinished)"})
		})
	}
}

func TestDebugLinesGoWithAKeptTraceAndWithAnUnfinishedOne(t *testing.T) {
	backend, dir := new(recordertest.Backend), t.TempDir()
	rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithDir(dir),
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}))
	request := func(name string) trace.Span {
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), name)
		newLogger(nil).DebugContext(ctx, name, "n", 7)
		return span
	}
	request("healthy").End()
	request("open")
	failed := request("failed")
	failed.SetStatus(codes.Error, "")
	failed.End()
	must(t, rec.ForceFlush(t.Context()))

	want := map[string]any{"log.level": "DEBUG", "log.message": "failed", "n": int64(7)}
	equal(t, "kept", onlyLine(t, backend.Spans()), want)
	equal(t, "owed", outline(recovered(t, dir)), []string{"open (unfinished) +log"})
}

func TestDebugLinesDoNotReplaceSpansThatWaitForTheBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &recordertest.Backend{Before: func(context.Context) error { return context.DeadlineExceeded }}
		rec := newRecorder(t, bridge.WithOTLP(backend))
		logger, text := newLogger(nil), strings.Repeat("x", 1000)
		const requests = 100
		for range requests {
			ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
			for range 50 { // In all, these are five times the buffer.
				logger.DebugContext(ctx, text)
			}
			span.End()
			time.Sleep(time.Second)
		}
		equal(t, "spans in the buffer", len(spantest.Named(snapshot(t, rec), "request")), requests)
		recorded := len(linesIn(snapshot(t, rec)))

		backend.SetBefore(nil)
		time.Sleep(time.Minute)
		equal(t, "spans delivered", len(backend.Spans()), requests)
		logger.Debug("after the outage")
		var dropped []string
		for _, line := range linesIn(snapshot(t, rec)) {
			if count := spantest.Attr(line.Attributes(), "spanmark.dropped_lines"); count != "" {
				dropped = append(dropped, count)
			}
		}
		equal(t, "lines said to be dropped", dropped, []string{strconv.Itoa(50*requests - recorded)})
	})
}

func TestAnExporterMayLogToABlockingRecorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, text := newLogger(nil), strings.Repeat("x", 1000)
		backend := new(recordertest.Backend)
		rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithBlocking(), bridge.WithMaxExportBatchSize(1))
		backend.SetBefore(func(context.Context) error {
			time.Sleep(time.Millisecond) // The program fills the buffer.
			for range 10 {
				logger.Info(text)
			}
			return nil
		})
		const spans = 2000
		for range spans {
			_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), text)
			span.End()
		}
		must(t, rec.Shutdown(t.Context()))
		equal(t, "spans delivered", len(backend.Spans()), spans)
	})
}

type endless struct{}

func (e endless) LogValue() slog.Value { return slog.GroupValue(slog.Any("in", e)) }

func TestALineThatIsTooLargeIsCutAndReportsNothing(t *testing.T) {
	huge := strings.Repeat("é", 1<<20)
	var many []any
	for i := range 200 {
		many = append(many, strconv.Itoa(i), i)
	}
	for name, args := range map[string][]any{
		"text": {"text", huge}, "bytes": {"bytes", []byte(huge)}, "many": many, "deep": {"deep", endless{}},
	} {
		rec := newRecorder(t)
		newLogger(nil).With("first", 1).Info("large", args...)
		line := onlyLine(t, snapshot(t, rec))
		equal(t, name, []any{line["first"], line[marker.KeyIncomplete]}, []any{int64(1), true})
		if name == "text" {
			equal(t, "what is left of the text", line["text"], any(huge[:16<<10]))
		}
		equal(t, "errors", handled.Take(), "")
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestALineKeepsItsTimeAndTheNextHandlersError(t *testing.T) {
	rec, at := newRecorder(t), time.Unix(1_700_000_000, 5)
	bridge.SetDefault(nil)
	equal(t, "enabled without a recorder", newLogger(nil).Enabled(t.Context(), slog.LevelError), false)
	handler := bridge.NewLogHandler(slog.NewTextHandler(failingWriter{}, nil), &bridge.LogOptions{Recorder: rec})
	err := handler.Handle(t.Context(), slog.NewRecord(at, slog.LevelInfo, "old", 0))
	equal(t, "the next handler's error", errors.Is(err, io.ErrClosedPipe), true)
	equal(t, "time", linesIn(snapshot(t, rec))[0].Timestamp().AsTime(), at)
}

func TestTheDefaultLoggerMayWrapTheBuiltInOne(t *testing.T) {
	rec := newRecorder(t)
	builtIn, output, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(builtIn)
		log.SetOutput(output)
		log.SetFlags(flags)
	})
	var printed bytes.Buffer
	log.SetOutput(&printed)
	slog.SetDefault(newLogger(builtIn.Handler()))
	slog.Debug("debug")
	log.Print("plain")

	_, line, _ := strings.Cut(printed.String(), " ")
	equal(t, "printed after the time", line, "level=INFO msg=plain\n")
	equal(t, "recorded", messagesIn(snapshot(t, rec)), []string{"debug", "plain"})
}

func TestADebugLineAllocatesNothing(t *testing.T) {
	if proc.Race {
		t.Skip("the race detector makes sync.Pool drop values at random")
	}
	for _, options := range [][]bridge.Option{nil, {bridge.WithDir(t.TempDir()), bridge.WithRedaction("password")}} {
		rec := newRecorder(t, options...)
		ctx, _ := rec.TracerProvider().Tracer("test").Start(t.Context(), "parent")
		logger := newLogger(slog.NewJSONHandler(io.Discard, nil)).With("shop", "north").WithGroup("cart")
		allocations := testing.AllocsPerRun(1000, func() {
			logger.LogAttrs(ctx, slog.LevelDebug, "added", slog.String("password", t.Name()), slog.Int("n", 1000),
				slog.Duration("wait", time.Second), slog.Float64("share", 0.5), slog.Any("err", io.EOF))
		})
		equal(t, "allocations", allocations, 0)
		equal(t, "lines", len(linesIn(snapshot(t, rec))), 1001)
	}
}
