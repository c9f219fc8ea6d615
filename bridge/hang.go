package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/glob"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// WithSnapshotOnHang acts when a span has been open for longer than after, once for each span:
//
//   - It takes the stacks of the goroutines of all open spans, and keeps them in the buffer.
//   - It records a span named "hang" under that span, with its name, attributes and stack.
//   - It writes a snapshot to dir, and reports the file through [otel.Handle]. Spans of one
//     name cause three snapshots at most.
//
// Taking the stacks stops the program, so it happens at most once in after, and for no
// more than a hundredth of the time. The default for after is SPANMARK_HANG_AFTER.
func WithSnapshotOnHang(after time.Duration, dir string) Option {
	return func(c *config) { c.hang = &hangConfig{after: after, dir: dir} }
}

// WithLongSpans names spans that may stay open for any time, such as streams, and so never
// count as a hang, or as slow in flight mode. Their children still do.
// In a pattern, * stands for any text.
func WithLongSpans(namePatterns ...string) Option {
	return func(c *config) { c.longSpans = append(c.longSpans, namePatterns...) }
}

type hangConfig struct {
	after time.Duration
	// dir is empty only if the environment asked for the watch. Then snapshots go to the
	// recorder's own folder, if it has one.
	dir               string
	isFromEnvironment bool
}

// A hangWatch is used by one goroutine.
type hangWatch struct {
	hangConfig
	recorder *Recorder
	isLong   func(name string) bool
	// handled has the overdue spans that need nothing more.
	handled map[record.IDs]bool
	// notBefore is the earliest time for the next dump.
	notBefore time.Time
	// A span may be slow in one place, and then hang in another. So while one is overdue, its
	// stack is taken again at refreshAt, with pauses that double since the last one fell due.
	lastHungAt, refreshAt time.Time
	// snapshots counts those that each name has caused.
	snapshots map[string]int
	// stacks holds the records of the last dump in the open region, where no wrap reaches them.
	stacks []*ring.Slot
}

const (
	snapshotsPerName = 3
	// maxHungNames bounds the snapshots of a program whose names hold ids.
	maxHungNames = 100
	// bufferPerHang bounds the hang spans of one dump, so that they leave the buffer room.
	bufferPerHang = 16 << 10
)

func (r *Recorder) watchForHangs() {
	c := &r.config
	if c.hang == nil {
		return
	}
	h := &hangWatch{hangConfig: *c.hang, recorder: r, isLong: glob.Any(c.longSpans...), snapshots: map[string]int{}}
	h.dir = cmp.Or(h.dir, c.dir)
	r.every(min(max(h.after/4, time.Millisecond), time.Second), h.check)
}

func (h *hangWatch) check() {
	r := h.recorder
	if time.Now().Before(h.notBefore) || !r.chores.enter() {
		return
	}
	defer r.chores.leave()
	hung := h.findHung()
	began := time.Now()
	switch {
	case len(hung) > 0:
		h.lastHungAt = began
	case len(h.handled) == 0:
		h.keepStacks(nil)
		return
	case began.Before(h.refreshAt):
		return
	}

	h.refreshAt = began.Add(began.Sub(h.lastHungAt))
	stands := r.takeStands(trace.TraceID{})
	h.keepStacks(stands.records())
	r.explainHangs(hung)
	h.notBefore = began.Add(max(h.after, 100*time.Since(began)))

	byGoroutine := stands.byGoroutine()
	for _, s := range hung {
		if !s.Sampled() {
			r.keep(s.IDs().Trace, keep.Hang, false)
		}
		r.recordHang(s, byGoroutine[s.Goroutine()], stands.at)
	}
	if name, isDue := h.nameForSnapshot(hung); isDue {
		// The handler may call Shutdown, which waits for this goroutine.
		go otel.Handle(h.writeSnapshot(name))
	}
}

// explainHangs has what the traces of hung spans have waited for so far recorded, if anything can tell.
func (r *Recorder) explainHangs(hung []record.Span) {
	explainer := r.hooks.Explainer()
	if explainer == nil || len(hung) == 0 {
		return
	}
	traces := make([]trace.TraceID, len(hung))
	for i, s := range hung {
		traces[i] = s.IDs().Trace
	}
	explainer.ExplainHangs(traces)
}

