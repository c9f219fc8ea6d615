package bridge

import (
	"context"
	"log"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// LogOptions configure a [LogHandler]. The zero value has the defaults.
type LogOptions struct {
	// Level is the lowest level that is recorded. The default is [slog.LevelDebug].
	Level slog.Leveler
	// ExportLevel is the lowest level that is exported with a sampled span. By default a line
	// is exported if the next handler takes it, or from [slog.LevelInfo] up if there is none.
	ExportLevel slog.Leveler
	// ReplaceAttr edits a line's attributes and message before they are recorded, as in
	// [slog.HandlerOptions]. The default is that of the next handler, if that is one of slog's.
	// Any other may hide values in a way of its own, so by default they are all recorded as REDACTED.
	ReplaceAttr func(groups []string, a slog.Attr) slog.Attr
	// Recorder gets the lines. The default is that of the context's span, or else [Default].
	Recorder *Recorder
}

// A LogHandler records log lines as [Log] markers under the span in their context, and passes
// them on to the program's own handler. It never calls otel.Handle, so an error handler or an
// exporter may log through it.
//
// A line that is not exported is in the buffer all the same. It shows in snapshots and crashes,
// and is sent with a trace that flight mode keeps or that a run left unfinished. A line under
// no span is never exported.
type LogHandler struct {
	// next is nil if lines are only recorded.
	next    slog.Handler
	options LogOptions
	// likeText is as in [attributeList].
	likeText bool
	// attrs are those of WithAttrs, under their dotted keys.
	attrs []attribute.KeyValue
	// isIncomplete says that WithAttrs was given more than a line can have.
	isIncomplete bool
	// groups are the open ones, and group is their dotted name.
	groups []string
	group  string
}

var _ slog.Handler = (*LogHandler)(nil)

// NewLogHandler returns a handler that records lines, and gives next those that it is enabled
// for. Both next and options may be nil.
//
// Put a handler that wraps another to hide values around this one, and not behind it.
func NewLogHandler(next slog.Handler, options *LogOptions) *LogHandler {
	h := &LogHandler{next: avoidPackageLog(next)}
	if options != nil {
		h.options = *options
	}
	if h.options.Level == nil {
		h.options.Level = slog.LevelDebug
	}
	if h.options.ReplaceAttr == nil {
		h.options.ReplaceAttr = replacerOf(h.next)
	}
	if h.options.ExportLevel == nil && next == nil {
		h.options.ExportLevel = slog.LevelInfo
	}
	_, h.likeText = h.next.(*slog.TextHandler)
	return h
}

// avoidPackageLog replaces slog's built-in handler by a text handler with the same output and
// level. The built-in one writes through package log, which [slog.SetDefault] directs back to
// the new handler, and so the first line would deadlock.
func avoidPackageLog(next slog.Handler) slog.Handler {
	if next == nil || reflect.TypeOf(next).String() != "*slog.defaultHandler" {
		return next
	}
	level := slog.LevelDebug
	for level < slog.LevelError && !next.Enabled(context.Background(), level) {
		level++
	}
	return slog.NewTextHandler(log.Writer(), &slog.HandlerOptions{Level: level})
}

// Enabled reports whether a line would be recorded or passed on.
func (h *LogHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.recorderFor(ctx, level) != nil || h.passesOn(ctx, level)
}

func (h *LogHandler) passesOn(ctx context.Context, level slog.Level) bool {
	return h.next != nil && h.next.Enabled(ctx, level)
}

// recorderFor returns nil if a line is not to be recorded.
func (h *LogHandler) recorderFor(ctx context.Context, level slog.Level) *Recorder {
	if !Log.Enabled() || level < h.options.Level.Level() {
		return nil
	}
	if h.options.Recorder != nil {
		return h.options.Recorder
	}
	if own, _ := spanIn(ctx); own != nil {
		return own.tracer.recorder
	}
	return Default()
}

// Handle records a line first, so that a crash has it even if the next handler never returns.
// The error is the next handler's.
func (h *LogHandler) Handle(ctx context.Context, line slog.Record) error {
	passesOn := h.passesOn(ctx, line.Level)
	if r := h.recorderFor(ctx, line.Level); r != nil {
		mayExport := passesOn
		if h.options.ExportLevel != nil {
			mayExport = line.Level >= h.options.ExportLevel.Level()
		}
		h.record(ctx, r, &line, mayExport)
	}
	if !passesOn {
		return nil
	}
	return h.next.Handle(ctx, line)
}

func (h *LogHandler) record(ctx context.Context, r *Recorder, line *slog.Record, mayExport bool) {
	head := record.MarkerHead{Kind: record.KindInstant, Time: timeOfLine(line.Time), Thread: proc.Goroutine()}
	own, other := spanIn(ctx)
	place(own, other, r, &head) // Unlike other markers, a line is recorded under any span.
	if !mayExport || !head.HasParent() {
		head.Unsampled = true
	}

	e := lineEncoders.Get().(*lineEncoder)
	e.reset(h.attrs, h.isIncomplete)
	e.replace, e.groups = h.options.ReplaceAttr, append(e.groups[:0], h.groups...)
	e.likeText = h.likeText
	line.Attrs(func(a slog.Attr) bool {
		e.add(h.group, a, maxGroupDepth)
		return true
	})
	message := replaceMessage(e.replace, line.Message)
	encoded := e.encode(r, &head, LogLine{Level: line.Level.String(), Message: message})
	r.writeLine(markerClass(head.Unsampled), encoded)
	e.reset(nil, false)
	lineEncoders.Put(e)
}

// timeOfLine gives a line that was logged just now the time of the recorder's clock. Markers
// nest by that, and it differs a little from the system's.
func timeOfLine(logged time.Time) int64 {
	now := clock.Now().Unix()
	age := time.Duration(now - unixNano(logged))
	if logged.IsZero() || age.Abs() < time.Millisecond {
		return now
	}
	return unixNano(logged)
}

// WithAttrs implements [slog.Handler]. It resolves the values at once.
func (h *LogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	if markersCompiled {
		list := attributeList{attrs: slices.Clip(h.attrs), isIncomplete: h.isIncomplete, likeText: h.likeText}
		list.replace, list.groups = h.options.ReplaceAttr, slices.Clip(h.groups)
		for _, a := range attrs {
			list.add(h.group, a, maxGroupDepth)
		}
		with.attrs, with.isIncomplete = list.attrs, list.isIncomplete
	}
	if h.next != nil { // This comes last, since the next handler may change attrs.
		with.next = h.next.WithAttrs(attrs)
	}
	return &with
}

// WithGroup implements [slog.Handler]. A group's name and a dot go before its keys.
func (h *LogHandler) WithGroup(name string) slog.Handler {
	if name == "" {
		return h
	}
	with := *h
	with.groups = append(slices.Clip(h.groups), name)
	with.group = name
	if h.group != "" {
		with.group = h.group + "." + name
	}
	if h.next != nil {
		with.next = h.next.WithGroup(name)
	}
	return &with
}