// findHung returns settled copies of the overdue spans that are yet to be handled, the oldest
// first, and counts them as handled.
func (h *hangWatch) findHung() (hung []record.Span) {
	r := h.recorder
	handled, deadline := map[record.IDs]bool{}, clock.Now().Unix()-int64(h.after)
	r.buffer.VisitOpen(func(payload []byte) {
		switch s, ok := record.AsSpan(payload); {
		case !ok || s.Start() >= deadline:
		case h.handled[s.IDs()]:
			handled[s.IDs()] = true
		case !h.isLong(s.Name()):
			hung = append(hung, slices.Clone(s))
		}
	})
	slices.SortFunc(hung, func(a, b record.Span) int { return cmp.Compare(a.Start(), b.Start()) })
	hung = hung[:min(len(hung), r.config.bufferSize/bufferPerHang)]
	var settler record.Settler
	for i, s := range hung {
		hung[i], _ = settler.Append(nil, s, r.countLimits())
		handled[s.IDs()] = true
	}
	h.handled = handled
	return hung
}

// keepStacks shows the new records before it removes the old ones, so a kill finds some.
func (h *hangWatch) keepStacks(records [][]byte) {
	buffer, old := h.recorder.buffer, h.stacks
	h.stacks = nil
	for _, payload := range records {
		s := &ring.Slot{Record: payload, Lasting: true}
		s.Lock()
		buffer.Show(s)
		s.Unlock()
		h.stacks = append(h.stacks, s)
	}
	for _, s := range old {
		s.Lock()
		buffer.Discard(s)
		s.Unlock()
	}
}

// nameForSnapshot returns the first name that may cause another snapshot, and counts
// that for every name.
func (h *hangWatch) nameForSnapshot(hung []record.Span) (first string, isDue bool) {
	counted := map[string]bool{}
	for _, s := range hung {
		name := s.Name()
		n, isKnown := h.snapshots[name]
		if counted[name] || n == snapshotsPerName || !isKnown && len(h.snapshots) == maxHungNames {
			continue
		}
		counted[name] = true
		h.snapshots[name]++
		if !isDue {
			first, isDue = name, true
		}
	}
	return first, isDue && h.dir != ""
}

// writeSnapshot returns what to tell the program.
func (h *hangWatch) writeSnapshot(name string) error {
	h.recorder.prune(h.dir)
	path, err := rundir.WriteSnapshot(h.dir, h.recorder.Snapshot)
	hung := fmt.Sprintf("spanmark: span %q has been open for over %v", name, h.after)
	if err != nil {
		return fmt.Errorf("%s, and its snapshot failed: %w", hung, err)
	}
	return fmt.Errorf("%s; wrote %s", hung, path)
}

// ownTracer is that of the spans that the recorder makes by itself.
func (r *Recorder) ownTracer() *tracer {
	return r.provider.tracer(instrumentation.Scope{Name: "github.com/spanmark/spanmark/bridge"})
}

// startOwnSpan starts a span of the recorder's own, whatever the sampler says.
func (r *Recorder) startOwnSpan(parent trace.SpanContext, name string, options ...trace.SpanStartOption) trace.Span {
	begin := start{isForced: true}
	begin.Read(options, false)
	_, span := r.ownTracer().start(trace.ContextWithSpanContext(context.Background(), parent), name, &begin)
	return span
}

// recordHang records a span for a hung one, whatever the sampler says. It passes the
// processors like any other, since those may hide what the hung span says. It lasts no time,
// so that it takes none from its parent in an analysis. stand may be nil.
func (r *Recorder) recordHang(hung record.Span, stand *traceback.Stand, unixNano int64) {
	defer func() {
		if p := recover(); p != nil { // The program does not know of this goroutine.
			go otel.Handle(fmt.Errorf("spanmark: a processor panicked over the span of a hang: %v", p))
		}
	}()
	decoded, _ := wire.DecodeSpan(hung.Message()) // This process wrote it.
	parent := decoded.Context().WithRemote(false)
	if hung.Mirrored() {
		// The SDK's processors and exporters may hide these, and do not see the new span.
		decoded.Attributes = nil
		parent = parent.WithTraceState(trace.TraceState{})
	}
	if !hung.Sampled() {
		parent = parent.WithTraceState(keep.WithoutThreshold(parent.TraceState()))
	}
	own := []attribute.KeyValue{
		attribute.String(marker.KeyHungName, decoded.Name),
		attribute.Int64(marker.KeyHungFor, unixNano-hung.Start()),
		attribute.Int64(marker.KeyThreadID, hung.Goroutine()),
	}
	var started []traceback.Stand
	if stand != nil {
		own, started = append(own, stand.Attributes()...), stand.Started
	}
	// The first list wins a place under the limit on attributes, and the last a key.
	attrs, at := trace.WithAttributes(slices.Concat(own, decoded.Attributes, own)...), time.Unix(0, unixNano)

	span := r.startOwnSpan(parent, "hang", attrs, trace.WithTimestamp(at))
	for _, s := range started {
		span.AddEvent(marker.EventGoroutine, trace.WithTimestamp(at), trace.WithAttributes(s.Attributes()...))
	}
	span.End(trace.WithTimestamp(at))
}
